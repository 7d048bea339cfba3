"""One source through NVRTC: its code, its log, the names that were asked for, and the headers that it read."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from cuda.bindings import nvrtc

from .. import _system
from .._calls import call, utf8
from .._errors import CompileError
from . import headers as installed
from . import listing, probe
from .witnesses import Collector

LINKS_LATE = ("-dlto", "--dlink-time-opt")
# With these, NVRTC reads or writes files of its own choosing, or its log is about this very run.
_NOT_REPEATABLE = re.compile(r"--?(pch|use-pch|create-pch|fdevice-time-trace|time|use-bundled-headers)\b")


class Source(NamedTuple):
    text: str
    file: str


class Unit(NamedTuple):
    code: bytes  # a CUBIN, or LTO IR
    log: str
    symbols: dict[str, bytes]  # of the names that were given
    signatures: dict[str, str]  # of those, and of the guesses that were right


def _fetch(kind: str, program: nvrtc.nvrtcProgram) -> bytes:
    buffer = bytearray(call(getattr(nvrtc, f"nvrtcGet{kind}Size"), program))
    if buffer:
        call(getattr(nvrtc, f"nvrtcGet{kind}"), program, buffer)
    return bytes(buffer)


def _folders_in(options: Sequence[str]) -> Iterator[str]:
    for option, following in zip(options, [*options[1:], ""], strict=True):
        if found := re.fullmatch(r"\s*(?:-I|--include-path)[=\s]*(.*)", option, re.DOTALL):
            yield found[1] or following


def _is_path(option: str) -> bool:
    """Rather than a macro, whose text is in UTF-8 as the source is."""
    return not re.match(r"\s*(-[DU]|--(un)?define-macro)", option)


class Compiler:
    """What the sources of one program share."""

    def __init__(self, options: Sequence[str], headers: dict[str, str], witnesses: Collector) -> None:
        self.options = [_system.plain(item) if _is_path(item) else item for item in options]
        self.headers, self.witnesses = headers, witnesses
        if any(map(_NOT_REPEATABLE.match, options)):
            witnesses.give_up()

    def _run(
        self, source: Source, options: Sequence[str], expressions: Sequence[str]
    ) -> tuple[bytes, str, list[bytes]]:
        texts, files = list(map(utf8, self.headers.values())), list(map(os.fsencode, self.headers))
        program = call(
            nvrtc.nvrtcCreateProgram, utf8(source.text), _system.encoded(source.file), len(files), texts, files
        )
        try:
            for expression in expressions:
                call(nvrtc.nvrtcAddNameExpression, program, utf8(expression))
            (status,) = nvrtc.nvrtcCompileProgram(
                program,
                len(options),
                [_system.encoded(item) if _is_path(item) else os.fsencode(item) for item in options],
            )
            log = _fetch("ProgramLog", program).decode(errors="replace").rstrip("\0\n ")
            if status:
                shown = os.fsencode(source.file).decode(errors="replace")
                raise CompileError(f"{shown} did not compile:\n{log or repr(status)}", int(status), log)
            # CUBIN, since a driver rejects PTX from an NVRTC that is newer than itself.
            code = _fetch("LTOIR" if set(options) & set(LINKS_LATE) else "CUBIN", program)
            return code, log, [call(nvrtc.nvrtcGetLoweredName, program, utf8(item)) for item in expressions]
        finally:
            nvrtc.nvrtcDestroyProgram(program)

    def _with_types(
        self, run: Callable[..., Any], source: Source, names: Sequence[str], guessed: Sequence[str]
    ) -> Unit:
        """Where the probe itself does not compile, as under -std=c++11, the source goes alone."""
        if names or guessed:
            text, questions = probe.questions(guessed, names)
            try:
                code, log, lowered = run(source._replace(text=source.text + text), [*names, *questions.values()])
                answers = zip(questions, map(probe.signature_in, lowered[len(names) :]), strict=True)
                signatures = {name: text for name, text in answers if text is not None}
                return Unit(code, log, dict(zip(names, lowered, strict=False)), signatures)
            except CompileError as error:
                if probe.FILE not in error.log and "__culean" not in error.log and "end of" not in error.log:
                    raise
        code, log, lowered = run(source, names)
        return Unit(code, log, dict(zip(names, lowered, strict=True)), {})

    def _note_headers(
        self, source: Source, found: installed.Headers, read: list[str] | None, tested: list[str]
    ) -> None:
        if read is None:
            return self.witnesses.give_up()
        own = [os.path.dirname(source.file), "", *map(os.path.dirname, self.headers), *_folders_in(self.options)]
        for name in self.headers:  # which are listed by their names, as if they were files
            self.witnesses.absent(own[0], name)
        read = [path for path in read if path not in self.headers or os.path.exists(path)]
        for path in found.deciding:
            self.witnesses.installed(path)
        return self.witnesses.headers(read, tested, own, list(_folders_in(found.options)), found.bundled)

    def compile(self, source: Source, names: Sequence[str], guessed: Sequence[str]) -> Unit:
        source = source._replace(file=_system.source_name(source.file))
        texts = [re.sub(r"\\\r?\n", "", text) for text in (source.text, *self.headers.values(), *self.options)]
        tested = [name for text in texts for name in self.witnesses.text(utf8(text))]
        # Looking for headers, or unpacking them, takes longer than compiling a small kernel.
        includes = any("include" in text or "import" in text for text in texts)
        found = installed.find() if includes else installed.Headers()
        lists = includes and self.witnesses.found is not None
        with listing.Listing(lists) as read:

            def run(text: Source, expressions: Sequence[str]) -> tuple[bytes, str, list[bytes]]:
                return read.during(lambda more: self._run(text, [*self.options, *found.options, *more], expressions))

            try:
                unit = self._with_types(run, source, names, guessed)
            except CompileError as error:
                if found.advice and "open source file" in error.log:
                    error.args = (f"{error}\n{found.advice}",)
                if "\ufeff" in error.log:
                    error.args = (f"{error}\nNVRTC takes no byte order mark in a header: save it as plain UTF-8.",)
                raise
            if includes:
                self._note_headers(source, found, read.headers(), tested)
        return unit
