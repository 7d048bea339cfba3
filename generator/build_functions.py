"""Gives each parameter of a function its kind."""

from collections.abc import Sequence

from . import names
from .build_types import Types, pointer_flags
from .ctype import CType, Declaration, Named, Pointer, is_const
from .docstrings import function_docstring
from .model import Attribute, Function, Parameter, Symbol, Type
from .rules import DIRECTIONS, Options, matches
from .spread import spread

_Shape = tuple[Type, str, str]  # type, kind, direction


class Functions:
    def __init__(self, types: Types, symbols: dict[str, Symbol]) -> None:
        self.types, self.symbols = types, symbols
        self.header, self.rules = types.header, types.rules
        self._attributes: dict[str, list[Attribute]] = {}

    def attributes(self, name: str) -> list[Attribute]:
        """The value type of every enumerator of `name`. The last pattern that matches wins."""
        if name not in self._attributes:
            table, enum = self.rules.attributes(name), self.header.enum_of(Named(name))
            assert enum
            if unused := [key for key in table if not any(matches(key, item) for item in enum.enumerators)]:
                raise self.rules.error(f"[attributes.{name}] {unused} match no enumerator")
            self._attributes[name] = []
            for selector in enum.enumerators:
                entry = next((value for key, value in reversed(table.items()) if matches(key, selector)), None)
                if entry is None:
                    raise self.rules.error(f"[attributes.{name}] gives no type for {selector}")
                entry = entry if isinstance(entry, dict) else {"type": entry}
                if text := entry.get(self.types.dialect, entry["type"]):
                    self._attributes[name].append(Attribute(selector, self.types.named(text), entry.get("size", "")))
        return self._attributes[name]

    def _value_shape(self, ctype: CType, options: Options) -> _Shape:
        shape = self.types.named(options["type"]) if "type" in options else self.types.of(ctype)
        if self.header.callback_of(ctype) and not options.get("address"):
            return shape, "callback", "in"
        return shape, "struct" if shape.form == "struct" else "", "in"

    def _bytes_shape(self, target: CType, options: Options) -> _Shape | None:
        is_sized = options.get("length") or options.get("ask") or options.get("sets")
        if options.get("callback"):
            return self.types.address(), "callback_data", "in"
        if options.get("attributes"):
            return self.types.address(), "attribute_out" if options.get("direction") == "out" else "attribute", "in"
        if is_sized and options.get("direction") == "out":
            return self.types.characters(options.get("type", "bytes")), "bytes_out", "out"
        if is_sized or options.get("address"):
            return self.types.address(), "buffer", "in"
        if self.header.builtin_of(target) == "char" and (is_const(target) or options.get("direction") == "in"):
            return self.types.text(), "text", "in"
        return None

    def _pointer_shape(self, target: CType, options: Options) -> _Shape | None:
        direction, container = options.get("direction"), options.get("container", "")
        if options.get("address") or self.header.builtin_of(target) in ("void", "char"):
            return self._bytes_shape(target, options)
        if options.get("filled") and not (options.get("length") or options.get("ask")):
            assert isinstance(target, Pointer)
            if "type" in options:
                return self.types.named(options["type"]), "borrowed_out", "out"
            return self.types.array(self.types.of(target.target), container), "borrowed_out", "out"
        if options.get("type") in ("str", "bytes") and isinstance(target, Pointer):
            item = self.types.text(options["type"])
        else:
            item = self.types.named(options["type"]) if "type" in options else self.types.of(target)
        if options.get("length") or options.get("ask") or options.get("sets"):
            return self.types.array(item, container), "array_out" if direction == "out" else "array", "in"
        if item.form == "struct":
            direction = direction or ("in" if is_const(target) else "out")
            return item, "struct" if direction == "in" else "struct_out", direction
        if is_const(target) and not direction:
            return None
        return item, "" if direction in (None, "out") and "default" not in options else "cell", "out"

    def _shape(self, declaration: Declaration, options: Options, where: str) -> _Shape:
        ctype = declaration.type
        resolved = self.header.resolve(ctype)
        if self.header.is_opaque(ctype) or self.header.callback_of(ctype) or not isinstance(resolved, Pointer):
            return self._value_shape(ctype, options)
        if self.header.builtin_of(resolved.target) == "void" and self.header.is_opaque(Named(options.get("type", ""))):
            return self._value_shape(ctype, options)
        if shape := self._pointer_shape(resolved.target, options):
            return (shape[0], shape[1], "in") if options.get("kind") else shape
        if options.get("kind"):
            return self.types.address(), "", "in"
        raise self.rules.error(f"{where} is a pointer of unknown extent: give it a `length`, a `kind` or `address`")

    def _implied_flags(self, parameter: Parameter, options: Options) -> set[str]:
        resolved, flags = self.header.resolve(parameter.ctype), set()
        if not isinstance(resolved, Pointer):
            flags |= {"required"} if parameter.kind == "struct" else set()
        elif parameter.kind == "buffer" and (parameter.length or parameter.ask) and not is_const(resolved.target):
            flags.add("written")
        if self.types.raising and parameter.kind in self.types.options.get("take_addresses", ()):
            flags.add("takes_address")
        is_text = parameter.kind in ("text", "image") and not parameter.length
        if (is_text or getattr(parameter.type.item, "form", "") == "text") and not options.get("path"):
            flags.add("skips_mark")
        if isinstance(parameter.default, int):
            flags.add("has_default")
        return {flag for flag in flags if options.get(flag, True)}

    def _parameter(self, declaration: Declaration, options: Options, where: str) -> Parameter:
        shape, kind, direction = self._shape(declaration, options, where)
        name = self.types.snake_case(declaration.name) if self.types.raising else declaration.name
        name = options.get("name") or names.unreserved(name, self.types.options.get("reserved_parameters", ()))
        parameter = Parameter(name, declaration.name, declaration.type, shape, options.get("kind") or kind)
        parameter.is_argument, parameter.is_result = DIRECTIONS[options.get("direction") or direction]
        parameter.default, parameter.annotation = options.get("default"), options.get("annotation", "")
        parameter.length, parameter.filled = options.get("length") or "", options.get("filled") or ""
        parameter.on_host, parameter.on_failure = options.get("on_host", ""), options.get("on_failure", "")
        parameter.other = options.get("sets") or options.get("callback") or options.get("other", "")
        parameter.second = options.get("second", "")
        if ask := options.get("ask"):
            parameter.ask = self.symbols[ask]
        if parameter.kind == "callback":
            parameter.detail = self.types.callback(declaration.type)
        elif table := options.get("attributes"):
            parameter.detail = self.attributes(table)
        else:
            parameter.detail = options.get("detail")
        parameter.flags = pointer_flags(options) | self._implied_flags(parameter, options)
        if "written" in parameter.flags and not parameter.kind:
            raise self.rules.error(f"{where}: only a pointer that the caller supplies can be `written`")
        return parameter

    def _link(self, parameters: list[Parameter], key: str) -> None:
        """Completes what one parameter says about another."""
        by_name = {parameter.c_name: parameter for parameter in parameters}
        for parameter in parameters:
            for name in filter(None, (parameter.other, parameter.second)):
                if name not in by_name:
                    raise self.rules.error(f"{key}.{parameter.c_name} refers to {name}, which is no parameter")
            if parameter.kind == "callback_data":
                by_name[parameter.other].other = parameter.c_name
            elif "sets_count" in parameter.flags:
                by_name[parameter.other].is_argument = False
        for parameter in parameters:
            if parameter.kind == "callback" and not parameter.other and getattr(parameter.detail, "data", -1) >= 0:
                raise self.rules.error(f"{key}.{parameter.c_name}: say which parameter has `callback =` it")

    def _returns(self, symbol: Symbol, options: Options) -> str:
        result = symbol.signature.result
        if self.header.builtin_of(result) == "void":
            return "nothing"
        is_status = self.header.resolve(result) == self.header.resolve(Named(self.rules.library["status"]))
        return str(options.get("returns") or ("status" if is_status else "output"))

    def function(self, symbol: Symbol, keys: Sequence[str]) -> Function | None:
        """`keys` are the names that api/ may know it by, its own last."""
        options, key = self.types.about("functions", *keys), keys[-1]
        if options.get("exclude"):
            return None

        def about(name: str) -> Options:
            return self.types.about("parameters", *(f"{item}.{name}" for item in keys))

        parameters = [
            self._parameter(item, about(item.name), f"{key}.{item.name}") for item in symbol.signature.parameters
        ]
        parameters += [added for item in parameters for added in spread(self.types, item, about)]
        self._link(parameters, key)
        returns = self._returns(symbol, options)
        if returns == "output":
            result = Declaration("return", Pointer(symbol.signature.result))
            parameters.append(self._parameter(result, about("return") | {"direction": "out"}, f"{key}.return"))
        order = {name: index for index, name in enumerate(options.get("order", ()))}
        ordered = sorted(parameters, key=lambda item: order.get(item.c_name, len(order)))
        arguments = [item for item in ordered if item.is_argument]
        results = [item for item in ordered if item.is_result]
        name = key
        if self.types.raising:
            c_name = symbol.name if len(keys) == 1 and self.types.options.get("keep_versions") else key
            name = self.types.snake_case(names.without_prefix(c_name, self.types.options.get("prefixes", ())))
        flags = {
            "raises": self.types.raising,
            "keeps_gil": self.rules.lists("keep_gil", keys),
            "prepares": any(item.kind for item in parameters),
            "finishes": any("written" in item.flags for item in parameters),
            "bare": options.get("bare"),
            "gives_scalars": all(item.kind in ("", "cell") for item in results),
        }
        function = Function(
            name=options.get("name") or names.unreserved(name),
            key=key,
            symbol=symbol,
            parameters=parameters,
            arguments=arguments,
            results=results,
            flags={flag for flag, is_set in flags.items() if is_set},
            doc=options.get("doc", symbol.doc),
            returns=returns,
            annotation=options.get("annotation", ""),
        )
        function.call = options.get("call") or function.call
        function.run, function.subject = options.get("run") or "", options.get("subject", "")
        if function.subject and function.subject not in [item.c_name for item in parameters]:
            raise self.rules.error(f"{key}: its `subject` {function.subject} is no parameter")
        if function.run and not function.subject and not self.rules.lists("without_subject", [function.run]):
            raise self.rules.error(f"{key}: {function.run} needs a `subject`")
        function.after = options.get("after", "")
        function.doc = function_docstring(function)
        return function
