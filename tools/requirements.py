"""Prints the build requirements and the named dependency groups of pyproject.toml, one to a line."""

import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))


def group(name: str) -> Iterator[str]:
    for item in project["dependency-groups"][name]:
        yield from [item] if isinstance(item, str) else group(item["include-group"])


grouped = [item for name in sys.argv[1:] for item in group(name)]
print(*project["build-system"]["requires"], *project["project"]["dependencies"], *grouped, sep="\n")
