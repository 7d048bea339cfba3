"""Helpers for handles, PTX versions, NVVM's options and environment variables.

Each function imports what it needs when it is called, so that importing this module costs next to nothing.
"""

import _thread
import os

from culean._engine import get_cuda_native_handle
from culean._engine import handle_getters as _handle_getters
from culean._switch import on_or_off as _on_or_off

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any
del TYPE_CHECKING

__all__ = [
    "check_nvvm_compiler_options",
    "envvar_bool",
    "get_cuda_native_handle",
    "get_minimal_required_cuda_ver_from_ptx_ver",
    "get_ptx_ver",
    "warn_if_cuda_major_version_mismatch",
]

# For each major version of PTX, the CUDA release that brought each of its minor versions.
_FIRST_RELEASES = {
    1: (1000, 1010, 2000, 2010, 2020),
    2: (3000, 3010, 3020, 4000),
    3: (4010, 5000, 5050),
    4: (6000, 6050, 7000, 7050),
    5: (8000,),
    6: (9000, 9010, 9020, 10000, 10010, 10020),
    7: (11000, 11010, 11020, 11030, 11040, 11050, 11060, 11070, 11080),
    8: (12000, 12010, 12020, 12030, 12040, 12050, 12070, 12080, 12090),
    9: (13000, 13010, 13020, 13030, 13040, 13050),
}
_RELEASE_OF_PTX = {
    f"{major}.{minor}": release for major, releases in _FIRST_RELEASES.items() for minor, release in enumerate(releases)
}
_COMMENT_OR_VERSION = r"(?s)//[^\r\n]*|/\*.*?(?:\*/|\Z)|\.version\s+([0-9]+\.[0-9]+)"

_EMPTY_FUNCTION = """
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64\
-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
define void @nothing() { ret void }
!nvvmir.version = !{!0}
!0 = !{i32 %d, i32 %d, i32 %d, i32 %d}
"""

_QUIET = "CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING"
_first_check = _thread.allocate_lock()  # taken by the first caller, for good


def _add_cuda_native_handle_getter(t: type, getter: "Callable[[Any], int]") -> None:
    """Has get_cuda_native_handle call `getter` for objects of exactly the class `t`."""
    _handle_getters[t] = getter


def envvar_bool(name: str, default: bool = False) -> bool:
    """An environment variable as a bool: `default` if unset or blank, False for zero, false, no or off, else True."""
    text = os.environ.get(name, "").strip()
    return _on_or_off(text) is not False if text else default


def get_ptx_ver(ptx: str | bytes | bytearray) -> str:
    """The number in the `.version` directive of PTX source, such as "8.8". Raises ValueError if it has none."""
    import re

    if isinstance(ptx, bytes | bytearray):
        ptx = ptx.decode(errors="replace")
    for found in re.finditer(_COMMENT_OR_VERSION, ptx):
        if found[1]:
            return found[1]
    raise ValueError("No .version directive found outside comments: this is not PTX, or not in ASCII or UTF-8")


def get_minimal_required_cuda_ver_from_ptx_ver(ptx_version: str) -> int:
    """The first CUDA release that loads this version of PTX, as 1000 * major + 10 * minor: 12090 for "8.8"."""
    try:
        return _RELEASE_OF_PTX[ptx_version]
    except KeyError:
        known = f"a str from {min(_RELEASE_OF_PTX)!r} to {max(_RELEASE_OF_PTX)!r}"
        raise ValueError(f"Unknown or unsupported PTX ISA version: {ptx_version!r}; expected {known}") from None


def check_nvvm_compiler_options(options: "Sequence[str | bytes]") -> bool:
    """Whether the installed libNVVM compiles an empty function with these options, such as ["-arch=compute_90"]."""
    from cuda.bindings import nvvm

    if isinstance(options, str | bytes) or not all(isinstance(option, str | bytes) for option in options):
        raise TypeError("check_nvvm_compiler_options() argument 'options': expected a sequence of str or bytes")
    source = (_EMPTY_FUNCTION % nvvm.ir_version()).encode()
    program = nvvm.create_program()
    try:
        nvvm.add_module_to_program(program, source, len(source), "options")
        nvvm.compile_program(program, len(options), options)
    except nvvm.nvvmError as error:
        if error.status == nvvm.Result.ERROR_OUT_OF_MEMORY:
            raise
        return False
    finally:
        nvvm.destroy_program(program)
    return True


def warn_if_cuda_major_version_mismatch() -> None:
    """Warns if the driver's major version is older than this package's. Only the first call in a process checks.

    CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING=1 turns the check off.
    """
    if not _first_check.acquire(blocking=False) or envvar_bool(_QUIET):
        return
    import warnings

    from cuda.bindings import driver

    status, version = driver.cuDriverGetVersion()
    if status:
        raise RuntimeError(f"Failed to query CUDA driver version: {status!r}")
    ours, theirs = driver.CUDA_VERSION // 1000, version // 1000
    if ours > theirs:
        warnings.warn(
            f"cuda.bindings was built for CUDA major version {ours}, and this driver only supports up to "
            f"CUDA {theirs}, so the functions added since will fail. Update the driver, or set {_QUIET}=1.",
            stacklevel=2,
        )
