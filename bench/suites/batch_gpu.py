"""culean.Batch beside a C loop, plain Kernel calls, torch's graph and Triton. Needs torch. `--match` picks a part."""

import argparse
import importlib

from bench import turns


def main(options: argparse.Namespace) -> dict[str, turns.Row]:
    results: dict[str, turns.Row] = {}
    for label, part in importlib.import_module("bench.batches").PARTS.items():
        if options.match in label:
            found = part(options.rounds)
            heads = list(next(iter(found.values())))
            rows = [[name, *(f"{row[head]:,.1f}" for head in heads)] for name, row in found.items()]
            turns.print_table([label, *heads], rows)
            print(flush=True)
            results |= found
    return results
