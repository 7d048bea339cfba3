"""Calls in the status dialect for compile and Program, which either package may serve."""

from collections.abc import Callable
from typing import Any

from cuda.bindings import driver

from ._errors import CudaError


def call(function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
    """The call's first output, if it has any."""
    status, *outputs = function(*arguments)
    if status:
        raise CudaError(f"{function.__name__}(): {getattr(status, 'name', 'unknown status')} ({status:d})", int(status))
    return outputs[0] if outputs else None


def utf8(text: str) -> bytes:
    """NVIDIA's package, which serves these calls under CULEAN=off, takes no str."""
    return text.encode(errors="surrogateescape")


def ensure_context() -> None:
    """A thread with no context gets the first device's primary one, as it would from the CUDA runtime."""
    call(driver.cuInit, 0)
    if not int(call(driver.cuCtxGetCurrent)):
        context = call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, 0))
        call(driver.cuCtxSetCurrent, context)


def decoded(data: bytes) -> str:
    """A text file's contents. A compiler would stop reading at a NUL."""
    text = data.decode(errors="surrogateescape").removeprefix("\ufeff").rstrip("\0")
    if "\0" in text:
        raise ValueError("it is not text in UTF-8: it has a NUL, as binary files and UTF-16 do")
    return text
