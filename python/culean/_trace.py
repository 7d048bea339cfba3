"""The lines that CULEAN_TRACE writes: one for each call, with its arguments, outcome and duration."""

import functools
import inspect
import os
import threading
import types
from typing import Any

from ._switch import on_or_off

MOST_ITEMS, MOST_CHARACTERS, MOST_DEPTH = 16, 80, 4


def _is_ours(value: object, *bases: str) -> bool:
    return any(cls.__name__ in bases and cls.__module__.startswith("cuda.bindings.") for cls in type(value).__mro__)


def _show_struct(value: object, depth: int) -> str:
    """Only the members that are set."""
    shown = []
    is_single = not hasattr(value, "__len__") or value.__len__() == 1
    classes = [cls for cls in type(value).__mro__ if "._internal." not in cls.__module__] if is_single else []
    for name, member in ((name, member) for cls in classes[:-1] for name, member in vars(cls).items()):
        if isinstance(member, types.GetSetDescriptorType) and not name.startswith("__"):
            item = member.__get__(value)
            is_set = any(bytes(item)) if _is_ours(item, "Struct") else int(item) if _is_ours(item, "Handle") else item
            if isinstance(is_set, int | float | list | str) and is_set:
                shown.append(f"{name}={show(item, depth + 1)}")
    return f"{type(value).__name__}({', '.join(shown) if is_single else '...'})"


def show(value: object, depth: int = 0) -> str:
    """Runs none of the caller's code: the repr of a tensor, for one, would wait for the GPU."""
    if isinstance(value, type):
        return value.__name__
    if issubclass(type(value), int) and _is_ours(value, "FastEnum", type(value).__name__):
        return str(value.name)  # type: ignore[attr-defined]
    if type(value) is int:
        return (
            f"<{value.bit_length()}-bit int>"
            if value.bit_length() > 128
            else f"{value:{'#x' if value >> 32 > 0 else 'd'}}"
        )
    if value is None or type(value) in (bool, float, complex):
        return repr(value)
    if _is_ours(value, "Handle"):
        return f"<{type(value).__name__} {int(value):#x}>"  # type: ignore[call-overload]
    if type(value) is str or type(value) is bytes:
        return repr(value[:MOST_CHARACTERS]) + (f"... ({len(value)})" if len(value) > MOST_CHARACTERS else "")
    if depth < MOST_DEPTH and (type(value) is tuple or type(value) is list):
        items = [show(item, depth + 1) for item in value[:MOST_ITEMS]]
        items += [f"... ({len(value)})"] * (len(value) > MOST_ITEMS)
        return ("({})" if type(value) is tuple else "[{}]").format(", ".join(items))
    if depth < MOST_DEPTH and _is_ours(value, "Struct"):
        return _show_struct(value, depth)
    return f"<{type(value).__name__}>"


@functools.cache
def _heading(function: types.BuiltinFunctionType) -> tuple[str, list[str]]:
    name = f"{function.__module__.removeprefix('cuda.bindings.')}.{function.__name__}"
    return name, list(inspect.signature(function).parameters) if function.__text_signature__ else []  # type: ignore[attr-defined]


class Logger:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def describe(self, called: object, values: tuple[object, ...], keywords: tuple[str, ...] | None) -> list[str]:
        """The name, then each argument."""
        name, names = _heading(called) if isinstance(called, types.BuiltinFunctionType) else (str(called), [])
        by_position = len(values) - len(keywords or ())
        labels = [*(names + [""] * by_position)[:by_position], *(keywords or ())]
        shown = [
            f"{label}={show(value)}" if label else show(value) for label, value in zip(labels, values, strict=True)
        ]
        return [name, *shown]

    def write(self, parts: list[str], notes: list[Any], outcome: object, nanoseconds: int) -> None:
        """A launch notes its arrays, and last its stream. A batch notes how it went out in place of the arrays."""
        name, *shown = parts
        stream = f" on stream {notes.pop():#x}" if notes and type(notes[-1]) is int else ""
        if notes and type(notes[-1]) is str:
            stream += f" {notes.pop()}"
        for position, address, element, shape in notes:
            at = position + 2  # after the grid and the block
            shown[at] = f"{shown[at][:-1]} {element}{show(list(shape))} at {address:#x}>"
        call = f"{name}({', '.join(shown)}){stream}"
        ending = f"raised {type(outcome).__name__}: {outcome}" if isinstance(outcome, BaseException) else show(outcome)
        line = f"[{os.getpid()}:{threading.get_native_id()}] {call} -> {ending} in {nanoseconds / 1000:.1f} us"
        # Escaped, so that no name or message can break the line or drive a terminal.
        line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
        # One write, so that the lines of threads and processes do not mix.
        os.write(self._descriptor, f"{line}\n".encode())


def start() -> Logger | None:
    setting = os.environ["CULEAN_TRACE"]
    if (is_on := on_or_off(setting)) is not None:
        return Logger(2) if is_on else None
    try:
        return Logger(os.open(setting, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666))
    except OSError as error:
        raise OSError(
            error.errno, f"CULEAN_TRACE names a file that cannot be written: {error.strerror}", setting
        ) from None
