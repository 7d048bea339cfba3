"""Windows's side of culean._system. _linux.py says what each name is for."""

import contextlib
import ctypes
import os
import re
import sys

assert sys.platform == "win32"

WHEEL_FOLDERS = "bin/x86_64", "bin"
TOOLKIT_ROOTS = "..", "../..", "../../cuda_runtime"
DEVICE_RUNTIMES = tuple(f"{root}/lib/x64/cudadevrt.lib" for root in TOOLKIT_ROOTS)

_kernel = ctypes.WinDLL("kernel32")
_kernel.GetModuleHandleW.restype = ctypes.c_void_p


def user_caches() -> str:
    return os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/AppData/Local")


def user() -> str:
    return os.getlogin()


def make_private(folder: str) -> bool:
    """Python has made it so, given the mode 0o700. Its owner may be a group, as it is for an administrator."""
    security = ctypes.WinDLL("advapi32")
    owner, description, is_member = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int()
    if security.GetNamedSecurityInfoW(folder, 1, 1, ctypes.byref(owner), None, None, None, ctypes.byref(description)):
        return False
    security.CheckTokenMembership(None, owner, ctypes.byref(is_member))
    # TokenUser, of the handle that stands for this process's token. The answer starts with a pointer to the user.
    answer = (ctypes.c_void_p * 32)()
    security.GetTokenInformation(ctypes.c_void_p(-4), 1, answer, ctypes.sizeof(answer), ctypes.byref(ctypes.c_ulong()))
    is_ours = is_member or (answer[0] and security.EqualSid(owner, ctypes.c_void_p(answer[0])))
    _kernel.LocalFree(description)
    return bool(is_ours)


def is_own(descriptor: int) -> bool:
    """A file has its folder's rights."""
    return True


def changed_at(facts: os.stat_result) -> int:
    return max(facts.st_mtime_ns, facts.st_ctime_ns)


def with_slashes(path: str) -> str:
    return path.replace("\\", "/")


def _shortened(path: str) -> str:
    short, (folder, name) = ctypes.create_unicode_buffer(32768), os.path.split(path)
    if path.isascii() or _kernel.GetShortPathNameW(path, short, len(short)):
        return short.value or path
    return os.path.join(_shortened(folder), name) if name else path


def plain(text: str) -> str:
    """NVIDIA's compilers open files in the system's code page, which lacks most scripts. Short names are ASCII."""
    option = re.match(r"\s*(?:-I\s*|--?[\w-]+[= ])?", text)
    assert option
    return option[0] + _shortened(text[option.end() :])


def encoded(text: str) -> bytes:
    return text.encode("mbcs", "replace")


def source_name(path: str) -> str:
    """NVRTC takes no other characters there. Of a source that it is given as text, only the folder has to be true."""
    folder, name = os.path.split(short := _shortened(path))
    return short if name.isascii() else os.path.join(folder, re.sub(r"[^ -~]", "_", name))


def library_name(stem: str, major: int) -> str:
    return f"{stem}{'64' * (stem == 'nvrtc')}_{major}0_0.dll"


def name_of_library(path: str) -> str:
    return os.path.basename(path)


def loader_settings() -> list[str]:
    """Without the folders of wheels, which loading a library adds."""
    return [item for item in os.environ.get("PATH", "").split(";") if "/nvidia/" not in with_slashes(item)]


def library_places(name: str, toolkits: list[str]) -> list[str]:
    within = "bin", "bin/x64", "Library/bin", "Library/bin/x64"
    folders = [*loader_settings(), *(f"{home}/{folder}" for home in toolkits for folder in within)]
    return [os.path.join(folder, name) for folder in folders if folder]


def allow_neighbours(library: str) -> None:
    """NVRTC loads its builtins by name, and which of these two that goes by depends on the process."""
    os.add_dll_directory(folder := os.path.dirname(os.path.abspath(library)))
    os.environ["PATH"] = f"{os.environ.get('PATH', '')};{folder}"


def loaded_file(name: str, function: str) -> str | None:
    module, path = _kernel.GetModuleHandleW(name), ctypes.create_unicode_buffer(32768)
    is_found = module and _kernel.GetModuleFileNameW(ctypes.c_void_p(module), path, len(path))
    return os.path.realpath(path.value) if is_found else None


def make_roomy_file(path: str, cleanup: contextlib.ExitStack) -> None:
    import shutil

    if shutil.disk_usage(os.path.dirname(path)).free < 1 << 30:
        raise OSError("the disk is nearly full")
    with open(path, "x"):
        pass
