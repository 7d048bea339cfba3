"""What a compilation has depended on besides its arguments: each file that it read, or would have read."""

import contextlib
import hashlib
import os
import re
import sys
import time
from collections.abc import Iterable, Sequence

from .. import _switch, _system

# A path, with None if nothing is there, a digest of a user's file, or the size and date of an installed one.
Witnesses = dict[str, bytes | tuple[int, int] | None]

_TESTED = re.compile(rb"(?:__has_include|HAS_INCLUDE)\w*\s*\(\s*[<\"]([^>\"\n]+)")
_WRAPPER = re.compile(rb"#\s*define\s+\w*HAS_INCLUDE.*")
# The result depends on the time, or on files that the compiler does not list.
_UNKNOWABLE = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__|#\s*embed\b|__has_embed|__has_include\w*\s*\(\s*[^<\"\s]")


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return facts.st_size, facts.st_mtime_ns


def _digest(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).digest()
    except OSError:
        return None


def hold(witnesses: Witnesses) -> bool:
    return all(
        not os.access(path, os.F_OK) if seen is None else (_digest if type(seen) is bytes else _stamp)(path) == seen
        for path, seen in witnesses.items()
    )


def surroundings() -> tuple[object, ...]:
    """The settings by which NVRTC and its headers are found. Loading it to ask would take longer than all the rest."""
    return _switch.settle(), sys.prefix, _sites(), _toolkits(), _system.loader_settings(), os.environ.get("CULEAN")


def _toolkits() -> list[str]:
    return [os.environ.get(name, "") for name in ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH")]


def _sites() -> list[str]:
    return [path for path in sys.path if isinstance(path, str) and os.path.isdir(os.path.join(path, "nvidia"))]


def _in_wheels(name: str, cuda12_wheel: str) -> list[str]:
    wheels = list(zip(("cu13", cuda12_wheel), _system.WHEEL_FOLDERS, strict=True))
    return [f"{site}/nvidia/{wheel}/{folder}/{name}" for site in _sites() for wheel, folder in wheels]


def is_the_nvrtc(path: str) -> bool:
    """Whether this process would compile with that file: the one that it has loaded, such as torch's, or a wheel's."""
    name = _system.name_of_library(path)
    if loaded := _system.loaded_file(name, "nvrtcVersion"):
        return loaded == path
    return path in (
        [os.path.realpath(wheel) for wheel in _in_wheels(name, "cuda_nvrtc") if os.path.exists(wheel)] or [path]
    )


class Collector:
    """Gathers the witnesses of one compilation. `found` is None once that cannot be done."""

    def __init__(self) -> None:
        self.start = time.time_ns()
        self.found: Witnesses | None = {}

    def give_up(self) -> None:
        self.found = None

    def _add(self, path: str, seen: bytes | tuple[int, int] | None) -> None:
        if self.found is not None:
            self.found.setdefault(path, seen)

    def installed(self, path: str) -> None:
        self._add(path, _stamp(path))

    def absent(self, folder: str, name: str) -> None:
        """Notes the first part of the path that is missing, if any is, since many paths share that."""
        drive, name = os.path.splitdrive(name)
        path = f"{drive}/" if name.startswith("/") else folder
        for part in ["", *name.split("/")]:
            if not os.access((path := os.path.join(path, part)) or ".", os.F_OK):
                return self._add(path, None)
        with contextlib.suppress(OSError):
            self._check_age(os.stat(path))
        return None

    def _check_age(self, facts: os.stat_result) -> None:
        """A file that has changed since the start may not be what the compiler saw."""
        changed = _system.changed_at(facts)
        is_in_seconds = changed % 10**9 == 0
        if changed + 2 * 10**9 * is_in_seconds > self.start:
            self.give_up()

    def library(self, path: str | None, cuda12_folder: str) -> None:
        """A toolkit library, and each place where another would be found in its stead."""
        if not path:
            return self.give_up()
        name, toolkits = _system.name_of_library(path), list(filter(None, _toolkits()))
        for place in (path, *_in_wheels(name, cuda12_folder), *_system.library_places(name, toolkits)):
            self.installed(place)
        return None

    def _read(self, path: str, is_installed: bool) -> bytes:
        try:
            with open(path, "rb") as file:
                content = file.read()
                self._check_age(os.fstat(file.fileno()))
        except OSError:
            self.give_up()
            return b""
        self._add(path, _stamp(path) if is_installed else hashlib.sha256(content).digest())
        return content

    def text(self, content: bytes, is_installed: bool = False) -> list[str]:
        """The headers that it tests for."""
        content = content if is_installed else re.sub(rb"\\\r?\n", b"", content)
        if not is_installed and _UNKNOWABLE.search(_WRAPPER.sub(b"", content)):
            self.give_up()
        has_test = b"has_include" in content or b"HAS_INCLUDE" in content
        return list(map(os.fsdecode, _TESTED.findall(content))) if has_test else []

    def headers(
        self, read: Sequence[str], tested: Iterable[str], own: Sequence[str], installed: Sequence[str], bundled: str
    ) -> None:
        """`own` and `installed` are the folders that were searched. Those under `bundled` are part of NVRTC."""
        names: set[str] = set()
        own, installed = (list(map(_system.with_slashes, folders)) for folders in (own, installed))
        bundled = _system.with_slashes(bundled)
        folders, tested = dict.fromkeys([*own, *installed]), set(tested)
        for path in read:
            is_installed = path.startswith(tuple(f"{folder}/" for folder in installed))
            if not (bundled and path.startswith(f"{bundled}/")):
                tested.update(self.text(self._read(path, is_installed), is_installed))
            if not is_installed:
                folders[os.path.dirname(path)] = None
        for prefix in (_system.with_slashes(os.path.join(folder, "")) for folder in folders):
            names.update(path.removeprefix(prefix) for path in read if path.startswith(prefix))
        # An absolute name is looked for nowhere else, and its file has been noted.
        names = {name for name in names if not os.path.isabs(name)}
        # An installed folder that comes after all that were used cannot hide any of them.
        used = [index for index, folder in enumerate(installed) if any(path.startswith(f"{folder}/") for path in read)]
        late = installed[max(used, default=0) :]
        for folder in folders:
            if bundled and folder.startswith(bundled):
                continue
            for name in tested | (set() if folder in late else names):
                self.absent(folder, name)
            for name in tested:
                if os.path.exists(path := os.path.join(folder, name)):
                    self.installed(path)
