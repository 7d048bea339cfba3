from typing import Protocol, SupportsIndex, SupportsInt, TypeAlias, final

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
        stream: SupportsInt | _HasStream | None = None,
        shared: SupportsIndex = 0,
        cluster: _Sizes | None = None,
        cooperative: bool = False,
        programmatic: bool = False,
    ) -> None: ...
    @property
    def name(self) -> str: ...
    @property
    def signature(self) -> str: ...
    @property
    def device(self) -> int: ...
    @property
    def function(self) -> int: ...
