"""Finds CUDA's headers in the version of the NVRTC that is loaded. Those of another may not compile, or not agree."""

import atexit
import contextlib
import functools
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from cuda import pathfinder
from cuda.bindings import nvrtc

from .. import _system
from . import cache

_FIRST_TO_BUNDLE_HEADERS = (13, 3)
_Version = tuple[int, int]


class Headers(NamedTuple):
    options: tuple[str, ...] = ()
    advice: str = ""  # how to install those that are missing
    bundled: str = ""  # the folder of those that NVRTC has unpacked
    deciding: tuple[str, ...] = ()  # the files by which these were chosen, present or not


def _unpacking_folder(version: _Version) -> Path:
    """In the user's cache. Where that cannot be written, each process gets a temporary one."""
    if root := cache.root():
        folder = Path(root, "headers-{}.{}".format(*version))
        with contextlib.suppress(OSError):
            folder.mkdir(exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    temporary = tempfile.mkdtemp(prefix="culean-headers-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary)


def _places(version: _Version) -> list[Path]:
    """Where the runtime's main header may be, of any version: the one beside NVRTC first."""
    library = pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path
    toolkits = [os.environ.get("CUDA_PATH"), os.environ.get("CUDA_HOME"), "/usr/local/cuda-{}.{}".format(*version)]
    folders = [
        *(library and Path(library).resolve().parent / place / "include" for place in _system.TOOLKIT_ROOTS),
        pathfinder.find_nvidia_header_directory("cudart"),
        *(toolkit and Path(toolkit, "include") for toolkit in [*toolkits, "/usr/local/cuda"]),
    ]
    return [Path(os.path.normpath(folder), "cuda_runtime_api.h") for folder in filter(None, folders)]


def _version_of(root: Path) -> _Version | None:
    found = re.search(rb"#\s*define\s+CUDART_VERSION\s+(\d+)", (root / "cuda_runtime_api.h").read_bytes())
    return divmod(int(found[1]) // 10, 100) if found else None


def _parts(root: Path) -> list[Path]:
    """CUDA 13 keeps libcu++ and CUB in a folder below, and the wheels of CUDA 12 each have a folder of their own."""
    others = [root / "cccl", *(root.parent.parent / wheel / "include" for wheel in ("cuda_nvcc", "cuda_cccl"))]
    return [root, *filter(os.path.isdir, others)]


def _is_whole(root: Path, version: _Version) -> bool:
    """CUDA 13's wheels share a folder, and installing torch may change the runtime's there and leave the other two."""
    site = root.parent.parent.parent
    wheels = [path.name for name in ("crt", "cccl") for path in site.glob(f"nvidia_cuda_{name}-*.dist-info")]
    is_mixed = root.parent.name != "cuda_runtime" and any("-{}.{}.".format(*version) not in name for name in wheels)
    return not is_mixed and all(any((part / name).exists() for part in _parts(root)) for name in ("crt/mma.h", "cub"))


@functools.cache
def find() -> Headers:
    _, major, minor = nvrtc.nvrtcVersion()
    version, options = (major, minor), []
    places, unpacked = _places(version), None
    installed = list(dict.fromkeys(place.parent.resolve() for place in places if os.access(place, os.R_OK)))
    roots = sorted(
        (root for root in installed if _version_of(root) == version), key=lambda root: not _is_whole(root, version)
    )
    is_whole = bool(roots) and _is_whole(roots[0], version)
    folders = [part for root in roots for part in _parts(root)]
    if version >= _FIRST_TO_BUNDLE_HEADERS:
        unpacked, is_whole = _unpacking_folder(version), True
        options.append(f"--use-bundled-headers={unpacked}")
        folders[:0] = [unpacked, unpacked / "cccl"]
    if is_whole:  # the rest can then add only the headers of other libraries, such as cuRAND's
        folders += installed
    options += [f"--include-path={folder}" for folder in dict.fromkeys(folders)]
    wanted = f"cuda-toolkit[cudart,{'nvcc' if major == 12 else 'crt'},cccl]=={major}.{minor}.*"
    advice = f"NVRTC {major}.{minor} needs its own headers: pip install '{wanted}'"
    return Headers(
        tuple(map(_system.plain, options)),
        "" if is_whole else advice,
        _system.plain(str(unpacked or "")),
        tuple(map(str, places)),
    )
