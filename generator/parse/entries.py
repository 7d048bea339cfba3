"""The typed entries of a table. Each field is a key, which api/README.md describes."""

import dataclasses
import functools
import types
import typing
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from .ctype import GeneratorError

Options = dict[str, Any]
Container = Literal["list", "numpy", "memoryview", "structs"]
Dialect = Literal["status", "raising"]
_Entry = TypeVar("_Entry")
_WORDS: dict[object, str] = {bool: "true or false", str: "text", int: "an int", list: "a list", dict: "a table"}


def _suits(value: object, hint: Any) -> bool:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return value in parts
    if origin in (typing.Union, types.UnionType):
        return any(_suits(value, part) for part in parts)
    if origin in (list, dict):
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return type(value) is origin and all(_suits(item, parts[-1]) for item in items)
    return hint is Any or type(value) is hint


def _wording(hint: Any) -> str:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (Literal, typing.Union, types.UnionType):
        return " or ".join(
            str(part) if origin is Literal else _wording(part) for part in parts if part is not type(None)
        )
    return _WORDS[origin or hint]


def keys_of(cls: Any) -> dict[str, Any]:
    return _keys_of(cls)


@functools.cache
def _keys_of(cls: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    return {item.name: hints[item.name] for item in dataclasses.fields(cls) if item.init}


def checked(options: Options, keys: dict[str, Any]) -> Options:
    """The options that are left once `false` has withdrawn those which are no flags."""
    if unknown := [key for key, value in options.items() if key not in keys and value is not False]:
        raise GeneratorError(f"unknown keys {unknown}")
    left = {key: value for key, value in options.items() if value is not False or _suits(False, keys.get(key))}
    for key, value in left.items():
        if not _suits(value, keys[key]):
            raise GeneratorError(f"`{key}` must be {_wording(keys[key])}, not {value!r}")
    return left


def read(cls: type[_Entry], options: Options) -> _Entry:
    left = checked(options, keys_of(cls))
    try:
        return cls(**left)
    except TypeError as error:
        raise GeneratorError(str(error).partition("() ")[2]) from None


@dataclass
class LibraryEntry:
    name: str
    headers: list[str]
    status: str
    each_major: bool = False
    install: str = ""
    file: str = ""
    soname: str = ""
    cuda12_file: str = ""
    defines: list[str] = field(default_factory=list)
    versioned: bool = False
    links: list[str] = field(default_factory=list)
    archives: list[str] = field(default_factory=list)
    archive_sources: list[str] = field(default_factory=list)
    resolve: str = ""
    version: str = ""
    describe: str = ""
    too_small: str = ""
    keep_gil: list[str] = field(default_factory=list)
    windows: Options = field(default_factory=dict)


@dataclass
class ModuleEntry:
    dialect: Dialect
    doc: str
    constants: list[str] = field(default_factory=list)
    not_constants: list[str] = field(default_factory=list)
    constant_prefixes: list[str] = field(default_factory=list)
    error: str = ""
    error_prefixes: list[str] = field(default_factory=list)
    prefixes: list[str] = field(default_factory=list)
    type_prefixes: list[str] = field(default_factory=list)
    keep_versions: bool = False
    words: list[str] = field(default_factory=list)
    reserved_parameters: list[str] = field(default_factory=list)
    reserved_members: list[str] = field(default_factory=list)
    take_addresses: list[str] = field(default_factory=list)
    text: Literal["bytes", "str"] = "bytes"
    chars: Literal["bytes", "string", "str"] = "bytes"
    bytes: Literal["bytes", "numbers"] = "bytes"
    numbers: Container = "list"
    extra_methods: str = ""
    error_slots: str = ""
    explain: str = ""
    finish: str = ""
    reserved_until: str = ""
    earlier: dict[str, Any] = field(default_factory=dict)


@dataclass
class EarlierEntry:
    constants: dict[str, int] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    enumerators: dict[str, int] = field(default_factory=dict)
    members: dict[str, str | dict[str, Any]] = field(default_factory=dict)
    absent: list[str] | None = None
    plain_enums: bool = False


@dataclass
class FunctionEntry:
    exclude: str = ""
    inherits: bool = False
    name: str = ""
    doc: str = ""
    annotation: str = ""
    order: list[str] = field(default_factory=list)
    version: int = 0
    run: str = ""
    after: str = ""
    explain: str = ""
    calls: str = ""
    returns: str = ""
    bare: bool = False


@dataclass
class VariantEntry:
    of: str
    prototype: str = ""
    dialect: Dialect | None = None


@dataclass
class MemberEntry:
    name: str = ""
    annotation: str = ""
    type: str = ""
    container: Container | None = None
    access: str = ""
    detail: str = ""
    length: str = ""
    sets: str = ""
    callback: str = ""
    active: str = ""
    initial: str = ""
    preset: str = ""
    address: bool = False
    hexadecimal: bool = False
    hidden: bool | None = None
    written: bool | None = None
    takes_address: bool | None = None
    optional: bool = False
    path: bool = False
    in_place: bool = False
    on_host: bool = False
    as_column: bool = False
    reads_first: bool = False


@dataclass
class TypeEntry:
    exclude: bool | str = False
    name: str = ""
    also: list[str] = field(default_factory=list)
    internal: bool = False
    family: str | None = None
    base: str | None = None
    plain: bool = False
    prefix: str | None = None
    also_prefix: str = ""
    capitals: bool = False
    sequence: bool = False
    dtype: str = ""
    methods: str = ""
    failure: str = "0"


@dataclass
class EnumeratorEntry:
    exclude: bool | str = False
    name: str = ""
    also: list[str] | None = None
    error: str | None = None


@dataclass
class GroupEntry:
    members: str
    prefix: str = ""
    suffix: str = ""
    type: str = "int64_t"
    doc: str = ""


@dataclass
class AttributeEntry:
    type: str
    size: str = ""


@dataclass
class KindEntry:
    takes: list[str] = field(default_factory=list)
    other: str = ""
    second: str = ""
    accepts: str = ""
    reads: str = ""
    replaces: dict[str, str] = field(default_factory=dict)


@dataclass
class CythonEntry:
    failure: int | str
    include: list[str] = field(default_factory=list)
    cimport: list[str] = field(default_factory=list)
    declares: list[str] = field(default_factory=list)
    functions: str = "*"
    omit: str = ""
    plain_names: bool = False
    keeps_const: bool = False
    unmangled: list[str] = field(default_factory=list)
    extra: dict[str, str] = field(default_factory=dict)
    elsewhere: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)
    parameters_after: str = ""
