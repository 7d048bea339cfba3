"""Program: compiled code as plain data, and the lifetime of its loaded copy."""

import threading
import weakref
from typing import Any

from cuda.bindings import driver

from ._calls import call, ensure_context, utf8
from ._cubin import has_state
from ._errors import CudaError
from ._launch import Kernel, program_kernel

# Reentrant, since a finalizer that launches a kernel may run while it is held.
_lock = threading.RLock()
_shared: dict[bytes, driver.CUlibrary] = {}


def _load(cubin: bytes) -> driver.CUlibrary:
    """A library belongs to no context: the driver copies it into each one that uses it."""
    call(driver.cuInit, 0)
    library: driver.CUlibrary = call(driver.cuLibraryLoadData, cubin, [], [], 0, [], [], 0)
    return library


def _unload(library: driver.CUlibrary) -> None:
    """The driver waits for running kernels. A capture that is under way survives this only in relaxed mode."""
    relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    status, mode = driver.cuThreadExchangeStreamCaptureMode(relaxed)
    if not status:  # it fails in a forked child, where nothing is loaded
        driver.cuLibraryUnload(library)
        driver.cuThreadExchangeStreamCaptureMode(mode)


class Program:
    """Compiled code, as `compile` returns it. It is loaded at its first use.

    A copy, pickled or not, is loaded on its own: its variables start from their initial values.
    """

    __module__ = "culean"
    _library: driver.CUlibrary | None = None

    def __init__(self, cubin: bytes, log: str, symbols: dict[str, bytes], keep: bool) -> None:
        self.cubin = cubin
        self.log = log
        self._symbols = symbols
        self._keep = keep

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_library": None}

    def kernel(self, name: str, signature: str) -> Kernel:
        """The kernel that is `extern "C"` under this name or was among `names`."""
        for parameter, text in (("name", name), ("signature", signature)):
            if not isinstance(text, str):
                raise TypeError(f"kernel(): {parameter}: expected a str, got {type(text).__name__}")
        ensure_context()
        return program_kernel(self, name, signature)

    def _loaded(self) -> driver.CUlibrary:
        """A graph does not keep the code that it captured loaded, and crashes without it. Nothing tells us of one."""
        with _lock:
            if self._library is not None:
                return self._library
            if self._keep and not has_state(self.cubin):
                if self.cubin not in _shared:
                    _shared[self.cubin] = _load(self.cubin)
                library = _shared[self.cubin]
            else:
                library = _load(self.cubin)
            if not self._keep:
                weakref.finalize(self, _unload, library).atexit = False
            self._library = library
            return library

    def _handle(self, name: str) -> int:
        """The CUkernel, which a Kernel asks for once."""
        library = self._loaded()
        try:
            return int(call(driver.cuLibraryGetKernel, library, self._symbols.get(name) or utf8(name)))
        except CudaError as error:
            if error.status != driver.CUresult.CUDA_ERROR_NOT_FOUND:
                raise
            raise LookupError(
                f'the program has no kernel {name!r}: declare it extern "C", or compile with names=[{name!r}]'
            ) from None
