from typing import Protocol, SupportsIndex, SupportsInt, TypeAlias, final

from ._program import Program

class _TorchStream(Protocol):
    @property
    def stream_id(self) -> int: ...

class _HasStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...

_Sizes: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | list[int]

@final
class Kernel:
    """A CUDA function whose launches are checked against a signature such as 'f32, const *f32, *f32, u64'."""

    def __new__(cls, function: SupportsInt, signature: str, *, owner: object = None) -> Kernel: ...
    def __call__(
        self,
        grid: _Sizes,
        block: _Sizes,
        /,
        *arguments: object,
        stream: SupportsInt | _HasStream | _TorchStream | None = None,
        shared: SupportsIndex = 0,
        cluster: _Sizes | None = None,
        cooperative: bool = False,
        programmatic: bool = False,
    ) -> None: ...
    def __copy__(self) -> Kernel: ...
    def __deepcopy__(self, memo: dict[int, object], /) -> Kernel: ...
    @property
    def name(self) -> str: ...
    @property
    def signature(self) -> str: ...
    @property
    def device(self) -> int: ...
    @property
    def function(self) -> int: ...

def program_kernel(program: Program, name: str, signature: str, sizes: tuple[int, ...] = ..., /) -> Kernel: ...
