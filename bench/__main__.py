"""The command line of the benchmarks."""

import argparse
import importlib
import json
import os
import pkgutil
from pathlib import Path

from . import suites, turns


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench", description="Times culean beside cuda-bindings and C.")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(known)}; by default all that need no GPU")
    parser.add_argument("--gpu", action="store_true", help="by default, run those that need a GPU")
    parser.add_argument("--match", default="", help="only the operations whose name has this text")
    parser.add_argument("--rounds", type=int, default=15, help="turns that each variant gets")
    parser.add_argument("--core", type=int, default=max(os.sched_getaffinity(0)), help="the core to time on")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(known):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    results = {}
    for name in options.suites or [name for name in known if name.endswith("_gpu") == options.gpu]:
        module = importlib.import_module(f"{suites.__name__}.{name}")
        print(f"\n## {name}\n", flush=True)
        results[name] = module.main(options) if hasattr(module, "main") else turns.run(name, module.SUITE, options)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1), encoding="utf-8")


main()
