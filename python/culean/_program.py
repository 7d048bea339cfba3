"""Program: compiled code as plain data, and the lifetime of its loaded copy."""

import threading
import weakref
from typing import Any, TypeVar, overload

from cuda.bindings import driver

from ._calls import call, ensure_context, utf8
from ._contents import Contents, of_symbols
from ._cubin import FATBIN
from ._launch import Kernel, program_kernel
from ._types import combined, parsed

_Array = TypeVar("_Array")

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
    """Device code, as `compile` and `load` return it. It is loaded at its first use.

    A copy, pickled or not, is loaded on its own: its variables start from their initial values.
    """

    __module__ = "culean"
    _library: driver.CUlibrary | None = None

    def __init__(self, cubin: bytes, log: str, contents: Contents | None, keep: bool) -> None:
        self.cubin = cubin
        self.log = log
        self._listed = contents and tuple(contents)  # None for a fatbin, until the driver has opened it
        self._keep = keep

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_library": None}

    def signature(self, name: str) -> str:
        """A kernel's parameter types, such as "f32, const *f32, *f32, u64"."""
        if (known := self._contents.kernels[self._contents.find(name, "kernel")]) is None:
            raise LookupError(f"the types of {name!r} are not known: give kernel() its signature")
        return known

    def kernel(self, name: str, signature: str | None = None) -> Kernel:
        """A kernel by its name, such as "saxpy" or "ops::scale<float>", or by its symbol.

        A signature is checked against its types, and may add names, `const`, `strided` and lengths.
        """
        if signature is None:
            signature = self.signature(name)
        elif not isinstance(signature, str):
            raise TypeError(f"kernel(): signature: expected a str, got {type(signature).__name__}")
        elif (known := self._contents.kernels[self._contents.find(name, "kernel")]) is not None:
            try:
                signature = combined(parsed(signature), parsed(known))
            except (TypeError, ValueError) as error:
                raise type(error)(f"kernel({name!r}): {error}") from None
        ensure_context()
        return program_kernel(self, name, signature)

    @overload
    def read(self, name: str, out: None = None, *, stream: object = None) -> bytearray: ...
    @overload
    def read(self, name: str, out: _Array, *, stream: object = None) -> _Array: ...
    def read(self, name: str, out: Any = None, *, stream: object = None) -> Any:
        """Copies a variable into an array of its size, on the host or the GPU, or into new bytes. Returns that."""
        return self._transfer(name, out, stream, reads=True)

    def write(self, name: str, array: object, *, stream: object = None) -> None:
        """Copies an array of its size, on the host or the GPU, into a __device__ or __constant__ variable."""
        self._transfer(name, array, stream, reads=False)

    def _transfer(self, name: str, array: object, stream: object, reads: bool) -> Any:
        from ._mangled import variable_symbol
        from ._variables import transfer

        # The driver lists no variables, so those of a fatbin go by the symbol that their name would have.
        symbol = variable_symbol(name) if self.cubin.startswith(FATBIN) else self._contents.find(name, "variable")
        ensure_context()
        try:
            return transfer(self._loaded(), symbol, array, stream, reads)
        except (TypeError, ValueError) as error:
            message = str(error).removeprefix("argument 1 (the array): ")
            raise type(error)(f"{'read' if reads else 'write'}({name!r}): {message}") from None

    @property
    def _contents(self) -> Contents:
        if self._listed is None:
            ensure_context()
            count = call(driver.cuLibraryGetKernelCount, self._loaded())
            kernels = call(driver.cuLibraryEnumerateKernels, count, self._loaded()) if count else []
            symbols = (call(driver.cuKernelGetName, kernel).decode(errors="surrogateescape") for kernel in kernels)
            self._listed = tuple(of_symbols(symbols))
        return Contents(*self._listed)  # type: ignore[arg-type]

    def _loaded(self) -> driver.CUlibrary:
        """A graph does not keep the code that it captured loaded, and crashes without it. Nothing tells us of one."""
        with _lock:
            if self._library is not None:
                return self._library
            if self._keep and not self.cubin.startswith(FATBIN) and not self._contents.variables:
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
        return int(call(driver.cuLibraryGetKernel, self._loaded(), utf8(self._contents.find(name, "kernel"))))
