"""`line_coverage.py BUILD PERCENT` lists the lines of C that a build has not run, and fails below PERCENT."""

import collections
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def lines_run(build: Path) -> dict[Path, dict[int, bool]]:
    """A header's line counts once, and as run if any file that includes it ran it."""
    command = [os.environ.get("GCOV", "gcov"), "--json-format", "--stdout", *map(str, build.rglob("*.gcno"))]
    reports = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    found: dict[Path, dict[int, bool]] = collections.defaultdict(lambda: collections.defaultdict(bool))
    for report in map(json.loads, reports):
        for file in report["files"]:
            path = Path(report["current_working_directory"], file["file"]).resolve()
            for line in file["lines"] if {ROOT / "src", ROOT / "api"} & set(path.parents) else ():
                found[path][line["line_number"]] |= line["count"] > 0
    return found


def main(build: str, least: str) -> None:
    files = lines_run(Path(build))
    for path, lines in sorted(files.items()):
        if missed := sorted(number for number, was_run in lines.items() if not was_run):
            print(f"{path.relative_to(ROOT)}: never run:", *missed)
    every = [was_run for lines in files.values() for was_run in lines.values()]
    percent = 100 * sum(every) / len(every)
    print(f"{sum(every)} of {len(every)} lines were run: {percent:.1f}%")
    if percent < float(least):
        sys.exit(f"error: line coverage is below {least}%")


if __name__ == "__main__":
    main(*sys.argv[1:])
