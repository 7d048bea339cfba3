"""Writes the .pxd file of a Cython-level module.

A type from the headers that a consumer is compiled with is only declared. The file defines any other type itself.
"""

import keyword
from collections.abc import Iterator
from dataclasses import replace

from ..model.cython import Capsule, CythonModule
from ..parse.ctype import Array, CType, Declaration, Enum, GeneratorError, Named, Pointer, Record, Signature
from ..parse.probe import values_of

_RESERVED = {*keyword.kwlist, "include", "cimport", "cdef", "cpdef", "ctypedef", "print", "exec", "NULL"}
_SYSTEM = {
    **{f"{sign}int{bits}_t": "libc.stdint" for sign in ("", "u") for bits in (8, 16, 32, 64, "ptr")},
    **{"off_t": "posix.types", "pid_t": "posix.types", "struct timespec": "posix.time"},
}
_SYSTEM_DECLARATIONS = {"bool": "ctypedef bint bool", "loff_t": "ctypedef long long loff_t"}
_TAGS = ("struct ", "union ", "enum ")


def builtin_name(name: str) -> str:
    """The one way in which Cython writes a builtin type that C can write in several."""
    words = name.split()
    if "int" in words and {"long", "short"} & set(words):
        words.remove("int")
    return "unsigned int" if words == ["unsigned"] else " ".join(words)


def _leaves(ctype: CType) -> Iterator[CType]:
    """The named types and the arrays that a type is made of."""
    match ctype:
        case Named():
            yield ctype
        case Pointer():
            yield from _leaves(ctype.target)
        case Array():
            yield from (ctype, *_leaves(ctype.item))
        case Signature():
            for part in (ctype.result, *(item.type for item in ctype.parameters)):
                yield from _leaves(part)


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines or ["pass"]]


