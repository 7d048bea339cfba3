"""The time for each item as inputs grow a hundredfold, on the fake libraries. Linear time keeps it level."""

import argparse
import statistics
import subprocess
import sys
import timeit
from typing import Any

from bench.turns import environment, print_table
from generator.parse.toolkits import ROOT

PRELUDE = """
import ctypes, fake, launch_support
from cuda.bindings import driver, nvrtc, runtime
from cuda.bindings._v2 import driver as raising
stand_in = fake.load("driver")
fake.load("runtime")
def kernel_of(count):
    with launch_support.modelled(stand_in) as model:
        return model.kernel(", ".join(["u64"] * count))
"""
ADDRESSES = "a = [0x7F0000000000 + 8 * i for i in range(n)]"
STRUCTS = "a = [driver.CUmemDecompressParams(src=bytes(8)) for _ in range(n)]"
# What it is, the largest count n, the set-up and the statement.
CASES = [
    ("graph nodes out", 100_000, "", "driver.cuGraphGetNodes(1, n)"),
    ("graph nodes in", 100_000, "a = [driver.CUgraphNode(i) for i in range(n)]", "driver.cuGraphAddEmptyNode(1, a, n)"),
    ("batched copies", 10_000, ADDRESSES, "driver.cuMemcpyBatchAsync(a, a, a, n, [], [], 0, 0)"),
    ("batched copies, raising", 10_000, ADDRESSES, "raising.memcpy_batch_async(a, a, a, [], [], 0)"),
    ("batched copies, runtime", 10_000, ADDRESSES, "runtime.cudaMemcpyBatchAsync(a, a, a, n, [], [], 0, 0)"),
    ("structs with pointers in", 10_000, STRUCTS, "driver.cuMemBatchDecompressAsync(a, n, 0, 0)"),
    ("a list member", 10_000, "a = [driver.CUlaunchAttribute()] * n", "driver.CUlaunchConfig(attrs=a).attrs"),
    (
        "kernel arguments",
        4096,
        "a = tuple(range(n)), (ctypes.c_int,) * n",
        "driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, a, 0)",
    ),
    ("Kernel's arguments", 4096, "k = kernel_of(n); a = (1, 1, *range(n))", "k(*a)"),
    (
        "kB of source, real NVRTC",
        100_000,
        "a = 'é'.ljust(999) * n",
        "nvrtc.nvrtcDestroyProgram(nvrtc.nvrtcCreateProgram(a, None, 0, [], [])[1])",
    ),
]
FRACTIONS = (100, 10, 1)


def _measure(pattern: str, rounds: int) -> None:
    """Prints the nanoseconds an item at each size, for each case."""
    sys.path.append(str(ROOT / "tests/helpers"))
    names: dict[str, Any] = {}
    exec(PRELUDE, names)
    for _, most, setup, statement in (case for case in CASES if pattern in case[0]):
        for fraction in FRACTIONS:
            names["n"] = most // fraction
            exec(setup, names)
            seconds = statistics.median(timeit.repeat(statement, number=fraction, repeat=rounds, globals=names))
            print(seconds * 1e9 / (fraction * names["n"]), end=" ")
        print()


def main(options: argparse.Namespace) -> dict[str, dict[str, float]]:
    command = [sys.executable, "-m", __name__, options.match, str(options.rounds)]
    output = subprocess.run(command, env=environment("culean"), stdout=subprocess.PIPE, text=True, check=True).stdout
    heads = [*(f"ns an item at n/{fraction}" for fraction in FRACTIONS[:-1]), "at n"]
    labels = [f"{name}, n = {most:,}" for name, most, _, _ in CASES if options.match in name]
    results = {
        label: dict(zip(heads, map(float, line.split()), strict=True))
        for label, line in zip(labels, output.splitlines(), strict=True)
    }
    print_table(["input", *heads], ([label, *(f"{ns:.1f}" for ns in row.values())] for label, row in results.items()))
    return results


if __name__ == "__main__":
    _measure(sys.argv[1], int(sys.argv[2]))
