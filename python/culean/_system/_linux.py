"""Linux's side of culean._system."""

import contextlib
import ctypes
import os
import stat

# Below `nvidia/<wheel>`: for CUDA 13's wheel, and for one of CUDA 12's.
WHEEL_FOLDERS = "lib", "lib"
# From NVRTC's folder: to the folder with its include/, and to the library behind a launch from the device.
TOOLKIT_ROOTS = "..", "../../cuda_runtime"
DEVICE_RUNTIMES = "libcudadevrt.a", "../../cuda_runtime/lib/libcudadevrt.a"


def user_caches() -> str:
    caches = os.environ.get("XDG_CACHE_HOME", "")
    return caches if os.path.isabs(caches) else os.path.expanduser("~/.cache")


def user() -> str:
    return str(os.geteuid())


def make_private(folder: str) -> bool:
    """False for another user's."""
    facts = os.stat(folder)
    if {facts.st_uid, os.lstat(folder).st_uid} != {os.geteuid()}:
        return False
    if stat.S_IMODE(facts.st_mode) & 0o077:
        os.chmod(folder, 0o700)
    return True


def is_own(descriptor: int) -> bool:
    return os.fstat(descriptor).st_uid == os.geteuid()


def changed_at(facts: os.stat_result) -> int:
    return facts.st_ctime_ns


def with_slashes(path: str) -> str:
    return path


def plain(text: str) -> str:
    """A path, or an option that ends in one, in a spelling that NVIDIA's compilers can open."""
    return text


def encoded(text: str) -> bytes:
    """Such a path as they take it."""
    return os.fsencode(text)


def source_name(path: str) -> str:
    """What NVRTC is to call the source at this path."""
    return path


def library_name(stem: str, major: int) -> str:
    return f"lib{stem}.so.{major}"


def name_of_library(path: str) -> str:
    stem, ending, version = os.path.basename(path).partition(".so.")
    return stem + ending + version.partition(".")[0]


def loader_settings() -> list[str]:
    return [os.environ.get(name, "") for name in ("LD_LIBRARY_PATH", "LD_PRELOAD")]


def library_places(name: str, toolkits: list[str]) -> list[str]:
    """The files, apart from wheels', that decide which library of this name is loaded."""
    folders = [*loader_settings()[0].split(":"), *(f"{home}/{lib}" for home in toolkits for lib in ("lib", "lib64"))]
    return ["/etc/ld.so.cache", *(os.path.join(folder, name) for folder in folders if folder)]


def allow_neighbours(library: str) -> None:
    """Lets a library load those beside it, which here its run path does."""


class _Place(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), *((name, ctypes.c_void_p) for name in ("base", "symbol", "address")))


def loaded_file(name: str, function: str) -> str | None:
    """Where the library is that this process has loaded already."""
    try:
        address = ctypes.CDLL(name, os.RTLD_NOLOAD)[function]
    except (OSError, AttributeError):
        return None
    ctypes.CDLL(None).dladdr(address, ctypes.byref(place := _Place()))
    return os.path.realpath(os.fsdecode(place.file))


def make_roomy_file(path: str, cleanup: contextlib.ExitStack) -> None:
    """Makes one that writing cannot fill, or raises OSError. It is a link to memory."""
    import resource

    if resource.getrlimit(resource.RLIMIT_FSIZE)[0] in range(1 << 30):
        raise OSError("files are limited in size")
    # Not os.memfd_create, which a Python that was built for an old glibc lacks, as conda's does.
    if (memory := ctypes.CDLL(None).memfd_create(b"culean", 1)) < 0:  # MFD_CLOEXEC
        raise OSError("no file in memory could be made")
    cleanup.callback(os.close, memory)
    os.symlink(f"/proc/self/fd/{memory}", path)