class _Writer:
    def __init__(self, module: CythonModule) -> None:
        self.module, self.header = module, module.library.header
        self.typedefs = {name: item.type for name, item in self.header.typedefs.items()}
        self.cimports: set[str] = set()
        self.declared: list[str] = []
        self.defined: list[str] = []
        self._seen: set[str] = set()
        self._in_signatures = {
            leaf.name for item in module.capsules for leaf in _leaves(item.signature) if isinstance(leaf, Named)
        }
        # Cython has one namespace for tags and typedefs. These tags go by the name of their typedef.
        self._merged: dict[str, str] = {}
        for name, ctype in self.typedefs.items():
            if isinstance(ctype, Named) and ctype.name.startswith(_TAGS):
                tag = ctype.name.partition(" ")[2]
                if tag == name or tag.startswith("<"):
                    self._merged.setdefault(ctype.name, name)
        self.constants = [
            macro
            for item in module.library.modules
            for macro in item.constants.values()
            if item.dialect == "status" and not self.header.macros[macro].body.startswith('"')
        ]
        self.values = values_of(module.library.toolkit, module.library.includes, [*self.constants, *self._numbers()])

    def _numbers(self) -> Iterator[str]:
        members = (member.type for record in self.header.records.values() for member in record.members)
        for ctype in (*self.typedefs.values(), *members):
            yield from (leaf.size for leaf in _leaves(ctype) if isinstance(leaf, Array) and leaf.size)
        for key, enum in self.header.enums.items():
            yield from enum.enumerators if self.module.defines(key) else ()

    def name_of(self, key: str) -> str:
        if not key.startswith(_TAGS):
            return builtin_name(key)
        tag = key.partition(" ")[2]
        return self._merged.get(key) or (f"{tag[1:-1].replace(' ', '_')}_type" if tag.startswith("<") else tag)

    def spell(self, ctype: CType, name: str = "") -> str:
        """The Cython declaration of `name`. Every type that it mentions gets declared first."""
        match ctype:
            case Named():
                self.declare(ctype.name)
                return f"{'const ' * ctype.const}{self.name_of(ctype.name)} {name}".strip()
            case Pointer():
                pointer = f"*{'const ' * (ctype.const and self.module.keeps_const)}{name}"
                return self.spell(
                    ctype.target, pointer if isinstance(ctype.target, Named | Pointer) else f"({pointer})"
                )
            case Array():
                return self.spell(ctype.item, f"{name}[{self.values.get(ctype.size, '')}]")
            case Signature():
                return self.spell(ctype.result, f"{name}({', '.join(map(self.parameter, ctype.parameters))})")

    def parameter(self, item: Declaration) -> str:
        return self.spell(item.type, item.name + "_" * (item.name in _RESERVED))

    def labelled(self, name: str) -> str:
        return f'{name} "{name}"' if self.module.keeps_c_name(name) else name

    def heading(self, key: str) -> str:
        kind, name = key.partition(" ")[0], self.name_of(key)
        is_typedef = key in self._merged and key not in self._in_signatures
        is_named = key in self._merged or "<" not in key
        label = self.labelled(name) if self.module.defines(key) and is_named else name
        return f"{'ctypedef' if is_typedef else 'cdef'} {kind} {label}"

    def record(self, key: str, record: Record) -> list[str]:
        if not self.module.defines(key):
            members = [member for member, _ in self.header.flat_members(record)]
        elif any(member.bits for member in record.members):
            raise GeneratorError(f"Cython cannot define {key}, which has a bit field")
        else:
            members = [replace(member, name=member.name or "_anon_pod_member0") for member in record.members]
        lines = [
            self.spell(item.type, f'{item.name}_ "{item.name}"' if item.name in _RESERVED else item.name)
            for item in members
        ]
        return [f"{self.heading(key)}:", *_indented(lines)]

    def enum(self, key: str, enum: Enum) -> list[str]:
        lines = list(enum.enumerators)
        if self.module.defines(key):
            lines = [f"{self.labelled(name)} = {self.values[name]}" for name in lines]
        if isinstance(self.module.failure, int) and enum is self.header.enum_of(Named(self.module.status)):
            lines.append(f"{self.labelled(self.failure_name())} = {self.module.failure}")
        return [f"{self.heading(key)}:" if enum.spelling else "cdef enum:", *_indented(lines)]

    def failure_name(self) -> str:
        return f"_{self.module.status.upper()}_INTERNAL_LOADING_ERROR"

    def typedef(self, name: str, ctype: CType) -> list[str]:
        if isinstance(ctype, Named) and self._merged.get(ctype.name) == name:
            self.declare(ctype.name)
            return []
        if not self.module.defines(name):
            return [f"ctypedef {self.spell(ctype, name)}"]
        # Consumers without a header keep handles in plain pointers.
        is_handle = (
            not self.module.include and self.header.is_opaque(Named(name)) and not self.header.callback_of(ctype)
        )
        return [f"ctypedef {self.spell(Pointer(Named('void')) if is_handle else ctype, self.labelled(name))}"]

    def declare(self, key: str) -> None:
        if key in self._seen:
            return
        self._seen.add(key)
        lines = []
        if origin := self.module.cimported.get(key) or _SYSTEM.get(key):
            self.cimports.add(f"from {origin} cimport {self.name_of(key)}")
        elif key in self.typedefs:
            lines = self.typedef(key, self.typedefs[key])
        elif key in self.header.records:
            lines = self.record(key, self.header.records[key])
        elif key in self.header.enums:
            lines = self.enum(key, self.header.enums[key])
        elif key.startswith(_TAGS):
            lines = [f"{self.heading(key)}:", *_indented([])]
        elif key in _SYSTEM_DECLARATIONS:
            lines = [_SYSTEM_DECLARATIONS[key]]
        (self.defined if self.module.defines(key) else self.declared).extend(lines)

    def constant(self, name: str) -> str:
        value = self.values[name]
        if -(2**31) <= value < 2**31:
            return f"cdef enum:\n    {name} = {value}"
        ctype, suffix = ("long long", "LL") if value < 0 else ("unsigned long long", "ULL")
        return f'cdef extern from *:\n    const {ctype} {name} "{value}{suffix}"'

    def function(self, capsule: Capsule) -> str:
        failure = self.failure_name() if capsule.failure.lstrip("-").isdigit() else capsule.failure
        can_compare = failure and not self.header.record_of(capsule.signature.result)
        return (
            f"cdef {self.spell(capsule.signature, capsule.name)} except{f'? {failure}' if can_compare else ' *'} nogil"
        )

    def source(self) -> str:
        module = self.module
        records = (key for key, record in self.header.records.items() if record.spelling)
        for key in (*self.header.enums, *self.typedefs, *records):
            if key not in module.cimported and not key.startswith("PFN_"):
                self.declare(key)
        functions = list(map(self.function, module.capsules))
        includes = [f'cdef extern from "{file}":\n    pass' for file in module.include]
        sections = [
            ["# Written by the generator from CUDA's headers and api/."],
            sorted(self.cimports),
            includes,
            ["cdef extern from *:", *_indented(self.declared + module.declares)],
            self.defined,
            list(map(self.constant, dict.fromkeys(self.constants))),
            functions,
        ]
        return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def pxd_source(module: CythonModule) -> str:
    return _Writer(module).source()
