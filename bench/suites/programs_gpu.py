"""Compiling, the disk cache and torch.compile, beside NVRTC, cuda.core, CuPy and Triton. `--match` picks a part."""

import argparse
import concurrent.futures
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from culean._compiler import headers

from bench import programs, turns


def _run(folder: str, *arguments: str, side: str = "culean") -> Any:
    """None if it fails, as where a peer is not installed."""
    settings = turns.environment(side) | {"CULEAN_CACHE": folder, "CUPY_CACHE_DIR": folder, "CUDA_CACHE_DISABLE": "1"}
    command = [sys.executable, "-m", "bench.programs", *arguments]
    done = subprocess.run(command, env=settings, stdout=subprocess.PIPE, text=True)
    return None if done.returncode else json.loads(done.stdout.splitlines()[-1])


def _starts(folder: str, includes: list[str], rounds: int) -> turns.Row:
    def start(name: str) -> Any:
        return _run(folder, "start", name, folder, *includes, side="culean" if name == "culean" else "reference")

    names = "culean", "cuda.core", "CuPy"
    with concurrent.futures.ThreadPoolExecutor() as pool:
        working = [name for name, time in zip(names, pool.map(start, names), strict=True) if time]
    samples = [{name: start(name) for name in working} for _ in range(rounds)]
    return {name: statistics.median(sample[name] for sample in samples) for name in working}


def main(options: argparse.Namespace) -> dict[str, turns.Row]:
    includes = [item.partition("=")[2] for item in headers.find().options if item.startswith("--include-path")]
    with tempfile.TemporaryDirectory() as folder:
        for name, text in ("kernels.cu", programs.SOURCE), ("own.cuh", programs.HEADER):
            Path(folder, name).write_text(text, encoding="utf-8")
        parts: dict[str, Callable[[], turns.Row]] = {
            "a later process, ms": lambda: _starts(folder, includes, options.rounds),
            "the first compile, ms": lambda: _run(folder, "first_compile", folder, str(options.rounds), *includes),
            "eight pairs, compiled, us": lambda: _run(folder, "compiled", str(10 * options.rounds)),
        }
        results = {label: part() or {} for label, part in parts.items() if options.match in label}
    rows = [[f"{label}: {name}", f"{time:,.1f}"] for label, row in results.items() for name, time in row.items()]
    turns.print_table(["what", "time"], rows)
    return results
