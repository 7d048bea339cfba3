"""Writes a module's .pyi from the model, and from api/LIBRARY/MODULE.pyi for what is written by hand in C."""

import ast
import keyword
import re
import textwrap
from collections.abc import Iterable, Iterator

from ..model.api import Function, Library, Member, Module, Type, root_of
from ..model.kinds import AttributesOut
from ..parse.toolkits import ROOT
from .annotations import Annotations, attributes_of, family_base, single_name, union

# Everything is imported under a private name, since CUDA has taken many of the public ones.
_IMPORTS = {
    "_builtins": "import builtins as _builtins",
    "_Callable": "from collections.abc import Callable as _Callable",
    **{
        f"_{name}": f"from typing import {name} as _{name}"
        for name in ("Final", "Literal", "Never", "TypeAlias", "TypeVar")
    },
    # Checkers know these by their own names.
    **{name: f"from typing import {name}" for name in ("cast", "overload", "type_check_only")},
    # For the `annotation` keys of api/.
    "Buffer": "from culean._typing import Buffer",
    "Sequence": "from collections.abc import Sequence",
    "SupportsInt": "from typing import SupportsInt",
    "_numpy": "import numpy as _numpy",
    **{f"_{name}": f"from numpy.typing import {name} as _{name}" for name in ("ArrayLike", "NDArray")},
    "_driver": "from cuda.bindings import driver as _driver",
    "_engine": "from culean import _engine",
    "_t": "from culean import _typing as _t",
}
_BUILTINS = ("bool", "bytes", "float", "int", "list", "memoryview", "object", "property", "str")
_DOCSTRING = re.compile(r'""".*?(?<!\\)"""', re.DOTALL)


