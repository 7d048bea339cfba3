"""A kernel's parameters: what C++'s types are called in a signature, and a written signature beside the true one."""

import functools
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ._launch import parse_signature


class Parameter(NamedTuple):
    name: str
    is_const: bool
    is_strided: bool
    is_pointer: bool
    type: str
    length: str
    alignment: int

    def __str__(self) -> str:
        words = f"{self.name}: " * bool(self.name) + "const " * self.is_const + "strided " * self.is_strided
        aligned = f" aligned {self.alignment}" * (self.alignment > _size_of(self.type) and self.is_pointer)
        return f"{words}{'*' * self.is_pointer}{self.type}{f'[{self.length}]' * bool(self.length)}{aligned}"


class Shape(NamedTuple):
    """A C++ type that is no pointer: `lanes` numbers of one type. Any other is a `struct`."""

    type: str = "struct"
    lanes: int = 1
    alignment: int = 1


# Device code has the host's `long`, which on Windows is an `int`.
LONG_BITS = 8 * struct.calcsize("l")
_ONLY_POINTED_AT = ("f8e4m3", "f8e5m2", "f8e8m0", "f4e2m1")
_NEVER_POINTED_AT = ("struct", "tensormap", "i128", "u128", "char")


@functools.cache
def _size_of(name: str) -> int:
    return Parameter(*parse_signature(f"*{name}")[0]).alignment if name not in _NEVER_POINTED_AT else 1


def _classes() -> dict[str, Shape]:
    scalars = {"char": "i8", "short": "i16", "int": "i32", "long": f"i{LONG_BITS}", "longlong": "i64"}
    scalars |= {f"u{name}": f"u{number[1:]}" for name, number in scalars.items()} | {"float": "f32", "double": "f64"}
    found = {"CUtensorMap_st": Shape("tensormap", 1, 64), "dim3": Shape("u32", 3, 4)}
    for name, number in scalars.items():
        size = int(number[1:]) // 8
        found |= {f"{name}{n}": Shape(number, n, size if n == 3 else min(size * n, 16)) for n in (1, 2, 3, 4)}
        found |= {f"{name}4_{bytes_}a": Shape(number, 4, bytes_) for bytes_ in (16, 32) if size == 8 or "long" in name}
    for name, number in ("__half", "f16"), ("__nv_bfloat16", "bf16"):
        found |= {name: Shape(number, 1, 2), f"{name}2": Shape(number, 2, 4)}
    for form in "e4m3", "e5m2", "e8m0":
        found |= {f"__nv_fp8{f'x{n}' * (n > 1)}_{form}": Shape(f"f8{form}", n, n) for n in (1, 2, 4)}
    return found | {f"__nv_fp4x{n}_e2m1": Shape("f4e2m1", n, n // 2) for n in (2, 4)}


# CUDA's own structs, by their names in the global namespace.
CLASSES = _classes()


def by_value(shape: Shape) -> Parameter:
    name = "struct" if shape.lanes > 1 or shape.type in _ONLY_POINTED_AT else shape.type
    return Parameter("", False, False, False, "i8" if name == "char" else name, "", 1)


def pointer_to(shape: Shape, is_const: bool) -> Parameter:
    """A plain `char *` is how C says bytes."""
    name = "void" if shape.type in _NEVER_POINTED_AT else shape.type
    return Parameter("", is_const, False, True, name, "", max(shape.alignment, _size_of(name)))


def text_of(parameters: Iterable[Parameter]) -> str:
    return ", ".join(map(str, parameters))


def parsed(signature: str) -> list[Parameter]:
    return [Parameter(*parts) for parts in parse_signature(signature)]


def _agrees(written: Parameter, true: Parameter) -> bool:
    """`struct` and `*void` say nothing about their bytes, and an address may travel as an integer."""
    if any(item.type == "struct" for item in (written, true)):
        return True
    if written.is_pointer != true.is_pointer:
        return (true if written.is_pointer else written).type in ("i64", "u64")
    is_pair = (true.type, written.type) in (("f32", "c64"), ("f64", "c128")) and true.alignment >= written.alignment
    return written.type == true.type or is_pair or "void" in (written.type, true.type)


def combined(written: Sequence[Parameter], true: Sequence[Parameter]) -> str:
    """The written signature, with the `const` and the alignment of the true one. Raises TypeError if they disagree."""
    if len(written) != len(true):
        raise TypeError(f"it has {len(true)} parameters ({text_of(true)}), but the signature has {len(written)}")
    result = []
    for number, (given, real) in enumerate(zip(written, true, strict=True), 1):
        if not _agrees(given, real):
            advice = ": to pass an array of another type, write *void" * (given.is_pointer and real.is_pointer)
            raise TypeError(f"parameter {number} is {str(real)!r}, but the signature has {str(given)!r}{advice}")
        facts = {"is_const": given.is_const or real.is_const, "alignment": max(given.alignment, real.alignment)}
        result.append(given._replace(**facts) if given.is_pointer else given)  # type: ignore[arg-type]
    return text_of(result)
