"""The bases of the classes in cuda.bindings."""

import enum
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Generic, Self, SupportsIndex, final, overload

import numpy
from numpy.typing import ArrayLike, NDArray
from typing_extensions import TypeVar, disjoint_base

from ._typing import Address, Buffer, Integer, Number

class FastEnumMetaclass(enum.EnumMeta):
    """Metaclass of the enums: gives them len(), iteration, `in` and lookup by name."""

# At run time this derives from int alone. Checkers give literal types only to members of an enum.Enum, and those are
# what selects the type of an attribute's value and what makes a `match` exhaustive.
class FastEnum(enum.IntEnum, metaclass=FastEnumMetaclass):  # type: ignore[misc]
    """Base of the enums. A subclass lists its members as values or (value, doc) pairs."""

    def __new__(cls, value: int, doc: str = ...) -> Self: ...
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

@disjoint_base
class Handle:
    """Base of the handle classes."""

    def __init__(self, init_value: Number | Handle = 0, _ptr: Address = 0) -> None:
        """With `_ptr`, the handle is a view of the cell at that address."""
    def __int__(self) -> int: ...
    def __index__(self) -> int: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def getPtr(self) -> int:
        """The address of the cell that holds the value."""

@disjoint_base
class Struct:
    """Base of the struct and union classes."""

    @classmethod
    def from_buffer(cls, buffer: Buffer) -> Self:
        """A new struct that holds a copy of the buffer's bytes."""
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def __copy__(self) -> Self: ...

class StatusStruct(Struct):
    """Base of the structs of driver, runtime and nvrtc."""

    def getPtr(self) -> int:
        """The address of the struct."""

class RaisingStruct(Struct):
    """Base of the structs of the modules that raise exceptions."""

    __hash__: ClassVar[None]  # type: ignore[assignment]
    @classmethod
    def from_ptr(cls, ptr: Address, readonly: bool = False, owner: object = None) -> Self:
        """The struct at an address: a view that keeps `owner` alive, or a copy if there is no owner."""
    @classmethod
    def from_data(cls, data: NDArray[numpy.void]) -> Self:
        """A view of a one-dimensional NumPy array of this struct's dtype."""
    @property
    def ptr(self) -> int:
        """The address of the struct."""
    def __int__(self) -> int: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __setitem__(self, key: SupportsIndex | str, value: Any, /) -> None: ...

_One_co = TypeVar("_One_co", covariant=True, default=RaisingStruct)

class StructArray(RaisingStruct, Generic[_One_co]):
    """Base of the structs whose objects are arrays. With several items, a member is a NumPy column."""

    @classmethod
    def from_ptr(  # type: ignore[override]
        cls, ptr: Address, size: Integer = 1, readonly: bool = False, owner: object = None
    ) -> Self:
        """The structs at an address: a view that keeps `owner` alive, or a copy if there is no owner."""
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[_One_co]: ...
    @overload
    def __getitem__(self, key: SupportsIndex, /) -> _One_co: ...
    @overload
    def __getitem__(self, key: slice, /) -> Self: ...
    @overload
    def __getitem__(self, key: str, /) -> NDArray[Any]: ...
    def __setitem__(self, key: SupportsIndex | slice | str, value: RaisingStruct | ArrayLike, /) -> None: ...

@disjoint_base
class StatusError(Exception):
    """Base of the exceptions that stand for a library's status code."""

    status: int
    def __init__(self, status: SupportsIndex) -> None: ...

class ListTooShortError(RuntimeError, ValueError):
    """A count is larger than a list that it covers."""

class FunctionNotFoundError(RuntimeError):
    """The installed library is older than the function."""

@final
class Numbers:
    """Handles or numbers in a row. It has what a memoryview has, and what Cython's memory views have."""

    __hash__: ClassVar[None]  # type: ignore[assignment]
    @property
    def size(self) -> int: ...
    @property
    def T(self) -> Self: ...
    @property
    def base(self) -> Self: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[int]: ...
    @overload
    def __getitem__(self, key: SupportsIndex, /) -> int: ...
    @overload
    def __getitem__(self, key: slice, /) -> Self: ...
    def __setitem__(self, key: SupportsIndex, value: int, /) -> None: ...
    def __getattr__(self, name: str, /) -> Any:
        """What a memoryview of the items has, such as `shape` and `tolist`."""
    def copy(self) -> Self: ...
    def copy_fortran(self) -> Self: ...
    def is_c_contig(self) -> bool: ...
    def is_f_contig(self) -> bool: ...
    def index(self, value: object, /) -> int: ...
    def count(self, value: object, /) -> int: ...

def fill(namespace: dict[str, Any], /) -> None: ...

compiler: str
handle_getters: dict[type, Callable[[Any], int]]

def get_cuda_native_handle(obj: object) -> int:
    """The pointer that a handle such as a CUstream or a cudaEvent_t holds, as an int."""
