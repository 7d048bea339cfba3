"""How much more two threads get done than one, on the fake driver. Only a free-threaded Python can gain.

Each thread has objects of its own, so what is measured is what the package makes them share. The first row calls
nothing, and shows what the machine allows.
"""

import argparse
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench.turns import environment, print_table
from generator.parse.toolkits import ROOT

SECONDS = 0.02
SETUP = """
    stream, event = driver.CUstream(0x55AA00001000), driver.CUevent(0x55AA00002000)
    raw, arguments = int(stream), ((int(stream) + 8, float(int(event))), (ctypes.c_void_p, ctypes.c_float))
    config = driver.CUlaunchConfig()
"""
STATEMENTS = [
    "abs(-turn) + turn",
    "driver.cuStreamQuery(stream)",
    "driver.cuEventRecord(event, stream)",
    "driver.cuCtxGetCurrent()",
    "driver.cuStreamIsCapturing(stream)",
    "driver.cuDeviceGetAttribute(driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0)",
    "driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0)",
    "driver.cuLaunchKernelEx(config, 1, arguments, 0)",
    "raising.event_record(raw, raw)",
    "driver.CUresult(600).value",
    "driver.CUlaunchConfig().gridDimX",
]


def _rate(pool: ThreadPoolExecutor, loop: Callable[..., tuple[float, float]], threads: int, turns: int) -> float:
    start = threading.Barrier(threads)

    def run(core: int) -> tuple[float, float]:
        # The scheduler would leave threads that live this briefly on the core that woke them.
        os.sched_setaffinity(threading.get_native_id(), {core})
        return loop(start, turns)

    spans = list(pool.map(run, sorted(os.sched_getaffinity(0))[:threads]))
    return threads * turns / (max(end for _, end in spans) - min(begin for begin, _ in spans))


def _measure(pattern: str, rounds: int) -> None:
    """Prints the calls a second on one thread and on two, for each statement."""
    sys.path.append(str(ROOT / "tests/helpers"))
    __import__("fake").load("driver")
    names: dict[str, Any] = {"clock": time.perf_counter}
    exec("import ctypes, sys; from cuda.bindings import driver; import cuda.bindings._v2.driver as raising", names)
    with ThreadPoolExecutor(2) as pool:
        for statement in (text for text in STATEMENTS if pattern in text):
            body = f"    start.wait(); begin = clock()\n    for turn in range(turns): {statement}\n"
            exec(f"def loop(start, turns):{SETUP}{body}    return begin, clock()", names)
            _rate(pool, names["loop"], 2, 1000)
            turns = int(SECONDS * _rate(pool, names["loop"], 1, 10_000))
            samples = [[_rate(pool, names["loop"], threads, turns) for threads in (1, 2)] for _ in range(rounds)]
            print(*map(statistics.median, zip(*samples, strict=True)))


def main(options: argparse.Namespace) -> dict[str, dict[str, float]]:
    if getattr(sys, "_is_gil_enabled", lambda: True)() or len(os.sched_getaffinity(0)) < 2:
        print("This suite needs a free-threaded Python and two cores.")
        return {}
    results: dict[str, dict[str, float]] = {text: {} for text in STATEMENTS if options.match in text}
    for side in ("culean", "reference"):
        command = [sys.executable, "-m", __name__, options.match, str(options.rounds)]
        output = subprocess.run(command, env=environment(side), stdout=subprocess.PIPE, text=True, check=True).stdout
        for row, line in zip(results.values(), output.splitlines(), strict=True):
            one, two = map(float, line.split())
            row |= {f"{side}, ns on one thread": 1e9 / one, f"{side}, gain of two": two / one}
    heads = list(next(iter(results.values()), ()))
    print_table(["operation", *heads], ([text, *(f"{row[h]:.2f}" for h in heads)] for text, row in results.items()))
    return results


if __name__ == "__main__":
    _measure(sys.argv[1], int(sys.argv[2]))
