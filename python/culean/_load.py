"""From a prebuilt CUBIN, PTX or fatbin to a Program."""

import os
import re
from pathlib import Path

from ._calls import decoded
from ._contents import Contents, contents_of, of_symbols
from ._cubin import ELF, FATBIN, check_whole
from ._program import Program


def _read_ptx(data: bytes) -> tuple[bytes, Contents]:
    text = decoded(data)
    code = re.sub(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', " ", text, flags=re.DOTALL)
    if not re.match(r"\s*\.version\s", code):
        raise ValueError("it is no CUBIN, PTX or fatbin. For CUDA C++, use compile")
    if code.count("{") != code.count("}") or not code.rstrip().endswith(("}", ";")):
        raise ValueError("it is PTX that is cut short")
    variables = re.findall(r"(?m)^\s*(?:\.\w+\s+)?\.(?:global|const)\s[^;=\[]*?([\w$]+)\s*[;=\[]", code)
    # The driver takes only ASCII, and other characters can be only in comments and file names.
    return text.encode("ascii", "replace") + b"\0", of_symbols(re.findall(r"\.entry\s+([\w$]+)", code), variables)


def checked(data: bytes) -> tuple[bytes, Contents | None]:
    """The code as the driver takes it, and its contents. Only the driver can list those of a fatbin."""
    if data.startswith(FATBIN):
        check_whole(data)
        return data, None
    return (data, contents_of(data)) if data.startswith(ELF) else _read_ptx(data)


def load(code: bytes | bytearray | memoryview | str | os.PathLike[str], *, keep: bool = True) -> Program:
    """A Program from a CUBIN, PTX or fatbin, or from the path of one. Raises ValueError for anything else.

    A C++ kernel's types come from its symbol, and one that is `extern "C"` needs a signature.
    `keep` is as in `compile`.
    """
    is_ptx = isinstance(code, str) and "\n" in code
    path = None if is_ptx or not isinstance(code, str | os.PathLike) else Path(code)
    if not isinstance(code, bytes | bytearray | memoryview | str | os.PathLike):
        raise TypeError(f"load(): expected bytes or a path, got {type(code).__name__}")
    data = path.read_bytes() if path else code.encode() if isinstance(code, str) else bytes(code)  # type: ignore[arg-type]
    try:
        data, contents = checked(data)
    except ValueError as error:
        raise ValueError(f"load(): {repr(str(path)) if path else 'the code'}: {error}") from None
    return Program(data, "", contents, keep)
