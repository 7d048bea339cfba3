"""What arguments may be. The generated stubs are written in these terms; the module does not exist at run time."""

import os
from collections.abc import Collection, Iterator
from typing import Any, Generic, Protocol, SupportsFloat, SupportsIndex, SupportsInt, TypeAlias, TypeVar

import typing_extensions

from ._engine import Handle

_Name = TypeVar("_Name")
_Item = TypeVar("_Item")
_Item_co = TypeVar("_Item_co", covariant=True)

class Family(Generic[_Name]):
    """A base of the classes that stand in for each other, such as a driver handle and its runtime twin."""

class IntegerHandle(Handle):
    """A handle that is an integer in C, and so goes wherever an integer does."""

class SizedInteger(IntegerHandle):
    """An integer of a fixed width, which also stands for a handle of any class."""

# A handle has __int__ and __index__ too. Asking for arithmetic is what keeps a stream from passing for a size.
class _Arithmetic(SupportsInt, Protocol):
    def __neg__(self) -> object: ...

class _ExactArithmetic(SupportsIndex, Protocol):
    def __neg__(self) -> object: ...

# NumPy's stubs give arrays no __buffer__ before Python 3.12.
class _HostArray(Protocol):
    @property
    def __array_interface__(self) -> object: ...

class _Indexable(Protocol[_Item_co]):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> _Item_co: ...

# A str is a sequence of str, but its __contains__ takes nothing else.
class _NotOneString(Protocol[_Item_co]):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[_Item_co]: ...
    def __contains__(self, value: object, /) -> bool: ...

Number: TypeAlias = int | _Arithmetic
Integer: TypeAlias = Number | IntegerHandle
Real: TypeAlias = float | SupportsFloat | SupportsIndex
HandleValue: TypeAlias = Number | SizedInteger | None
IntHandle: TypeAlias = int | _ExactArithmetic
Address: TypeAlias = int | SupportsInt | SupportsIndex | None
Buffer: TypeAlias = typing_extensions.Buffer | _HostArray
Pointer: TypeAlias = Buffer | Address
Text: TypeAlias = str | Buffer | os.PathLike[str] | os.PathLike[bytes]
Items: TypeAlias = Collection[_Item] | _Indexable[_Item]
Texts: TypeAlias = _NotOneString[Text]
Bytes: TypeAlias = Buffer | Collection[int]
KernelArguments: TypeAlias = tuple[Items[object], Items[type | None]] | list[Items[object]] | Pointer

# What was given as a callback's data. A struct's two members are assigned apart, so nothing ties their types.
UserData: TypeAlias = Any
# The value of a kind that neither the generator nor api/stubs describes. The tests list every use.
Unknown: TypeAlias = Any
