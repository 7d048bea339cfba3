"""Runs one scenario on culean and on NVIDIA's package, each in its own process, and lists the differences.

A scenario is a function in an importable module. It returns a dict of plain data, made with `describe`.
"""

import importlib
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

HELPERS = Path(__file__).parent.parent


def environment(side="culean", first=None, **settings):
    """For a child process that can import the tests' helpers. The folder `first` starts its path."""
    path = os.pathsep.join(map(str, filter(None, [first, HELPERS, HELPERS.parents[1], os.environ.get("PYTHONPATH")])))
    return {**os.environ, "CULEAN": "on" if side == "culean" else "off", "PYTHONPATH": path, **settings}


def run(side, scenario, *arguments, **settings):
    """Calls `scenario(*arguments)` in a new process with these environment settings."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer")
        job = pickle.dumps((side, scenario.__module__, scenario.__name__, arguments, str(answer)))
        command = [sys.executable, "-X", "faulthandler", "-c", "import compare; compare.serve()"]
        done = subprocess.run(command, input=job, capture_output=True, env=environment(side, **settings), timeout=900)
        assert done.returncode == 0, f"{side} exited with {done.returncode}:\n{done.stderr.decode(errors='replace')}"
        return pickle.loads(answer.read_bytes())


def both(scenario, *arguments, **settings):
    return [run(side, scenario, *arguments, **settings) for side in ("culean", "reference")]


def compared(scenario, *arguments, **settings):
    """Both sides' findings, and where they differ about something that the reference has."""
    ours, theirs = both(scenario, *arguments, **settings)
    return ours, theirs, {key: pair for key, pair in differences(ours, theirs).items() if key in theirs}


def serve():
    side, module, name, arguments, answer = pickle.load(sys.stdin.buffer)
    import cuda.bindings

    is_ours = Path(cuda.bindings.__path__[0]).parts[-4:-2] == ("culean", "site")
    assert is_ours == (side == "culean"), f"{cuda.bindings.__path__[0]} is not {side}"
    Path(answer).write_bytes(pickle.dumps(getattr(importlib.import_module(module), name)(*arguments)))


def differences(ours, theirs):
    """The keys whose values differ, each with (ours, theirs)."""
    keys = {**theirs, **ours}
    return {key: (ours.get(key), theirs.get(key)) for key in keys if ours.get(key, ...) != theirs.get(key, ...)}


def members_of(cls):
    return sorted(
        name for name in dir(cls) if type(getattr(cls, name, None)).__name__ == "getset_descriptor" and name[:2] != "__"
    )


def outcome(action, /, *arguments, **keywords):
    """What a call returns, described, or the name of what it raises."""
    try:
        return describe(action(*arguments, **keywords))
    except Exception as error:
        return f"raises {type(error).__name__}"


def describe(value):
    """Plain data that is equal on both sides if the values have the same type and contents."""
    name = type(value).__name__
    if isinstance(value, tuple | list):
        return name, [describe(item) for item in value]
    if value is None or isinstance(value, str | bytes | bool):
        return value
    if isinstance(value, float):
        return repr(value)
    if isinstance(value, int) or (hasattr(value, "getPtr") and hasattr(value, "__int__")):
        return int(value) if name == "int" else (name, int(value))
    if hasattr(value, "getPtr") or hasattr(value, "ptr"):
        import ctypes

        module = sys.modules[type(value).__module__]
        if not hasattr(value, "getPtr"):
            return name, bytes(memoryview(value))
        return name, ctypes.string_at(value.getPtr(), module.sizeof(type(value)))
    if hasattr(value, "tolist"):
        return name, str(getattr(value, "dtype", "")), value.tolist()
    return "sequence", [describe(item) for item in memoryview(value).tolist()]
