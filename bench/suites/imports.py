"""The time and memory that importing each module adds to a new interpreter."""

import argparse
import importlib.util
import statistics
import subprocess
import sys

from bench.turns import environment, print_table

MODULES = (
    "driver nvrtc runtime _v2.driver _v2.nvrtc _v2.runtime nvml cufile nvjitlink nvvm nvfatbin cudla utils".split()
)
PROBE = """
import os, sys, time
def resident():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
before, start = resident(), time.perf_counter()
__import__("cuda.bindings." + sys.argv[1])
print((time.perf_counter() - start) * 1e3, (resident() - before) / 2**20)
"""


def _sample(module: str, side: str) -> list[float]:
    # The reference is not charged for loading culean's switch.
    prelude = "" if side == "culean" else "import culean._switch\n"
    command = [sys.executable, "-c", prelude + PROBE, module]
    done = subprocess.run(command, env=environment(side), capture_output=True, text=True, check=False)
    return [float(word) for word in done.stdout.split()]


def main(options: argparse.Namespace) -> dict[str, dict[str, float]]:
    results, rows = {}, []
    for module in (
        name for name in MODULES if options.match in name and importlib.util.find_spec(f"cuda.bindings.{name}")
    ):
        samples = [[_sample(module, side) for side in ("culean", "reference")] for _ in range(options.rounds // 2 + 1)]
        ours, theirs = (
            [statistics.median(column) for column in zip(*side, strict=True)] for side in zip(*samples, strict=True)
        )
        results[module] = dict(zip(("culean", "culean MiB", "reference", "reference MiB"), ours + theirs, strict=False))
        against = [f"{theirs[0]:.1f}", f"{theirs[0] / ours[0]:.1f}", f"{theirs[1]:.1f}"] if theirs else [""] * 3
        rows.append([module, f"{ours[0]:.1f}", against[0], against[1], f"{ours[1]:.1f}", against[2]])
    print_table(["import", "culean, ms", "reference, ms", "speed-up", "culean, MiB", "reference, MiB"], rows)
    return results
