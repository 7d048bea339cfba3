"""Loads allocations.c. Imports nothing of culean's, so that it can watch the first import."""

import _imp
import contextlib
import ctypes
import functools
import importlib.machinery
import importlib.util
import sys
from pathlib import Path

from . import compiled


@functools.cache
def allocations():
    path = compiled("allocations", Path(__file__).with_name("allocations.c").read_text())
    return importlib.util.module_from_spec(importlib.util.spec_from_file_location("allocations", path))


@contextlib.contextmanager
def hooked(fake, name, refused=-1):
    """Puts `shield` or `refuse` of allocations.c in front of a fake."""
    helper, slot = ctypes.CDLL(allocations().__file__), ctypes.c_void_p.in_dll(fake.library, "fake_hook")
    ctypes.c_void_p.in_dll(helper, "shielded_hook").value = earlier = slot.value
    ctypes.c_int.in_dll(helper, "refused_function").value = refused
    slot.value = ctypes.cast(helper[name], ctypes.c_void_p).value
    try:
        yield
    finally:
        slot.value = earlier


def raised(outcome):
    """The exception class in an outcome of `fail_at`, or None."""
    if not (isinstance(outcome, type) and issubclass(outcome, BaseException)):
        return None
    return MemoryError if issubclass(outcome, MemoryError) else outcome  # NumPy has one of its own


def starved_import(name):
    """Imports a module again and again, one allocation further each time. Returns the outcomes and its names."""
    spec, outcomes = importlib.util.find_spec(name), set()
    for position in range(100_000):
        if isinstance(spec.loader, importlib.machinery.ExtensionFileLoader):
            step, arguments = _imp.exec_dynamic, (module := _imp.create_dynamic(spec),)
        else:
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            step, arguments = importlib.import_module("culean._engine").fill, (vars(module),)
        reached, outcome = allocations().fail_at(position, step, arguments)
        outcomes.add(raised(outcome))
        if not reached:
            return outcomes, sorted(vars(module))
    raise AssertionError(f"{name} allocates without end")
