"""Links relocatable code, LTO IR and prebuilt inputs into one CUBIN, through nvJitLink."""

import contextlib
import os
from collections.abc import Sequence

from cuda import pathfinder
from cuda.bindings import nvjitlink

from .. import _system
from .._errors import CompileError
from .witnesses import Collector


def _device_runtime(nvrtc_file: str | None, witnesses: Collector) -> list[str]:
    """The library behind a launch from the device. The one that came with NVRTC is of its version."""
    folder = os.path.dirname(nvrtc_file or "")
    places = [os.path.join(folder, way) for way in _system.DEVICE_RUNTIMES if folder]
    with contextlib.suppress(AttributeError, RuntimeError):  # an older pathfinder has no such function
        places.append(pathfinder.find_static_lib("cudadevrt"))
    for place in places:
        witnesses.installed(place)
    return list(filter(os.path.exists, places))[:1]


def _log_of(linker: int) -> str:
    buffer = bytearray(nvjitlink.get_error_log_size(linker) + 1)
    nvjitlink.get_error_log(linker, buffer)
    return buffer.decode(errors="replace").strip("\0\n")


def link(
    inputs: Sequence[tuple[str, bytes]], options: Sequence[str], nvrtc_file: str | None, witnesses: Collector
) -> bytes:
    """`inputs` are names with their contents."""
    try:
        linker = nvjitlink.create(len(options), list(options))
    except nvjitlink.nvJitLinkError as error:
        raise CompileError(f"the linker refuses {' '.join(options)}: {error}", error.status) from None
    name = _system.library_name("nvJitLink", nvjitlink.version()[0])
    witnesses.library(_system.loaded_file(name, "nvJitLinkVersion"), "nvjitlink")
    try:
        for name, code in inputs:
            nvjitlink.add_data(linker, nvjitlink.InputType.ANY, code, len(code), ascii(name)[1:-1])
        for path in _device_runtime(nvrtc_file, witnesses):
            nvjitlink.add_file(linker, nvjitlink.InputType.LIBRARY, _system.plain(path))
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        return bytes(cubin)
    except nvjitlink.nvJitLinkError as error:
        log = _log_of(linker)
        raise CompileError(f"the program did not link:\n{log or error}", error.status, log) from None
    finally:
        nvjitlink.destroy(linker)
