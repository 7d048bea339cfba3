"""Times culean, NVIDIA's cuda-bindings and C side by side: `python -m bench --help`.

Each package runs in its own process. They take turns on one core, since a machine's speed drifts, and the medians
are compared. A file in bench/suites defines `SUITE`, or `main(options)` where it times something else.
"""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Operation:
    """In the C fields, `$name` is the value of `int(name)` after the suite's set-up, as a uintptr_t."""

    statement: str
    name: str = ""  # the statement, unless that is too long to read
    c: str = ""  # the same work as C statements, for the C loop
    # For the floor: the C expression for the Python result. The floor is a bare wrapper that is handed the
    # statement's arguments and reads none, releases the GIL, runs `c`, and builds this.
    floor: str = ""
    after: str = ""  # runs between timings, to drain a stream for instance
    most_loops: int = 1 << 30

    @property
    def label(self) -> str:
        return self.name or self.statement


@dataclass(frozen=True)
class Suite:
    setup: str  # Python, run by both packages; `ok(result)` unpacks a status tuple
    operations: Sequence[Operation]
    fakes: Sequence[str] = ()  # the libraries of api/ to replace
    c_prelude: str = ""  # includes and globals
    c_links: Sequence[str] = ()  # linker arguments; the fakes and the driver need none
