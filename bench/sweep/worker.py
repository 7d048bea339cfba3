"""One package's side of the sweep of one module. It answers each `function way` line with nanoseconds per call."""

import ctypes
import functools
import math
import os
import pickle
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import native
from bench.worker import check_side

from . import samples

UNROLL = 10


def _as_int(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_int(item) for item in value]
    return int(value) if hasattr(value, "getPtr") and hasattr(value, "__int__") else value


class Sweep:
    def __init__(self, name: str, plans: Any) -> None:
        self.module, fake, self.samples = samples.load(name, plans)
        self.status = ctypes.c_int.in_dll(fake.library, "fake_status")
        self.floor = native.compile_module(Path(__file__).with_name("floor.c").read_text(encoding="utf-8"))

    def outcome(self, name: str, way: str) -> Any:
        self.status.value = way == "failure"
        arguments = self.samples[name].values()
        try:
            return getattr(self.module, name)(*(map(_as_int, arguments) if way == "ints" else arguments))
        except Exception as error:
            return error

    def works(self, name: str, way: str) -> bool:
        """Whether the call can be repeated with the outcome that its way says. It may also end a process."""
        given = list(self.samples[name].values())
        if (way == "keywords" and not given) or (way == "ints" and repr(_as_int(given)) == repr(given)):
            return False
        if not (child := os.fork()):
            result = [self.outcome(name, way) for _ in range(3)][-1]
            is_status = isinstance(result, tuple) and hasattr(result[0], "name") and result[0] != 0
            has_failed = is_status or (hasattr(result, "status") and isinstance(result, Exception))
            os._exit(0 if (has_failed if way == "failure" else not isinstance(result, Exception)) else 1)
        return os.waitpid(child, 0)[1] == 0

    @functools.cache  # noqa: B019
    def timer(self, name: str, way: str) -> Callable[[int], float]:
        values = {key: _as_int(item) if way == "ints" else item for key, item in self.samples[name].items()}
        listed = ", ".join(f"{key}=a_{key}" if way == "keywords" else f"a_{key}" for key in values)
        statement = f"floor.bare({listed})" if way == "floor" else f"module.{name}({listed})"
        if way == "failure":
            statement = f"try: {statement}\nexcept Exception: pass"
        names = {"module": self.module, "floor": self.floor} | {f"a_{key}": item for key, item in values.items()}
        return timeit.Timer("\n".join([statement] * UNROLL), globals=names).timeit

    def time(self, name: str, way: str, loops: int) -> float:
        self.floor.show(self.outcome(name, way))
        try:
            return self.timer(name, way)(loops // UNROLL) * 1e9 / loops
        except ValueError:  # the reference has read an output that the fake leaves unwritten
            return math.nan


def main(name: str, plans: str) -> None:
    check_side()
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    sweep = Sweep(name, pickle.loads(Path(plans).read_bytes()))
    print(*sweep.samples, file=answers)
    for line in sys.stdin:
        function, way, loops = line.split()
        print(sweep.time(function, way, int(loops)) if int(loops) else int(sweep.works(function, way)), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
