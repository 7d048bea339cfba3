"""The typed model of a library and its Python modules. The emitters read nothing else.

Forms, flags and kinds are the names in src/engine/tables.h and kinds.h, in lower case and without prefix.
Expressions are C, over the names of the sibling parameters or members.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from .ctype import CType, Header, Signature


@dataclass
class Enumerator:
    name: str
    c_name: str
    doc: str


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
    detail: Callback | str | None = None
    annotation: str = ""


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
    kind: str = ""
    is_argument: bool = True
    is_result: bool = False
    flags: set[str] = field(default_factory=set)
    default: int | str | None = None  # an int, or "None"
    other: str = ""  # C names
    second: str = ""
    length: str = ""
    filled: str = ""
    ask: Symbol | None = None
    detail: Callback | list[Attribute] | str | None = None
    annotation: str = ""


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
    call: str = "CL_CALL"
    run: str = ""
    subject: str = ""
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
    hooks: dict[str, str] = field(default_factory=dict)  # field of cl_module -> C name


@dataclass(eq=False)
class Library:
    name: str
    header: Header
    includes: str
    symbols: list[Symbol]
    modules: list[Module]
    fields: dict[str, str]  # field of cl_library -> C expression
    special: str  # the header in src/special that declares the C names in its file of api/
