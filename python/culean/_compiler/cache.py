"""The disk cache: files that only this user can have written, each whole or ignored, up to a fixed size in all."""

import contextlib
import hashlib
import marshal
import os
import sys
from typing import Any

from .. import __version__, _system
from .._switch import on_or_off

# Entries are spread over 16 folders, each of which is kept to its share, so that a write lists few files.
MOST_BYTES, MOST_ENTRIES, _SHARES = 1 << 30, 1 << 13, 16


def is_on() -> bool:
    return on_or_off(os.environ.get("CULEAN_CACHE", "").strip() or "on") is not False


def root() -> str | None:
    """The folder, which is made if need be. None if it cannot be, or is another user's."""
    setting = os.environ.get("CULEAN_CACHE", "").strip()
    try:
        if on_or_off(setting) is None:  # users may share the folder that it names
            folder = os.path.abspath(os.path.join(os.path.expanduser(setting), f"culean-{_system.user()}"))
        else:
            folder = os.path.join(_system.user_caches(), "culean")
        if not os.path.isabs(folder):
            return None
        if not os.path.isdir(folder):
            os.makedirs(folder, 0o700, exist_ok=True)
        return folder if _system.make_private(folder) else None
    except OSError:
        return None


def key_of(*facts: object) -> str:
    """`facts` are plain data."""
    return hashlib.sha256(ascii((__version__, sys.hexversion >> 16, *facts)).encode()).hexdigest()


def _path_of(key: str) -> str | None:
    folder = root() if is_on() else None
    return folder and os.path.join(folder, "programs", key[0], key)


def _seal(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def fetch(key: str) -> Any:
    """None for an entry that is missing or damaged."""
    if not (path := _path_of(key)):
        return None
    try:
        with open(path, "rb") as file:
            is_ours, seal, payload = _system.is_own(file.fileno()), file.read(32), file.read()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return marshal.loads(payload) if is_ours and seal == _seal(key, payload) else None


def _trim(folder: str) -> None:
    """Removes what was used longest ago, which in time includes what a killed writer has left."""
    files, total = [], 0
    for entry in os.scandir(folder):
        with contextlib.suppress(OSError):
            files.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    for count, (_, size, path) in enumerate(sorted(files, reverse=True), 1):
        total += size
        if total > MOST_BYTES // _SHARES or count > MOST_ENTRIES // _SHARES:
            with contextlib.suppress(OSError):
                os.unlink(path)


def store(key: str, value: object) -> None:
    """A disk that is full or read-only gets nothing."""
    payload = marshal.dumps(value)  # type: ignore[arg-type]
    if not (path := _path_of(key)) or len(payload) > MOST_BYTES // _SHARES // 2:
        return
    draft = f"{path}.{os.urandom(8).hex()}"
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(draft, "xb") as file:
            file.write(_seal(key, payload) + payload)
        os.replace(draft, path)
        _trim(os.path.dirname(path))
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(draft)
