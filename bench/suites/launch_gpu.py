"""culean.Kernel beside other ways to launch a kernel. Needs torch, Triton, CuPy, cuda.core and apache-tvm-ffi."""

import argparse
import json
import subprocess
import sys

from bench import turns


def main(options: argparse.Namespace) -> dict[str, turns.Row]:
    # Kernel works with either package, so all can share one process, with NVIDIA's as cuda.bindings.
    command = [sys.executable, "-m", "bench.launchers", options.match, str(options.rounds), str(options.core)]
    done = subprocess.run(command, env=turns.environment("reference"), stdout=subprocess.PIPE, text=True, check=True)
    results: dict[str, turns.Row] = json.loads(done.stdout.splitlines()[-1])
    rows = [
        [f"{task}: {name}", f"{time:,.0f}", f"{time - row['C loop']:,.0f}", f"{time / row['C loop']:.2f}"]
        for task, row in results.items()
        for name, time in row.items()
    ]
    turns.print_table(["launch", "ns", "over C, ns", "times C"], rows)
    return results
