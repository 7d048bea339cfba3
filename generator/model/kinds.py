"""The kinds of parameter. A class's fields are the keys that such a parameter may have in api/, and no others.

`accepts` and `reads` give Python types as templates. emit/annotations.py has the words that go between braces.
"""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol

from ..parse.ctype import GeneratorError, Header, Pointer, is_const
from ..parse.entries import Container, KindEntry, keys_of
from .api import Attribute, Hook, Parameter, Symbol, Type

Direction = Literal["in", "out", "inout", "hidden"]
# Whether a parameter is an argument, and whether it is a result.
DIRECTIONS: dict[Direction, tuple[bool, bool]] = {
    "in": (True, False),
    "out": (False, True),
    "inout": (True, True),
    "hidden": (False, False),
}
# The keys that are flags of src/values/tables.h.
_FLAGS = ("optional", "required", "written", "retained", "takes_address", "takes_bytes", "path")


class Context(Protocol):
    header: Header

    def named(self, text: str) -> Type: ...
    def symbol(self, name: str) -> Symbol: ...
    def attributes(self, enum: str) -> list[Attribute]: ...


@dataclass
class Kind:
    key: ClassVar[str]  # cl_kind_KEY in C
    directions: ClassVar[tuple[Direction, ...]] = ("in",)  # the first is the usual one
    is_quick: ClassVar[bool] = False  # src/call/shortcuts.h knows it
    is_scalar: ClassVar[bool] = False  # as a result, it is small and refers to no other object
    name: str = ""
    annotation: str = ""
    direction: Direction | None = None

    def describe(self, parameter: Parameter, context: Context) -> None:
        """Checks the options, and fills in what they say about the parameter."""
        if self.direction not in (None, *self.directions):
            raise GeneratorError(f"its `direction` must be {' or '.join(self.directions)}, not {self.direction}")
        parameter.is_argument, parameter.is_result = DIRECTIONS[self.direction or self.directions[0]]
        parameter.annotation = self.annotation
        parameter.flags |= {flag for flag in _FLAGS if getattr(self, flag, False)}

    def hook(self, parameter: Parameter) -> Hook | None:
        """The `run` that a function with such a parameter needs."""
        return None

    def accepts(self, parameter: Parameter) -> str:
        return "{accepts}"

    def reads(self, parameter: Parameter) -> str:
        return "{reads} | {none}"


# ---- Options that several kinds share ----


@dataclass
class _Typed(Kind):
    type: str = ""


@dataclass
class _Defaulted(Kind):
    default: int | Literal["None"] | None = None

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        # A call borrows its default, which is safe only for the ints that CPython keeps for good.
        if isinstance(self.default, int) and not -5 <= self.default <= 256:
            raise GeneratorError(f'`default` must be an int from -5 to 256, or "None", not {self.default}')
        parameter.default = self.default
        parameter.flags |= {"has_default"} if isinstance(self.default, int) else set()


@dataclass
class _Sized(Kind):
    length: str = ""
    ask: str = ""
    sets: str = ""

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        parameter.length, parameter.ask = self.length, context.symbol(self.ask) if self.ask else None
        if self.sets:
            parameter.other = self.sets
            parameter.flags.add("sets_count")


@dataclass
class _Filled(_Typed):
    directions: ClassVar[tuple[Direction, ...]] = ("out",)
    filled: str = ""

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        parameter.filled = self.filled


@dataclass
class _DefinedOnFailure(Kind):
    on_failure: str = ""

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        if self.on_failure and not parameter.is_result:
            raise GeneratorError("only an output can have `on_failure`")
        parameter.on_failure = self.on_failure


@dataclass
class Spreading(_Typed):
    """A struct, some of whose members are parameters too."""

    takes: list[str] = field(default_factory=list)
    fills: str = ""


# ---- Scalars ----


