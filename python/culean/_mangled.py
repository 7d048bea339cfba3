"""Reads the name and the parameter types in a C++ symbol, by the Itanium ABI's rules, as far as kernels need them."""

import re
import sys
from typing import NamedTuple

from ._types import CLASSES, LONG_BITS, Parameter, Shape, by_value, pointer_to, text_of

# Each builtin type's code, with its spelling and its name in a signature.
_BUILTINS = {
    "v": ("void", "struct"), "b": ("bool", "bool"), "c": ("char", "char"), "a": ("signed char", "i8"),
    "h": ("unsigned char", "u8"), "s": ("short", "i16"), "t": ("unsigned short", "u16"), "i": ("int", "i32"),
    "j": ("unsigned int", "u32"), "l": ("long", f"i{LONG_BITS}"), "m": ("unsigned long", f"u{LONG_BITS}"),
    "x": ("long long", "i64"),
    "y": ("unsigned long long", "u64"), "n": ("__int128", "i128"), "o": ("unsigned __int128", "u128"),
    "f": ("float", "f32"), "d": ("double", "f64"), "e": ("long double", "struct"),
    "w": ("wchar_t", "u16" if sys.platform == "win32" else "i32"),
    "Ds": ("char16_t", "u16"), "Di": ("char32_t", "u32"), "Du": ("char8_t", "u8"), "Dn": ("std::nullptr_t", "struct"),
}  # fmt: skip
_COMPLEX = re.compile(r"(?:cuda::std|std|thrust)::(?:\w+::)*complex<(float|double)>")
_MOST_CHARACTERS = 1 << 16  # of a spelling, which back references can make grow exponentially


class _Unreadable(Exception):
    """The symbol is damaged, or has an expression or another form that is not known here."""


class _Type(NamedTuple):
    spelling: str
    shape: Shape = Shape()
    is_const: bool = False
    target: "_Type | None" = None  # of a pointer or a reference
    pack: "tuple[_Type, ...] | None" = None


class Symbol(NamedTuple):
    name: str
    signature: str | None = None


def _named(spelling: str) -> _Type:
    if len(spelling) > _MOST_CHARACTERS:
        raise _Unreadable
    if found := _COMPLEX.fullmatch(spelling):
        return _Type(spelling, Shape("c64" if found[1] == "float" else "c128"))
    return _Type(spelling, CLASSES.get(spelling, Shape()))


def _qualified(inner: _Type, qualifiers: str) -> _Type:
    words = "".join(word for letter, word in (("K", " const"), ("V", " volatile")) if letter in qualifiers)
    return inner._replace(spelling=inner.spelling + words, is_const=inner.is_const or "K" in qualifiers)


def _pointer(inner: _Type, letter: str) -> _Type:
    return _Type(inner.spelling + {"P": "*", "R": "&", "O": "&&"}[letter], Shape(alignment=8), target=inner)


def _array(inner: _Type, count: str) -> _Type:
    return inner._replace(spelling=f"{inner.spelling}[{count}]")


def _flat(types: list[_Type]) -> list[_Type]:
    return [item for each in types for item in ([each] if each.pack is None else each.pack)]


