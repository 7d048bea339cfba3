"""One package's side of a suite. It reads `index variant loops` lines and answers with nanoseconds per loop."""

import contextlib
import ctypes
import functools
import importlib
import os
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from typing import Any

from generator.parse.toolkits import ROOT

from . import Operation, Suite, native

UNROLL = 10


def ok(result: Sequence[Any]) -> Any:
    if result[0] != 0:
        raise RuntimeError(f"the benchmark's own call failed: {result}")
    return result[1] if len(result) == 2 else result[1:]


def select(suite: Suite, pattern: str) -> list[Operation]:
    return [operation for operation in suite.operations if pattern in operation.label]


def check_side() -> str:
    """The package that this process was started for, once it has proved to be the one in use."""
    side = "culean" if os.environ["CULEAN"] == "on" else "reference"
    folder = importlib.import_module("cuda.bindings").__path__[0]
    if folder.endswith("culean/site/cuda/bindings") != (side == "culean"):
        sys.exit(f"{folder} is not {side}")
    return side


def main(name: str, pattern: str) -> None:
    side = check_side()
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    sys.path.append(str(ROOT / "tests/helpers"))
    suite: Suite = importlib.import_module(f"bench.suites.{name}").SUITE
    operations = select(suite, pattern)
    fakes = [str(importlib.import_module("fake").load(library).path) for library in suite.fakes]
    names: dict[str, Any] = {"ok": ok}
    exec(suite.setup, names)
    if side == "culean" and any(operation.c for operation in operations):
        # The C code finds the driver that the set-up has loaded.
        with contextlib.suppress(OSError):
            ctypes.CDLL("libcuda.so.1", os.RTLD_GLOBAL | os.RTLD_NOLOAD)
        names["native"] = native.load(suite, operations, names, fakes)

    @functools.cache
    def timer(index: int, variant: str) -> Callable[[int], float]:
        statement = operations[index].statement
        if variant == "C":
            loop = getattr(names["native"], f"loop_{index}")
            return lambda loops: timeit.timeit(lambda: loop(loops * UNROLL), number=1)
        if variant == "floor":
            statement = f"native.floor_{index}({statement.partition('(')[2]}"
        return timeit.Timer("\n".join([statement] * UNROLL), timer=time.perf_counter, globals=names).timeit

    print("ready", file=answers)
    for line in sys.stdin:
        index, variant, loops = line.split()
        rounds = max(int(loops) // UNROLL, 1)
        seconds = timer(int(index), variant)(rounds)
        exec(operations[int(index)].after, names)
        print(seconds * 1e9 / (rounds * UNROLL), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