@dataclass
class Value(_Typed, _Defaulted, _DefinedOnFailure):
    """A number, an enum or a handle that goes in by value, or comes out through a pointer."""

    key = ""
    directions = ("in", "out", "hidden")
    is_scalar = True
    address: bool = False


@dataclass
class Cell(_Typed, _Defaulted, _DefinedOnFailure):
    key = "cell"
    directions = ("out", "in", "inout", "hidden")
    is_scalar = True
    optional: bool = False

    def accepts(self, parameter: Parameter) -> str:
        return "{accepts} | {none}"


# ---- Pointers that the caller supplies ----


@dataclass
class Buffer(_Sized):
    key = "buffer"
    directions = ("in", "inout")
    is_quick = True
    address: bool = False
    on_host: str = ""
    written: bool | None = None
    required: bool = False
    retained: bool = False
    takes_bytes: bool = False

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        parameter.on_host = self.on_host
        pointer = context.header.resolve(parameter.ctype)
        is_followed = isinstance(pointer, Pointer) and not is_const(pointer.target) and (self.length or self.ask)
        parameter.flags |= {"written"} if self.written is None and is_followed else set()

    def accepts(self, parameter: Parameter) -> str:
        return "_t.Pointer"


@dataclass
class AskedOutput(Buffer):
    key = "asked_output"
    is_quick = False

    def hook(self, parameter: Parameter) -> Hook:
        if not self.ask:
            raise GeneratorError("an asked_output needs `ask`")
        return Hook("cl_run_asked_output", f"@{parameter.c_name}")


@dataclass
class Image(Buffer):
    key = "image"
    written: bool | None = False

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        parameter.flags |= set() if self.length else {"skips_mark"}

    def accepts(self, parameter: Parameter) -> str:
        return "_t.Pointer | str"


@dataclass
class Text(Kind):
    key = "text"
    is_quick = True
    optional: bool = False
    path: bool = False
    takes_address: bool = False

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        parameter.flags |= set() if self.path else {"skips_mark"}

    def accepts(self, parameter: Parameter) -> str:
        return f"_t.Text | {'int' * self.takes_address} | {{none}}"


@dataclass
class Struct(_Typed):
    key = "struct"
    is_quick = True
    written: bool = False
    required: bool = False
    takes_address: bool = False

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        is_by_value = not isinstance(context.header.resolve(parameter.ctype), Pointer)
        parameter.flags |= {"required"} if is_by_value else set()

    def accepts(self, parameter: Parameter) -> str:
        return f"{{accepts}} | {{address}} | {'None' * ('required' not in parameter.flags)}"


@dataclass
class Array(_Typed, _Sized, _Defaulted):
    key = "array"
    is_quick = True
    optional: bool = False
    written: bool = False
    takes_address: bool = False

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        assert parameter.type.item
        parameter.flags |= {"skips_mark"} if parameter.type.item.form == "text" else set()

    def accepts(self, parameter: Parameter) -> str:
        item = parameter.type.item
        assert item
        addresses = "_t.Items[int]" * (item.form == "text" and self.takes_address)
        return f"{{accepts}} | {addresses} | {item.name * (item.form == 'handle')} | {{address}} | None"


@dataclass
class KernelArguments(Kind):
    key = "kernel_arguments"

    def accepts(self, parameter: Parameter) -> str:
        return "_t.KernelArguments"


@dataclass
class FunctionAddress(Kind):
    key = "function_address"
    address: bool = False

    def accepts(self, parameter: Parameter) -> str:
        return "_t.Address"


@dataclass
class Callback(Kind):
    key = "callback"
    is_quick = True

    def accepts(self, parameter: Parameter) -> str:
        return "{callable}"


@dataclass
class CallbackData(Kind):
    key = "callback_data"
    is_quick = True
    callback: str = ""

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        parameter.other = self.callback

    def accepts(self, parameter: Parameter) -> str:
        return "_Data"


# ---- Outputs that need more room than a cell ----


