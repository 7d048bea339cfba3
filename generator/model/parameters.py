"""Gives a parameter its type and its kind."""

from ..parse.ctype import CType, Declaration, GeneratorError, Named, Pointer, is_const
from ..parse.entries import AttributeEntry, KindEntry, Options, checked, keys_of, read
from ..parse.rules import matches
from . import kinds, names
from .api import Attribute, Parameter, Symbol, Type
from .types import Types

_Shape = tuple[Type, type[kinds.Kind]]


def _is_sized(options: Options) -> bool:
    return bool(options.keys() & {"length", "ask", "sets"})


class Parameters:
    def __init__(self, types: Types, symbols: dict[str, Symbol]) -> None:
        self.types, self.symbols = types, symbols
        self.header, self.rules = types.header, types.rules
        self._own_kinds = self.rules.named("kinds", KindEntry)
        self._attributes: dict[str, list[Attribute]] = {}

    def named(self, text: str) -> Type:
        return self.types.named(text)

    def symbol(self, name: str) -> Symbol:
        if name not in self.symbols:
            raise GeneratorError(f"{name} is no function")
        return self.symbols[name]

    def attributes(self, enum: str) -> list[Attribute]:
        """The value type of every enumerator of `enum`. The last pattern that matches wins."""
        if enum not in self._attributes:
            self.rules.use("attributes", enum)
            with self.rules.at(f"[attributes.{enum}]"):
                self._attributes[enum] = self._read_attributes(enum, self.rules.tables["attributes"][enum])
        return self._attributes[enum]

    def _read_attributes(self, name: str, table: Options) -> list[Attribute]:
        enum, rows = self.header.enum_of(Named(name)), []
        if not enum:
            raise GeneratorError("it is no enum")
        unused = [key for key in table if not any(matches(key, item) for item in enum.enumerators)]
        if unused and self.rules.is_newest:
            raise GeneratorError(f"{unused} match no enumerator")
        for selector in enum.enumerators:
            given = next((value for key, value in reversed(table.items()) if matches(key, selector)), None)
            given = {"type": given} if isinstance(given, str) else given or []
            if not (entry := self.rules.entry(selector, AttributeEntry, given, self.types.dialect)):
                raise GeneratorError(f"{selector} has no type")
            if entry.type:
                rows.append(Attribute(selector, self.types.named(entry.type), entry.size))
        return rows

    # ---- The shape that the prototype and the options imply ----

    def _type(self, ctype: CType, options: Options) -> Type:
        return self.types.named(options["type"]) if "type" in options else self.types.of(ctype)

    def _value_shape(self, ctype: CType, options: Options) -> _Shape:
        shape = self._type(ctype, options)
        if self.header.callback_of(ctype) and not options.get("address"):
            return shape, kinds.Callback
        return shape, kinds.Struct if shape.form == "struct" else kinds.Value

    def _bytes_shape(self, target: CType, options: Options) -> _Shape | None:
        is_output = options.get("direction") == "out"
        if "callback" in options:
            return self.types.address(), kinds.CallbackData
        if "attributes" in options:
            return self.types.address(), kinds.AttributeOut if is_output else kinds.AttributeIn
        if _is_sized(options) and is_output:
            return self.types.characters(options.get("type", "bytes")), kinds.BytesOut
        if _is_sized(options) or options.get("address"):
            return self.types.address(), kinds.Buffer
        if self.header.builtin_of(target) == "char" and (is_const(target) or options.get("direction") == "in"):
            return self.types.text(), kinds.Text
        return None

    def _pointer_shape(self, target: CType, options: Options) -> _Shape | None:
        direction, container = options.get("direction"), options.get("container")
        if options.get("address") or self.header.builtin_of(target) in ("void", "char"):
            return self._bytes_shape(target, options)
        if "filled" in options and not _is_sized(options) and isinstance(target, Pointer):
            if "type" in options:
                return self.types.named(options["type"]), kinds.BorrowedOut
            return self.types.array(self.types.of(target.target), container), kinds.BorrowedOut
        is_text = options.get("type") in ("str", "bytes") and isinstance(target, Pointer)
        item = self.types.text(options["type"]) if is_text else self._type(target, options)
        if _is_sized(options):
            return self.types.array(item, container), kinds.ArrayOut if direction == "out" else kinds.Array
        if item.form == "struct":
            is_input = direction == "in" if direction else is_const(target)
            return item, kinds.Request if "gives" in options else kinds.Struct if is_input else kinds.StructOut
        if is_const(target) and not direction:
            return None
        if direction in (None, "out") and "default" not in options:
            options["direction"] = direction or ("in" if "kind" in options else "out")
            return item, kinds.Value
        return item, kinds.Cell

    def _shape(self, ctype: CType, options: Options) -> _Shape:
        resolved = self.header.resolve(ctype)
        if self.header.is_opaque(ctype) or self.header.callback_of(ctype) or not isinstance(resolved, Pointer):
            return self._value_shape(ctype, options)
        if self.header.builtin_of(resolved.target) == "void" and self.header.is_opaque(Named(options.get("type", ""))):
            return self._value_shape(ctype, options)
        if shape := self._pointer_shape(resolved.target, options):
            return shape
        if "kind" in options:
            return self.types.address(), kinds.Value
        raise GeneratorError("it is a pointer of unknown extent: give it a `length`, a `kind` or `address`")

    # ---- The parameter ----

    def _kind(self, implied: type[kinds.Kind], options: Options) -> kinds.Kind:
        key = options.get("kind", implied.key)
        options = {name: value for name, value in options.items() if name != "kind"}
        if self.types.raising and key in self.types.options.take_addresses:
            options.setdefault("takes_address", True)
        cls = kinds.KINDS.get(key, kinds.Own)
        taken = set(keys_of(cls))
        if cls is kinds.Own:
            self.rules.use("kinds", key)
            taken = {*keys_of(kinds.Kind), "related", *self._own_kinds[key].takes}
        if others := [name for name, value in options.items() if name not in taken and value is not False]:
            raise GeneratorError(f"a parameter of the kind {key or 'value'} takes no {others}")
        kind = read(cls, options)
        if isinstance(kind, kinds.Own):
            vars(kind).update(key=key, entry=self._own_kinds[key])
        return kind

    def of_shape(self, declaration: Declaration, name: str, shape: _Shape, options: Options) -> Parameter:
        kind = self._kind(shape[1], options)
        parameter = Parameter(kind.name or name, declaration.name, declaration.type, shape[0], kind)
        kind.describe(parameter, self)
        if isinstance(kind, kinds.Callback):
            parameter.detail = self.types.callback(declaration.type)
        return parameter

    def parameter(self, declaration: Declaration, options: Options) -> Parameter:
        options = checked(options, kinds.KEYS)
        name = self.types.snake_case(declaration.name) if self.types.raising else declaration.name
        name = names.unreserved(name, self.types.options.reserved_parameters)
        return self.of_shape(declaration, name, self._shape(declaration.type, options), options)
