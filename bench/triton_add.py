"""The Triton twin of the kernel in programs.py. Triton reads its source, and would take annotations for its types."""

import triton  # type: ignore[import-not-found, unused-ignore]
import triton.language as tl  # type: ignore[import-not-found, unused-ignore]


@triton.jit  # type: ignore[untyped-decorator, unused-ignore]
def add(x, y):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
    places = tl.arange(0, 256)
    tl.store(y + places, tl.load(x + places) + tl.load(y + places))
