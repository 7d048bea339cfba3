"""Values that a careless caller might pass anywhere. Each is made anew for each use, since a call may change it."""

import array
import copy
import ctypes
import pathlib

import numpy as np
from hypothesis import strategies as st


class PlantedError(Exception):
    pass


class Index:
    """An integer that runs `action` whenever it is read."""

    def __init__(self, number, action=lambda: None):
        self.number, self.action = number, action

    def __index__(self):
        self.action()
        return self.number

    def __repr__(self):
        return f"Index({self.number!r})"


def _fail(*_):
    raise PlantedError


class Hostile:
    """Has every protocol, and raises in each."""

    __index__ = __float__ = __bool__ = __len__ = __getitem__ = __fspath__ = getPtr = _fail


class Boastful:
    """A sequence that has fewer items than it says."""

    def __len__(self):
        return 1000

    def __getitem__(self, index):
        return (1, 2)[index]


def _frozen(values):
    values.flags.writeable = False
    return values


def _released():
    with memoryview(bytearray(64)) as view:
        return view


EDGES = [0, 1, -1, 5, 10**30, -(10**30)]
EDGES += [sign * 2**bits + step for bits in (7, 8, 15, 16, 31, 32, 60, 63, 64) for sign in (1, -1) for step in (-1, 0)]
_PLAIN = [
    *(None, True, ..., int, 1.5, -0.0, 1e300, float("nan"), float("inf"), 1j),
    *("", "text", "é\udc80", "\ud800", "a\0b", "x" * 5000, pathlib.Path("a path")),
    *(b"", b"x", b"a\0b", b"\xef\xbb\xbf", bytearray(), bytearray(1), bytearray(b"x" * 7), bytearray(4096)),
    *((), [], {}, {1: 2}, {1}, range(5), [None] * 4, [[1]] * 4, [-1] * 4, [2**64] * 4, ["a"] * 4, ((1,), (int,))),
    *(np.int8(-3), np.uint64(2**64 - 1), np.float32(2), np.array(3), np.zeros(0), np.zeros((4, 4), "u8")),
    *(np.arange(4, dtype=code) - 1 for code in ("i1", "u2", "i4", ">i4", "u4", "i8", "u8", "f4")),
    *(array.array("Q", range(4)), ctypes.c_int(3), Index(3), Index(2**64), Index("3"), Index(3, _fail)),
    *(Hostile(), [Hostile()] * 4, Boastful(), object()),
]


def _maker(value):
    return lambda: bytes(bytearray(value)) if isinstance(value, bytes) else copy.deepcopy(value)


CATALOGUE = [
    *map(_maker, EDGES + _PLAIN),
    lambda: memoryview(bytes(4096)),
    lambda: memoryview(bytearray(4096))[::2],
    lambda: np.arange(4096, dtype="u8")[::-2],
    lambda: _frozen(np.zeros(4096, "u4")),
    lambda: (ctypes.c_uint64 * 4)(1, 2, 3, 4),
    lambda: iter([1, 2, 3, 4]),
    lambda: _fail,
    _released,
]

# A count between these two is served, which takes long.
_integers = st.integers().filter(lambda number: not 70_000 < number <= 2**26)
_leaves = _integers | st.floats() | st.text() | st.binary() | st.binary().map(bytearray) | st.none()
MAKERS = (_leaves | st.lists(_leaves, max_size=6) | st.lists(_integers, max_size=6).map(tuple)).map(_maker)


def number_of(value):
    """The int that a value stands for, or None."""
    if isinstance(value, Index):
        return value.number if isinstance(value.number, int) else None
    try:
        return int(value) if hasattr(value, "__int__") else None
    except (TypeError, ValueError, OverflowError):
        return None


def view_of(value):
    """The bytes that a value stands for, or None."""
    try:
        return None if isinstance(value, np.integer) and value.nbytes == 8 else memoryview(value)
    except (TypeError, ValueError):
        return None