class _Reader:
    def __init__(self, symbol: str) -> None:
        self.symbol, self.position = symbol, 0
        self.seen: list[_Type] = []  # what `S_`, `S0_` and so on refer back to
        self.arguments: list[_Type] = []  # the function's own template arguments, for `T_`
        self.last_arguments: list[_Type] = []

    def take(self, pattern: str) -> str:
        """Moves past the pattern if it comes next, and returns what it matched."""
        found = re.compile(pattern).match(self.symbol, self.position)
        self.position = found.end() if found else self.position
        return found[0] if found else ""

    def noted(self, item: _Type) -> _Type:
        self.seen.append(item)
        return item

    def reference(self, text: str, among: list[_Type], base: int) -> _Type:
        if (index := int(text[1:-1], base) + 1 if text[1:-1] else 0) >= len(among):
            raise _Unreadable
        return among[index]

    def word(self) -> str:
        size = int(self.take(r"L?[1-9][0-9]{0,5}").lstrip("L") or 0)
        if not size or self.position + size > len(self.symbol):
            raise _Unreadable
        self.position += size
        return self.symbol[self.position - size : self.position]

    def until_end(self, is_argument: bool) -> list[_Type]:
        items = []
        while not self.take("E"):
            items.append(self.argument() if is_argument else self.type())
        return items

    def argument(self) -> _Type:
        if self.take("J"):
            return _Type("", pack=tuple(_flat(self.until_end(True))))
        if not self.take("L"):
            return self.type()
        kind = self.type()
        if not (value := self.take("n?[0-9]+E")[:-1].replace("n", "-")):
            raise _Unreadable
        return _Type(("false" if value == "0" else "true") if kind.spelling == "bool" else value)

    def part(self, before: _Type | None) -> tuple[_Type, bool]:
        """One more part of a name, and whether that makes it a name not seen before."""
        if before and self.take("I"):
            self.last_arguments = self.until_end(True)
            return _named(f"{before.spelling}<{', '.join(item.spelling for item in _flat(self.last_arguments))}>"), True
        if not before and (text := self.take("S[0-9A-Z]{0,6}_")):
            return self.reference(text, self.seen, 36), False
        if not before and (text := self.take("T[0-9]{0,6}_")):
            return self.reference(text, self.arguments, 10), True
        prefix = (
            "std::" if not before and self.take("St") else f"{before.spelling}::" if before and before.spelling else ""
        )
        word = self.word()
        # An unnamed namespace, and the one that nvcc puts a file's static names in, are no part of what users write.
        return _named(prefix[:-2] if word.startswith(("_GLOBAL__N", "_INTERNAL_")) else prefix + word), True

    def name(self) -> tuple[_Type, bool]:
        """Notes each of its beginnings, but not the whole. Also returns whether the whole is new."""
        is_nested = self.take("N")
        whole, is_new = self.part(None)
        while not self.take("E") if is_nested else self.symbol.startswith("I", self.position):
            self.seen += [whole] * is_new
            whole, is_new = self.part(whole)
        return whole, is_new

    def type(self) -> _Type:
        if code := self.take("|".join(_BUILTINS)):
            return _Type(_BUILTINS[code][0], Shape(_BUILTINS[code][1], alignment=16 if code in "no" else 1))
        for pattern, make in ("r?V?K|r?V|r", _qualified), ("[PRO]", _pointer), ("A[0-9]*_", _array):
            if text := self.take(pattern):
                inner, text = self.type(), text.strip("A_")
                each = None if inner.pack is None else tuple(make(item, text) for item in inner.pack)
                return self.noted(make(inner, text) if each is None else _Type("", pack=each))
        if self.take("Dp"):
            return self.noted(self.type())
        if self.take("F"):
            result, *parameters = [*self.until_end(False), _Type("")]
            return self.noted(_named(f"{result.spelling}({', '.join(item.spelling for item in parameters[:-1])})"))
        whole, is_new = self.name()
        return self.noted(whole) if is_new else whole

    def parameters(self, is_template: bool) -> list[Parameter]:
        self.arguments, types = self.last_arguments, []
        while self.position < len(self.symbol):
            types.append(self.type())
        if len(types) <= is_template:  # a template's first type is that of its result
            raise _Unreadable
        return [
            pointer_to(item.target.shape, item.target.is_const) if item.target else by_value(item.shape)
            for item in _flat(types[is_template:])
            if item.spelling != "void"
        ]


def read_symbol(symbol: str) -> Symbol:
    """What cannot be read is left out: the signature, or also the name, which is then the symbol itself."""
    reader, name = _Reader(symbol), symbol
    try:
        if not reader.take("_Z"):
            return Symbol(symbol)
        name = reader.name()[0].spelling
        return Symbol(name, text_of(reader.parameters(name.endswith(">"))))
    except (_Unreadable, RecursionError):
        return Symbol(name)


def variable_symbol(name: str) -> str:
    parts = name.removeprefix("::").split("::")
    return f"_ZN{''.join(f'{len(part)}{part}' for part in parts)}E" if len(parts) > 1 else parts[0]
