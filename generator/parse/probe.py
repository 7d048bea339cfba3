"""Asks the C compiler for the values of constant expressions. Nothing is run, so this works when cross-compiling."""

import re
from collections.abc import Iterable

from .toolkits import Toolkit


def values_of(toolkit: Toolkit, includes: str, expressions: Iterable[str]) -> dict[str, int]:
    """Each value reaches the assembly text in two halves and a sign, which every target can print."""
    wanted = list(dict.fromkeys(expressions))
    statements = "".join(
        f'__asm__("\\n.ascii \\"culean %0 %1 %2\\"" :: "i"((int)((unsigned long long)({item}) >> 32)), '
        f'"i"((int)(unsigned long long)({item})), "i"((__int128)({item}) < 0));\n'
        for item in wanted
    )
    assembly = toolkit.compile(f"{includes}void probe(void) {{\n{statements}}}\n", "-S", "-w")
    rows = [map(int, re.findall(r"-?\d+", row)) for row in re.findall(r'"culean ([^"]*)"', assembly)]
    values = [((high % 2**32) << 32 | low % 2**32) - (negative << 64) for high, low, negative in rows]
    return dict(zip(wanted, values, strict=True))
