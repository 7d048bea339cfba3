"""The typed model of a library and its Python modules. The emitters read nothing else.

Forms, flags and kinds are the names in src/values/tables.h and kinds.h, in lower case and without prefix.
Expressions are C, over the names of the sibling parameters or members.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..parse.ctype import CType, Header, Signature
from ..parse.toolkits import Toolkit

if TYPE_CHECKING:
    from .kinds import Kind


@dataclass(frozen=True)
class Releases:
    """Those of cuda-bindings that have something, numbered as 130301 for 13.3.1. A bound of 0 is open."""

    since: int = 0
    until: int = 0

    @classmethod
    def up_to(cls, text: str) -> Releases:
        """Up to a release such as "12.9.7", or the last of a series such as "13.3"."""
        major, minor, patch = map(int, [*text.split("."), "99"][:3])
        return cls(until=10000 * major + 100 * minor + patch)


@dataclass
class Former:
    """A name that a module had in earlier releases: a number, or another of its names."""

    name: str
    value: int | str
    releases: Releases


@dataclass(eq=False)
class Enumerator:
    name: str
    c_name: str
    doc: str
    releases: Releases = Releases()
    is_unshared: bool = False  # the other major version lacks its value


@dataclass(eq=False)
class Type:
    key: str  # a C identifier, unique in its module
    form: str
    spelling: str
    name: str  # of its class, or its C name where it has none
    flags: set[str] = field(default_factory=set)
    has_class: bool = False
    either_sign: bool = False
    family: str = ""
    base: Type | str | None = None  # a str is the qualified name of a class in another module
    doc: str = ""
    item: Type | None = None
    count: str = ""  # of a fixed array
    members: list[Member] = field(default_factory=list)
    enumerators: list[Enumerator] = field(default_factory=list)
    methods: str = ""
    int_enum_until: int = 0


def root_of(item: Type) -> Type:
    return root_of(item.base) if isinstance(item.base, Type) else item


@dataclass(eq=False)
class Callback:
    signature: Signature
    result: Type | None
    parameters: list[Type]
    data: int
    failure: str


@dataclass
class Attribute:
    selector: str
    type: Type
    size_option: str = ""


@dataclass(eq=False)
class Member:
    name: str
    c_name: str
    type: Type
    access: str
    flags: set[str]
    doc: str
    other: str = ""  # C name
    length: str = ""
    active: str = ""
    initial: str = ""
    is_preset: bool = False
    detail: Callback | str | None = None
    annotation: str = ""
    releases: Releases = Releases()
    offset: int | None = None  # where today's header does not have it
    other_offset: int | None = None  # in the other major version, if the struct is `moved` and has it there


@dataclass(eq=False)
class Symbol:
    name: str
    signature: Signature
    pointer_type: str
    doc: str
    request: str = ""
    version: int = 0
    per_thread_version: int = 0
    is_inline: bool = False


@dataclass(eq=False)
class Parameter:
    name: str
    c_name: str
    ctype: CType
    type: Type
    kind: Kind
    is_argument: bool = True
    is_result: bool = False
    flags: set[str] = field(default_factory=set)
    default: int | str | None = None  # an int, or "None"
    other: str = ""  # C names
    second: str = ""
    length: str = ""
    filled: str = ""
    on_host: str = ""
    on_failure: str = ""
    ask: Symbol | None = None
    detail: Callback | list[Attribute] | Type | str | None = None
    annotation: str = ""


@dataclass
class Hook:
    """A call of a C function. In its arguments, `@name` is that parameter's place in the frame."""

    name: str
    arguments: str

    @property
    def slots(self) -> list[str]:
        return re.findall(r"@(\w+)", self.arguments)


@dataclass(eq=False)
class Function:
    name: str
    key: str  # its name in api/
    symbol: Symbol
    parameters: list[Parameter]  # the C ones, then the return value where that is an output
    arguments: list[Parameter]
    results: list[Parameter]
    flags: set[str]
    doc: str
    returns: str  # "status", "output", "nothing", or a macro that makes a status of the return value
    run: Hook | None = None
    after: Hook | None = None
    explain: Hook | None = None
    calls: tuple[Symbol, str] | None = None  # the function that is called in its place, and the arguments
    annotation: str = ""


@dataclass
class Error:
    name: str
    status: str
    doc: str


@dataclass(eq=False)
class Module:
    name: str  # qualified
    dialect: str
    doc: str
    types: list[Type]
    exports: dict[str, Type]
    dtypes: dict[str, Type]
    constants: dict[str, str]  # name -> macro
    functions: list[Function]
    status: Type | None
    error: str = ""
    errors: list[Error] = field(default_factory=list)
    former: list[Former] = field(default_factory=list)
    hooks: dict[str, str] = field(default_factory=dict)  # field of cl_module -> C name


@dataclass(eq=False)
class Library:
    name: str
    toolkit: Toolkit
    header: Header
    includes: str
    symbols: list[Symbol]
    modules: list[Module]
    fields: dict[str, str]  # field of cl_library -> C expression
