"""The headers that NVRTC reads, which only its time trace tells.

NVRTC crashes if it cannot write that trace. So it is asked for only where there is room.
"""

import contextlib
import os
import tempfile
from collections.abc import Callable
from typing import TypeVar

from cuda.bindings import nvrtc

from .. import _system
from .._calls import call
from .._errors import CompileError

_Result = TypeVar("_Result")
_FIRST_TO_LIST = (13, 0)
_BUILT_IN = "__nv_nvrtc_builtin_header.h"


class Listing(contextlib.ExitStack):
    """Where it is not wanted or not possible, compilations go without it."""

    def __init__(self, is_wanted: bool) -> None:
        super().__init__()
        self._file, self._options = "", list[str]()
        if is_wanted and nvrtc.nvrtcVersion()[1:] >= _FIRST_TO_LIST:
            with contextlib.suppress(OSError):
                stem = os.path.join(self.enter_context(tempfile.TemporaryDirectory(prefix="culean-")), "trace")
                _system.make_roomy_file(f"{stem}.json", self)
                os.close(os.open(f"{stem}.json", os.O_WRONLY))
                self._file, self._options = f"{stem}.json", [_system.plain(f"--fdevice-time-trace={stem}")]

    def during(self, compile_with: Callable[[list[str]], _Result]) -> _Result:
        if not self._file:
            return compile_with([])
        os.close(os.open(self._file, os.O_WRONLY | os.O_TRUNC))  # NVRTC would add to it
        try:
            return compile_with(self._options)
        except CompileError:
            self._end_trace()
            raise

    def _end_trace(self) -> None:
        """A failure leaves it open, and this thread's next compilation would write it to the working folder."""
        program = call(nvrtc.nvrtcCreateProgram, b"", b"empty.cu", 0, [], [])
        nvrtc.nvrtcCompileProgram(program, 1, list(map(_system.encoded, self._options)))
        nvrtc.nvrtcDestroyProgram(program)

    def headers(self) -> list[str] | None:
        """Those of the last compilation, if they are known."""
        import json

        try:
            with open(self._file, encoding="utf-8", errors="surrogateescape") as file:
                events = json.load(file)["traceEvents"]
            read = [event["args"]["detail"] for event in events if event.get("name") == "Processing Header File"]
        except (OSError, ValueError, LookupError):
            return None
        if _BUILT_IN not in read:
            return None
        return list(dict.fromkeys(_system.with_slashes(path) for path in read if path != _BUILT_IN))
