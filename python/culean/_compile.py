"""From CUDA C++ source to a Program, through NVRTC."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from cuda.bindings import driver, nvrtc

from . import _headers
from ._calls import call, ensure_context, utf8
from ._errors import CompileError
from ._program import Program

_ARCHITECTURE_OPTIONS = ("-arch", "--gpu-architecture")


def _current_architecture() -> str:
    ensure_context()
    device, attributes = call(driver.cuCtxGetDevice), driver.CUdevice_attribute
    major = call(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
    minor = call(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
    return f"sm_{major}{minor}"


def _texts(parameter: str, given: Iterable[str]) -> list[str]:
    texts = None if isinstance(given, str) else list(given)
    if texts is None or not all(isinstance(text, str) for text in texts):
        raise TypeError(f"compile(): {parameter}: expected a list of str, got {given!r}")
    return texts


def _fetch(get_size: Callable[..., Any], get: Callable[..., Any], program: nvrtc.nvrtcProgram) -> bytes:
    buffer = bytearray(call(get_size, program))
    if buffer:
        call(get, program, buffer)
    return bytes(buffer)


def compile(
    source: str, *, options: Iterable[str] = (), names: Iterable[str] = (), file: str = "kernel.cu", keep: bool = True
) -> Program:
    """Compiles CUDA C++ for the current device. Raises CompileError, which holds NVRTC's log.

    `options` go to NVRTC. `names` are the kernels that are not `extern "C"`, such as "scale<float>".
    `file` is what the log calls the source. Once loaded, the code stays, in case a graph has captured it;
    with `keep=False` it is unloaded when the Program and its Kernels are gone.
    """
    if not isinstance(source, str):
        raise TypeError(f"compile(): source: expected a str, got {type(source).__name__}")
    options, names = _texts("options", options), _texts("names", names)
    if not any(option.startswith(_ARCHITECTURE_OPTIONS) for option in options):
        options.append(f"--gpu-architecture={_current_architecture()}")
    # Looking for headers, or unpacking them, takes longer than compiling a small kernel.
    includes = any("include" in text for text in (source, *options))
    headers = _headers.find() if includes else _headers.Headers((), "")
    arguments = list(map(os.fsencode, [*options, *headers.options]))
    program = call(nvrtc.nvrtcCreateProgram, utf8(source), os.fsencode(file), 0, [], [])
    try:
        for name in names:
            call(nvrtc.nvrtcAddNameExpression, program, utf8(name))
        (status,) = nvrtc.nvrtcCompileProgram(program, len(arguments), arguments)
        log = _fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, program).decode(errors="replace")
        log = log.rstrip("\0\n")
        if status:
            shown = os.fsencode(file).decode(errors="replace")
            advice = f"\n{headers.advice}" if headers.advice and "open source file" in log else ""
            raise CompileError(f"{shown} did not compile:\n{log or repr(status)}{advice}", int(status), log)
        # CUBIN, since a driver rejects PTX from an NVRTC that is newer than itself.
        cubin = _fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, program)
        if not cubin:
            raise ValueError("compile(): these options give no CUBIN: name a real architecture, such as sm_90")
        symbols = {name: call(nvrtc.nvrtcGetLoweredName, program, utf8(name)) for name in names}
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return Program(cubin, log, symbols, keep)
