"""Every function of every module on the fakes: by position, by keyword, with ints for handles, and failing.

`--match` picks modules by the start of their name. A call that either package cannot repeat is left out.
"""

import argparse
import math
import os
import pickle
import statistics
import tempfile

from bench.sweep import samples
from bench.turns import Row, Worker, print_table, worker

WAYS = ("position", "keywords", "ints", "failure")
LOOPS, FLOOR_MARGIN_NS, NOISE, WORST = 300, 15, 0.95, 12


def _measure(function: str, way: str, ours: Worker, theirs: Worker, rounds: int) -> Row:
    variants = {"culean": (ours, way), "reference": (theirs, way)} | (
        {"floor": (ours, "floor")} if way == WAYS[0] else {}
    )
    turns = [{key: side.time(function, how, LOOPS) for key, (side, how) in variants.items()} for _ in range(rounds + 1)]
    is_sound = not any(math.isnan(turn["reference"]) for turn in turns)
    return {key: statistics.median(turn[key] for turn in turns[1:]) for key in variants} if is_sound else {}


def _sweep(module: str, options: argparse.Namespace) -> dict[str, Row]:
    with tempfile.NamedTemporaryFile() as plans:
        pickle.dump(samples.plan(module), plans)
        plans.flush()
        command = "bench.sweep.worker", module, plans.name
        with worker("culean", *command) as ours, worker("reference", *command) as theirs:
            functions = sorted(set(ours.answer().split()) & set(theirs.answer().split()))
            for side in (ours, theirs):
                os.sched_setaffinity(side.pid, {options.core})
            return {
                f"{module}.{function} {way}": row
                for function in functions
                for way in WAYS
                if ours.time(function, way, 0) and theirs.time(function, way, 0)
                if (row := _measure(function, way, ours, theirs, options.rounds // 2))
            }


def _ratio(row: Row) -> float:
    return row["reference"] / row["culean"]


def _summary(module: str, results: dict[str, Row]) -> list[str]:
    by_way = {way: [row for label, row in results.items() if label.endswith(way)] for way in WAYS}
    means = [f"{statistics.geometric_mean(map(_ratio, rows)):.2f}" if rows else "" for rows in by_way.values()]
    met = sum(_ratio(row) >= 2 or row["culean"] <= row["floor"] + FLOOR_MARGIN_NS for row in by_way["position"])
    slower = sum(_ratio(row) < NOISE for row in results.values())
    return [module, str(len(by_way["position"])), *means, str(met), f"{slower} of {len(results)}"]


def main(options: argparse.Namespace) -> dict[str, Row]:
    swept = {module: _sweep(module, options) for module in samples.MODULES if module.startswith(options.match)}
    heads = ["module", "functions", *WAYS, f"2x, or within {FLOOR_MARGIN_NS} ns of the floor", "slower by over 5%"]
    print_table(heads, [_summary(module, results) for module, results in swept.items()])
    results = {label: row for found in swept.values() for label, row in found.items()}
    worst = sorted(results.items(), key=lambda item: _ratio(item[1]))[:WORST]
    print()
    print_table(
        ["worst ratios", "culean, ns", "reference, ns", "speed-up"],
        [[label, f"{row['culean']:.0f}", f"{row['reference']:.0f}", f"{_ratio(row):.2f}"] for label, row in worst],
    )
    return results