@dataclass
class StructOut(Spreading, _DefinedOnFailure):
    key = "struct_out"
    directions = ("out",)
    cuda12_type: str = ""

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        parameter.detail = context.named(self.cuda12_type) if self.cuda12_type else None


@dataclass
class ArrayOut(_Filled, _Sized):
    key = "array_out"
    container: Container | None = None
    required: bool = False


@dataclass
class BytesOut(_Filled, _Sized, _Defaulted):
    key = "bytes_out"
    is_quick = True


@dataclass
class BorrowedOut(_Filled):
    key = "borrowed_out"
    container: Container | None = None


# ---- A struct that Python sees as some of its members ----


@dataclass
class Request(Spreading):
    key = "request"
    directions = ("hidden",)
    gives: list[str] = field(default_factory=list)


@dataclass
class Member(Kind):
    key = "member"
    directions = ("in", "out", "inout", "hidden")

    def accepts(self, parameter: Parameter) -> str:
        return "_t.Buffer" if parameter.type.form == "array" else "{accepts}"


@dataclass
class MemberList(_Filled, _Sized):
    key = "member_list"
    directions = ("out", "hidden")


# ---- Values whose type another argument selects ----


@dataclass
class _Selected(Kind):
    attributes: str = ""
    selector: str = ""
    size: str = ""
    length: str = ""

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        if not self.attributes or not self.selector:
            raise GeneratorError("it needs `attributes` and a `selector`")
        parameter.detail, parameter.length = context.attributes(self.attributes), self.length
        parameter.other, parameter.second = self.selector, self.size

    def reads(self, parameter: Parameter) -> str:
        return "{selected}"


@dataclass
class AttributeIn(_Selected):
    key = "attribute"
    takes_address: bool = False

    def accepts(self, parameter: Parameter) -> str:
        return "_t.Pointer" if self.takes_address else "{values}"


@dataclass
class AttributeOut(_Selected):
    key = "attribute_out"
    directions = ("out",)


@dataclass
class AttributesOut(AttributeOut):
    key = "attributes_out"

    def reads(self, parameter: Parameter) -> str:
        return "list[{selected}]"


@dataclass
class OptionValues(_Selected):
    key = "option_values"
    is_quick = True
    takes_address: bool = False

    def accepts(self, parameter: Parameter) -> str:
        return "_t.Items[{values} | int | None] | {address} | None"


# ---- Those among a library's hooks ----


@dataclass
class Own(_Typed, _Sized, _Defaulted):
    """Its entry in `[kinds]` says which of these options it takes."""

    directions = ("in", "out", "inout")
    detail: str = ""
    related: dict[str, str] = field(default_factory=dict)
    attributes: str = ""
    selector: str = ""
    optional: bool = False
    required: bool = False
    written: bool = False
    takes_address: bool = False
    entry: KindEntry = field(default_factory=KindEntry, init=False)

    def describe(self, parameter: Parameter, context: Context) -> None:
        super().describe(parameter, context)
        roles = [role for role in (self.entry.other, self.entry.second) if role]
        if self.related and self.related.keys() != set(roles):
            raise GeneratorError(f"`related` must name {roles}")
        parameter.other = self.related.get(self.entry.other) or self.selector or parameter.other
        parameter.second = self.related.get(self.entry.second, "")
        parameter.detail = context.attributes(self.attributes) if self.attributes else self.detail or None

    def accepts(self, parameter: Parameter) -> str:
        return self.entry.accepts or "_t.Unknown"

    def reads(self, parameter: Parameter) -> str:
        return self.entry.reads or "_t.Unknown"


KINDS: dict[str, type[Kind]] = {
    vars(cls)["key"]: cls for cls in list(globals().values()) if isinstance(cls, type) and "key" in vars(cls)
}
# Every key that some kind has.
KEYS = {"kind": str} | {key: hint for cls in (Own, *KINDS.values()) for key, hint in keys_of(cls).items()}
