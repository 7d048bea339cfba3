"""From CUDA C++ source to Kernels: NVRTC for the current device, and the loaded code's lifetime."""

import functools
import os
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from cuda.bindings import driver, nvrtc
from cuda.pathfinder import find_nvidia_header_directory

from ._errors import CompileError, CudaError
from ._launch import Kernel

_ARCHITECTURE_OPTIONS = ("-arch", "--gpu-architecture")
_kept: dict[bytes, driver.CUlibrary] = {}
_kept_lock = threading.Lock()


def _call(function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
    """The first output of a call in the status dialect, if it has any."""
    status, *outputs = function(*arguments)
    if status:
        raise CudaError(f"{function.__name__}(): {getattr(status, 'name', 'unknown status')} ({status:d})", int(status))
    return outputs[0] if outputs else None


def _ensure_context() -> None:
    """A thread with no context gets the first device's primary one, as it would from the CUDA runtime."""
    _call(driver.cuInit, 0)
    if not int(_call(driver.cuCtxGetCurrent)):
        context = _call(driver.cuDevicePrimaryCtxRetain, _call(driver.cuDeviceGet, 0))
        _call(driver.cuCtxSetCurrent, context)


def _current_architecture() -> str:
    _ensure_context()
    device, attributes = _call(driver.cuCtxGetDevice), driver.CUdevice_attribute
    major = _call(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
    minor = _call(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
    return f"sm_{major}{minor}"


@functools.cache
def _include_options() -> tuple[bytes, ...]:
    """Where cuda_fp16.h, cooperative_groups.h and the like are, if they are installed."""
    folders = (find_nvidia_header_directory(library) for library in ("cudart", "cccl"))
    return tuple(b"--include-path=" + os.fsencode(folder) for folder in folders if folder)


def _texts(parameter: str, given: Iterable[str]) -> list[str]:
    texts = None if isinstance(given, str) else list(given)
    if texts is None or not all(isinstance(text, str) for text in texts):
        raise TypeError(f"compile(): {parameter}: expected a list of str, got {given!r}")
    return texts


def _utf8(text: str) -> bytes:
    """NVIDIA's package, which serves these calls under CULEAN=off, takes no str."""
    return text.encode(errors="surrogateescape")


def _fetch(get_size: Callable[..., Any], get: Callable[..., Any], program: nvrtc.nvrtcProgram) -> bytes:
    buffer = bytearray(_call(get_size, program))
    if buffer:
        _call(get, program, buffer)
    return bytes(buffer)


def _load(cubin: bytes) -> driver.CUlibrary:
    _ensure_context()
    library: driver.CUlibrary = _call(driver.cuLibraryLoadData, cubin, [], [], 0, [], [], 0)
    return library


def _unload(library: driver.CUlibrary) -> None:
    """The driver waits for running kernels. A capture that is under way survives this only in relaxed mode."""
    mode = _call(driver.cuThreadExchangeStreamCaptureMode, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
    driver.cuLibraryUnload(library)
    driver.cuThreadExchangeStreamCaptureMode(mode)


def _load_for_good(cubin: bytes) -> driver.CUlibrary:
    """A graph does not keep the code that it captured loaded, and crashes without it. Nothing tells us of one."""
    with _kept_lock:
        if cubin not in _kept:
            _kept[cubin] = _load(cubin)
        return _kept[cubin]


class Program:
    """Compiled and loaded code, as `compile` returns it."""

    __module__ = "culean"

    def __init__(self, cubin: bytes, log: str, symbols: dict[str, bytes], keep: bool) -> None:
        self.cubin = cubin
        self.log = log
        self._symbols = symbols
        self._library = _load_for_good(cubin) if keep else _load(cubin)
        if not keep:
            weakref.finalize(self, _unload, self._library).atexit = False

    def kernel(self, name: str, signature: str) -> Kernel:
        """The kernel that is `extern "C"` under this name or was among `names`, in the current context."""
        if not isinstance(name, str):
            raise TypeError(f"kernel(): name: expected a str, got {type(name).__name__}")
        _ensure_context()
        try:
            handle = _call(driver.cuLibraryGetKernel, self._library, self._symbols.get(name) or _utf8(name))
        except CudaError as error:
            if error.status != driver.CUresult.CUDA_ERROR_NOT_FOUND:
                raise
            raise LookupError(
                f'the program has no kernel {name!r}: declare it extern "C", or compile with names=[{name!r}]'
            ) from None
        return Kernel(handle, signature, owner=self)


def compile(
    source: str, *, options: Iterable[str] = (), names: Iterable[str] = (), file: str = "kernel.cu", keep: bool = True
) -> Program:
    """Compiles CUDA C++ for the current device and loads it. Raises CompileError, which holds NVRTC's log.

    `options` go to NVRTC. `names` are the kernels that are not `extern "C"`, such as "scale<float>".
    `file` is what the log calls the source. The code stays loaded, once for equal programs, in case a graph has
    captured it; with `keep=False` it is unloaded when the Program and its Kernels are gone.
    """
    if not isinstance(source, str):
        raise TypeError(f"compile(): source: expected a str, got {type(source).__name__}")
    options, names = _texts("options", options), _texts("names", names)
    if not any(option.startswith(_ARCHITECTURE_OPTIONS) for option in options):
        options.append(f"--gpu-architecture={_current_architecture()}")
    arguments = [*map(os.fsencode, options), *_include_options()]
    program = _call(nvrtc.nvrtcCreateProgram, _utf8(source), os.fsencode(file), 0, [], [])
    try:
        for name in names:
            _call(nvrtc.nvrtcAddNameExpression, program, _utf8(name))
        (status,) = nvrtc.nvrtcCompileProgram(program, len(arguments), arguments)
        log = _fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, program).decode(errors="replace")
        log = log.rstrip("\0\n")
        if status:
            shown = os.fsencode(file).decode(errors="replace")
            raise CompileError(f"{shown} did not compile:\n{log or repr(status)}", int(status), log)
        # CUBIN, since a driver rejects PTX from an NVRTC that is newer than itself.
        cubin = _fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, program)
        if not cubin:
            raise ValueError("compile(): these options give no CUBIN: name a real architecture, such as sm_90")
        symbols = {name: _call(nvrtc.nvrtcGetLoweredName, program, _utf8(name)) for name in names}
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return Program(cubin, log, symbols, keep)
