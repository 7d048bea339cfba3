"""Reads a library's headers: `cc -E`, then pycparser, then the shapes of ctype.py."""

import os
from collections.abc import Sequence
from typing import Any

from pycparser import c_ast, c_generator, c_parser

from .comments import comments_of
from .ctype import (
    VOID,
    Array,
    CType,
    Declaration,
    Enum,
    Header,
    Macro,
    Named,
    Pointer,
    Prototype,
    Record,
    Signature,
)
from .toolkits import Toolkit

# The system's own declarations are left out, so the parser is told which of their names are types.
_SYSTEM_TYPES = "size_t ssize_t off_t loff_t intptr_t uintptr_t pid_t bool".split()
_SYSTEM_TYPES += [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NO_EXTENSIONS = ["-D__attribute__(x)=", "-D__extension__=", "-D__restrict__=", "-D__inline__=inline"]


def _preprocess(toolkit: Toolkit, source: str, *options: str) -> str:
    """As C11, which is what pycparser reads."""
    return toolkit.compile(source, "-E", "-std=gnu11", *_NO_EXTENSIONS, *options)


def _split(toolkit: Toolkit, preprocessed: str, header: Header) -> str:
    """Takes the macros out into `header`, and returns the declarations that come from CUDA's own files."""
    folders = tuple(str(folder) for folder in toolkit.include_folders)
    kept, file, line = [f"typedef int {name};" for name in _SYSTEM_TYPES], "", 0
    for text in preprocessed.split("\n"):
        if text.startswith("# "):
            _, number, quoted = text.split(" ", 2)
            line = int(number) - 1
            # The preprocessor writes the name as a C string.
            file = os.fsdecode(quoted[1 : quoted.rindex('"')].encode().decode("unicode_escape").encode("latin-1"))
            file = os.path.abspath(file) if os.name == "nt" else file  # the compiler's slashes may be either
            kept.append(f'# {number} "{file.encode().hex()}"')
        elif file.startswith(folders):
            directive, name, body = [*text.split(" ", 2), "", ""][:3]
            if directive == "#define" and "(" not in name:
                header.macros[name] = Macro(body.strip(), comments_of(file).about(line))
            elif directive == "#undef":
                header.macros.pop(name, None)
            kept.append("" if text.lstrip().startswith("#") else text)
        line += 1
    return "\n".join(kept)


class _Reader:
    def __init__(self, header: Header) -> None:
        self.header = header

    def doc(self, node: Any) -> str:
        coord = node.coord
        return comments_of(bytes.fromhex(coord.file).decode()).about(coord.line) if coord and coord.file else ""

    def text(self, node: Any) -> str:
        return str(c_generator.CGenerator().visit(node)) if node else ""

    def convert(self, node: Any, spelling: str = "", path: str = "") -> CType:
        """`spelling` and `path` say how to refer to a struct or enum that is defined here without a tag."""
        match node:
            case c_ast.TypeDecl():
                return Named(self.name_of(node.type, spelling, path), "const" in node.quals)
            case c_ast.PtrDecl():
                return Pointer(self.convert(node.type, f"typeof(*({spelling})0)", path), "const" in node.quals)
            case c_ast.ArrayDecl():
                item = self.convert(node.type, f"typeof((*({spelling} *)0)[0])", path)
                return Array(item, self.text(node.dim))
            case c_ast.FuncDecl():
                parameters = [self.parameter(item) for item in (node.args.params if node.args else ())]
                return Signature(self.convert(node.type), tuple(item for item in parameters if item.type != VOID))
            case _:
                return Named(self.name_of(node, spelling, path))

    def parameter(self, node: Any) -> Declaration:
        ctype = self.convert(node.type)
        return Declaration(node.name or "", Pointer(ctype.item) if isinstance(ctype, Array) else ctype)

    def name_of(self, node: Any, spelling: str, path: str) -> str:
        if isinstance(node, c_ast.IdentifierType):
            return " ".join(node.names).replace("_Bool", "bool")
        keyword = type(node).__name__.lower()
        key = f"{keyword} {node.name or '<' + (path or str(node.coord)) + '>'}"
        spelling, path = (key, node.name) if node.name else (spelling, path)
        if isinstance(node, c_ast.Enum) and node.values:
            enumerators = {item.name: self.doc(item) for item in node.values.enumerators}
            self.header.enums[key] = Enum(node.name or "", spelling, self.doc(node), enumerators)
        elif not isinstance(node, c_ast.Enum) and node.decls is not None:
            members = self.members(node, spelling, path)
            self.header.records[key] = Record(
                node.name or "", spelling, path, keyword == "union", self.doc(node), members
            )
        return key

    def members(self, node: Any, spelling: str, path: str) -> list[Declaration]:
        members = []
        for item in node.decls:
            if item.name:
                ctype = self.convert(item.type, f"typeof((({spelling} *)0)->{item.name})", f"{path}_{item.name}")
            elif isinstance(item.type, c_ast.Struct | c_ast.Union):
                # Its members are reached as the parent's, so they take the parent's spelling and path.
                inner = self.members(item.type, spelling, path)
                ctype = Named(f"{type(item.type).__name__.lower()} <{path} {len(self.header.records)}>")
                self.header.records[ctype.name] = Record("", "", path, isinstance(item.type, c_ast.Union), "", inner)
            else:
                ctype = self.convert(item.type)
            members.append(Declaration(item.name or "", ctype, self.doc(item), self.text(item.bitsize)))
        return members

    def read(self, node: Any) -> None:
        declaration = node.decl if isinstance(node, c_ast.FuncDef) else node
        if isinstance(node, c_ast.Typedef) and node.name not in _SYSTEM_TYPES:
            ctype = self.convert(node.type, node.name, node.name)
            self.header.typedefs[node.name] = Declaration(node.name, ctype, self.doc(node))
        elif isinstance(declaration, c_ast.Decl):
            ctype = self.convert(declaration.type)
            if isinstance(ctype, Signature):
                prototype = Prototype(declaration.name, ctype, self.doc(declaration), declaration is not node)
                self.header.functions.setdefault(declaration.name, prototype).is_inline |= prototype.is_inline


def includes_of(files: Sequence[str], defines: Sequence[str] = ()) -> str:
    return "".join([f"#define {text}\n" for text in defines] + [f"#include <{file}>\n" for file in files])


def read_headers(toolkit: Toolkit, files: Sequence[str], defines: Sequence[str] = ()) -> Header:
    header, source = Header(), includes_of(files, defines)
    reader = _Reader(header)
    for node in c_parser.CParser().parse(_split(toolkit, _preprocess(toolkit, source, "-dD"), header)).ext:
        reader.read(node)
    marker = "culean_expansion"
    probes = "".join(f'{marker} "{name}" {name}\n' for name, macro in header.macros.items() if macro.body)
    for line in _preprocess(toolkit, source + probes, "-P").split("\n"):
        words = line.split()
        if len(words) == 3 and words[0] == marker and words[2] in header.functions:
            header.aliases.setdefault(words[2], words[1].strip('"'))
    return header
