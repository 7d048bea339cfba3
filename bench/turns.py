"""Runs a suite's two workers in turns and prints the table."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence

from . import Operation, Suite
from .worker import select

SAMPLE_NS = 2e6
Row = dict[str, float]


def environment(side: str) -> dict[str, str]:
    return {**os.environ, "CULEAN": "on" if side == "culean" else "off"}


def print_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [heads, *rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(heads))]
    for line in (heads, ["-" * width for width in widths], *lines[1:]):
        cells = [line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]
        print(f"| {' | '.join(cells)} |")


class Worker:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin
        assert process.stdout
        self.pid, self.questions, self.answers = process.pid, process.stdin, process.stdout

    def answer(self) -> str:
        return self.answers.readline() or sys.exit("a worker has failed; its error is above")

    def time(self, index: int | str, variant: str, loops: int) -> float:
        print(index, variant, loops, file=self.questions, flush=True)
        return float(self.answer())


@contextlib.contextmanager
def worker(side: str, module: str, *arguments: str) -> Iterator[Worker]:
    command = [sys.executable, "-m", module, *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment(side)) as process:
        yield Worker(process)


def _measure(index: int, operation: Operation, ours: Worker, theirs: Worker, rounds: int) -> Row:
    wanted = {"culean": True, "reference": True, "C": operation.c, "floor": operation.floor}
    workers = {variant: theirs if variant == "reference" else ours for variant, is_set in wanted.items() if is_set}
    loops = {}
    for variant, side in workers.items():
        side.time(index, variant, 10)
        loops[variant] = min(int(SAMPLE_NS / side.time(index, variant, 20)), operation.most_loops)
    samples = [{name: side.time(index, name, loops[name]) for name, side in workers.items()} for _ in range(rounds)]
    return {variant: statistics.median(sample[variant] for sample in samples) for variant in workers}


def _report(results: dict[str, Row]) -> None:
    columns = [name for name in ("C", "floor", "culean", "reference") if any(name in row for row in results.values())]
    ratios = {label: row["reference"] / row["culean"] for label, row in results.items() if "reference" in row}
    rows = []
    for label, row in results.items():
        times = [f"{row[name]:,.0f}" if name in row else "" for name in columns]
        rows.append([label, *times, f"{ratios[label]:.2f}" if label in ratios else ""])
    print_table(["operation", *(f"{name}, ns" for name in columns), "speed-up"], rows)
    if ratios:
        mean = statistics.geometric_mean(ratios.values())
        print(f"\n{len(ratios)} operations: geometric mean {mean:.2f}x, least {min(ratios.values()):.2f}x")


def run(name: str, suite: Suite, options: argparse.Namespace) -> dict[str, Row]:
    command = "bench.worker", name, options.match
    with worker("culean", *command) as ours, worker("reference", *command) as theirs:
        for side in (ours, theirs):
            side.answer()
            os.sched_setaffinity(side.pid, {options.core})
        results = {
            operation.label: _measure(index, operation, ours, theirs, options.rounds)
            for index, operation in enumerate(select(suite, options.match))
        }
    _report(results)
    return results
