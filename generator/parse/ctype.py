"""What a C header declares, reduced to the few shapes that CUDA uses."""

from __future__ import annotations

from dataclasses import dataclass, field


class GeneratorError(Exception):
    """A header and api/ disagree, or api/ does not say enough."""


@dataclass(frozen=True)
class Named:
    """A builtin type, a typedef name, or a tag such as `struct X`."""

    name: str
    const: bool = False


@dataclass(frozen=True)
class Pointer:
    target: CType
    const: bool = False


@dataclass(frozen=True)
class Array:
    item: CType
    size: str


@dataclass(frozen=True)
class Declaration:
    """A parameter or a member. An unnamed struct or union member has the name ''."""

    name: str
    type: CType
    doc: str = field(default="", compare=False)
    bits: str = ""


@dataclass(frozen=True)
class Signature:
    result: CType
    parameters: tuple[Declaration, ...]


CType = Named | Pointer | Array | Signature
VOID = Named("void")


@dataclass
class Record:
    tag: str  # '' where the header gives none
    spelling: str  # how C code names it; '' for an unnamed member
    path: str  # its tag or typedef, or that of its parent and the members that lead to it
    is_union: bool
    doc: str
    members: list[Declaration]


@dataclass
class Enum:
    tag: str
    spelling: str
    doc: str
    enumerators: dict[str, str]  # name -> doc


@dataclass
class Prototype:
    name: str
    signature: Signature
    doc: str
    is_inline: bool = False


@dataclass
class Macro:
    body: str
    doc: str


@dataclass
class Header:
    """Everything that a library's headers declare, in their order."""

    typedefs: dict[str, Declaration] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)
    enums: dict[str, Enum] = field(default_factory=dict)
    functions: dict[str, Prototype] = field(default_factory=dict)
    macros: dict[str, Macro] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)  # cuMemAlloc_v2 -> cuMemAlloc

    def resolve(self, ctype: CType) -> CType:
        """Follows typedefs at the top level."""
        while isinstance(ctype, Named) and ctype.name in self.typedefs:
            ctype = self.typedefs[ctype.name].type
        return ctype

    def record_of(self, ctype: CType) -> Record | None:
        resolved = self.resolve(ctype)
        return self.records.get(resolved.name) if isinstance(resolved, Named) else None

    def enum_of(self, ctype: CType) -> Enum | None:
        resolved = self.resolve(ctype)
        return self.enums.get(resolved.name) if isinstance(resolved, Named) else None

    def builtin_of(self, ctype: CType) -> str:
        """The builtin type behind `ctype`, or ''."""
        resolved = self.resolve(ctype)
        is_tag = isinstance(resolved, Named) and resolved.name.startswith(("struct ", "union ", "enum "))
        return resolved.name if isinstance(resolved, Named) and not is_tag else ""

    def callback_of(self, ctype: CType) -> Signature | None:
        resolved = self.resolve(ctype)
        target = self.resolve(resolved.target) if isinstance(resolved, Pointer) else None
        return target if isinstance(target, Signature) else None

    def is_opaque(self, ctype: CType) -> bool:
        """Whether this is a typedef for a pointer that callers never look through."""
        resolved = self.resolve(ctype)
        if not isinstance(ctype, Named) or not isinstance(resolved, Pointer):
            return False
        target = self.resolve(resolved.target)
        if not isinstance(target, Named):
            return isinstance(target, Signature)
        return target.name == "void" or (target.name.startswith("struct ") and target.name not in self.records)

    def flat_members(self, record: Record, in_union: bool = False) -> list[tuple[Declaration, bool]]:
        """Members with those of unnamed members in their place, each with whether it is in a union."""
        flat = []
        for member in record.members:
            inner = None if member.name else self.record_of(member.type)
            if inner:
                flat += self.flat_members(inner, in_union or record.is_union)
            elif member.name:
                flat.append((member, in_union or record.is_union))
        return flat

    def spell(self, ctype: CType, name: str = "") -> str:
        """The C declaration of `name`, or the bare type."""
        match ctype:
            case Named():
                tagged = self.records.get(ctype.name) or self.enums.get(ctype.name)
                return f"{'const ' * ctype.const}{tagged.spelling if tagged else ctype.name} {name}".strip()
            case Pointer():
                inner = f"*{'const ' * ctype.const}{name}"
                return self.spell(ctype.target, inner if isinstance(ctype.target, Named | Pointer) else f"({inner})")
            case Array():
                return self.spell(ctype.item, f"{name}[{ctype.size}]")
            case Signature():
                parameters = ", ".join(self.spell(item.type) for item in ctype.parameters)
                return self.spell(ctype.result, f"{name}({parameters or 'void'})")


def is_const(ctype: CType) -> bool:
    return isinstance(ctype, Named | Pointer) and ctype.const