def _docstring(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'"""{escaped}\n"""' if "\n" in text else f'"""{escaped}"""' if text else ""


def _block(head: str, *body: str) -> str:
    text = "\n".join(filter(None, body))
    return f"{head}:\n{textwrap.indent(text, '    ')}" if text else f"{head}: ..."


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _name_of(node: ast.stmt) -> str:
    target = (
        node.target if isinstance(node, ast.AnnAssign) else node.targets[0] if isinstance(node, ast.Assign) else node
    )
    return str(getattr(target, "name", getattr(target, "id", "")))


def _by_name(nodes: Iterable[ast.stmt]) -> dict[str, list[ast.stmt]]:
    """A docstring goes with the name before it, and imports have the name ''."""
    groups: dict[str, list[ast.stmt]] = {}
    name = ""
    for node in nodes:
        name = name if isinstance(node, ast.Expr) else _name_of(node)
        groups.setdefault(name, []).append(node)
    return groups


def _source(nodes: Iterable[ast.stmt]) -> str:
    return "\n".join(map(ast.unparse, nodes))


class _StubWriter:
    def __init__(self, library: Library, module: Module, major: int) -> None:
        self.library, self.module, self.annotations = library, module, Annotations(module, major)
        path = ROOT / "api" / library.name / f"{module.name.removeprefix('cuda.bindings.')}.pyi"
        nodes = ast.parse(path.read_text(encoding="utf-8")).body if path.exists() else []
        self.by_hand = _by_name(nodes)
        self.imports = [ast.unparse(node) for node in self.by_hand.pop("", [])]

    # ---- Classes ----

    def base(self, item: Type) -> str:
        if isinstance(item.base, Type):
            return item.base.name
        if item.base:
            module, _, name = item.base.rpartition(".")
            if module == self.module.name:
                return name
            return f"_{module.rpartition('.')[2]}.{name}"
        if item.form == "enum":
            return "_engine.FastEnum"
        if "raising" in item.flags:
            return (
                f'_engine.StructArray["{single_name(item)}"]' if "sequence" in item.flags else "_engine.RaisingStruct"
            )
        if not item.family:
            return "_t.SizedInteger"
        handle = "_engine.Handle" if "opaque" in item.flags else "_t.IntegerHandle"
        return f"{'_engine.StatusStruct' if item.form == 'struct' else handle}, {family_base(item)}"

    def member(self, member: Member, is_column: bool) -> str:
        reads, accepts = self.annotations.getter(member), self.annotations.setter(member)
        if is_column:
            column = "_NDArray[_numpy.integer]" if member.access == "list" else self.annotations.column(member.type)
            reads = union([reads, column])
            accepts = accepts and f"{accepts} | _ArrayLike"
        getter = _block(f"@property\ndef {member.name}(self) -> {reads}", _docstring(member.doc))
        setter = f"\n@{member.name}.setter\ndef {member.name}(self, value: {accepts}) -> None: ..."
        return getter + setter * bool(accepts)

    def constructor(self, struct: Type, members: list[Member]) -> str:
        is_sequence = "sequence" in struct.flags
        accepted = {item.name: self.annotations.setter(item) for item in members}
        taken = ("self", "cls", "size" * is_sequence)
        keywords = "".join(f", {name}: {text} = ..." for name, text in accepted.items() if text and name not in taken)
        keywords = keywords and f", *{keywords}"
        if is_sequence:
            return (
                f"@overload\ndef __new__(cls, size: _Literal[1] = 1{keywords}) -> {single_name(struct)}: ...\n"
                f"@overload\ndef __new__(cls, size: _t.Integer{keywords}) -> {struct.name}: ..."
            )
        address = ", _ptr: _t.Address = 0" * ("raising" not in struct.flags)
        return f"def __init__(self{address}{keywords}) -> None: ..."

    def written_body(self, name: str) -> dict[str, str]:
        classes = [node for node in self.by_hand.pop(name, ()) if isinstance(node, ast.ClassDef)]
        return {key: _source(nodes) for cls in classes for key, nodes in _by_name(cls.body).items()}

    def definition(self, head: str, doc: str, body: dict[str, str]) -> str:
        text = "\n".join(body.values())
        # A member named `bytes` hides the builtin from the annotations of the others.
        if hidden := "|".join(name for name in _BUILTINS if name in body):
            pattern = rf"{_DOCSTRING.pattern}|(?:(?<=[|>:] )|(?<=[\[@]))({hidden})\b(?![.(])"
            text = re.sub(pattern, lambda found: "_builtins." * bool(found[1]) + found[0], text, flags=re.DOTALL)
        return _block(head, _docstring(doc), text)

    def classes(self, item: Type) -> Iterator[str]:
        head = "@type_check_only\n" * (item.name not in self.module.exports) + f"class {item.name}({self.base(item)})"
        written = self.written_body(item.name)
        rows = [row for row in item.enumerators if _is_name(row.name) and not row.releases.until]
        body = {row.name: f"{row.name} = cast(int, ...)\n{_docstring(row.doc)}".strip() for row in rows}
        members = [member for member in item.members if "hidden" not in member.flags and _is_name(member.name)]
        members = [member for member in members if not member.releases.until]
        if item.form == "struct" and root_of(item) is item:
            body = {"__init__": self.constructor(item, members)}
            body |= {member.name: self.member(member, "sequence" in item.flags) for member in members}
        yield self.definition(head, item.doc, body | written)
        if "sequence" in item.flags:
            body = {member.name: self.single_member(member) for member in members if member.name not in written}
            yield self.definition(f"@type_check_only\nclass {single_name(item)}({item.name})", item.doc, body)

    def single_member(self, member: Member) -> str:
        """One struct reads as plain values, and takes whatever the array does."""
        return self.member(member, False).replace(") -> None", " | _ArrayLike) -> None")

    # ---- Functions ----

    def signature(self, function: Function, chosen: dict[str, str]) -> str:
        """`chosen` has the types of some parameters, by their C names."""
        arguments = [
            f"{item.name}: {chosen.get(item.c_name) or self.annotations.argument(item)}"
            + ("" if item.default is None else f" = {item.default}")
            for item in function.arguments
        ]
        results = [chosen.get(item.c_name) or self.annotations.result(item) for item in function.results]
        if self.module.status and "bare" not in function.flags:
            result = f"tuple[{', '.join([self.module.status.name, *results])}]"
        else:
            result = f"tuple[{', '.join(results)}]" if len(results) > 1 else "".join(results) or "None"
        return f"def {function.name}({', '.join(arguments)}) -> {function.annotation or result}"

    def selections(self, function: Function) -> list[dict[str, str]]:
        """For each type that an attribute's value may have, that type and the literals that select it."""
        value = next(
            (item for item in function.results if attributes_of(item) and not isinstance(item.kind, AttributesOut)),
            None,
        )
        if not value or function.annotation or value.other not in (item.c_name for item in function.arguments):
            return []
        selections = self.annotations.selections(value).items()
        choices = [{value.c_name: text, value.other: f"_Literal[{', '.join(of)}]"} for text, of in selections if of]
        return choices if len(choices) > 1 else []

    def function(self, function: Function) -> str:
        if written := self.by_hand.pop(function.name, None):
            for node in written:
                if isinstance(node, ast.FunctionDef) and function.doc and not ast.get_docstring(node):
                    node.body = [ast.Expr(ast.Constant(function.doc))]
            return _source(written)
        selections = self.selections(function)
        heads = ["@overload\n" * bool(selections) + self.signature(function, chosen) for chosen in (*selections, {})]
        return "\n".join(_block(head, _docstring(function.doc)) for head in heads)

    # ---- The module ----

    def variables(self) -> Iterator[tuple[str, str]]:
        for name, macro in self.module.constants.items():
            found = self.library.header.macros[macro]
            kind = "str" if found.body.startswith('"') else "int"
            yield name, f"{name}: _Final[{kind}]\n{_docstring(found.doc)}".strip()
        if self.library.toolkit.major == 12:  # its releases have constants that its headers lack
            names = {item.name for item in self.module.former if isinstance(item.value, int)} - {*self.module.constants}
            yield from ((name, f"{name}: _Final[int]") for name in sorted(names))
        for name in self.module.dtypes:
            yield name, f"{name}: _Final[_numpy.dtype[_numpy.void]]"
        for name, item in self.module.exports.items():
            if name != item.name:
                yield name, f"{name} = {item.name}"

    def definitions(self) -> Iterator[str]:
        module = self.module
        if module.error:
            head = f"class {module.error}(_engine.StatusError)"
            yield self.definition(head, "Base of this module's exceptions.", self.written_body(module.error))
        else:
            head = "def sizeof(objType: type[_engine.Handle | _engine.Struct]) -> int"
            yield _block(head, _docstring("The size in bytes of a handle or struct class."))
        for error in {error.name: error for error in module.errors if error.name != module.error}.values():
            yield _block(f"class {error.name}({module.error})", _docstring(error.doc))
        for item in module.types:
            if item.has_class:
                yield from self.classes(item)
        yield from (text for name, text in self.variables() if _is_name(name) and name not in self.by_hand)
        yield from map(self.function, module.functions)
        # A class that is left adds to one which this version of CUDA lacks.
        yield from (_source(nodes) for nodes in self.by_hand.values() if not isinstance(nodes[0], ast.ClassDef))

    def source(self) -> str:
        body = "\n\n".join(self.definitions())
        aliases = [f"{name}: _TypeAlias = {text}" for name, text in self.annotations.aliases.items()]
        text = "\n".join([body, "", *aliases, '_Data = _TypeVar("_Data")' * ("_Data" in body)])
        words = set(re.findall(r"(?<!\.)\b\w+", _DOCSTRING.sub("", text))) - self.module.exports.keys()
        imports = dict.fromkeys([*(line for name, line in _IMPORTS.items() if name in words), *self.imports])
        banner = "# Written by the generator from CUDA's headers and api/."
        return "\n".join([banner, _docstring(self.module.doc), "", *imports, "", text, ""])


def stub_sources(library: Library, major: int) -> dict[str, str]:
    """The stubs of a library's modules and of its Cython-level module, by their names."""
    stubs = {module.name: _StubWriter(library, module, major).source() for module in library.modules}
    return stubs | {f"cuda.bindings.cy{library.name}": (ROOT / "api/capsules.pyi").read_text(encoding="utf-8")}
