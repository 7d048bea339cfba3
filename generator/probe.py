"""Asks the C compiler for the values of constant expressions. Nothing is run, so this works when cross-compiling."""

import re
import subprocess
from collections.abc import Iterable

from .ctype import GeneratorError
from .headers import compiler, include_folders


def values_of(includes: str, expressions: Iterable[str]) -> dict[str, int]:
    """Each value reaches the assembly text in two halves and a sign, which every target can print."""
    wanted = list(dict.fromkeys(expressions))
    statements = "".join(
        f'__asm__("\\n.ascii \\"culean %0 %1 %2\\"" :: "i"((int)((unsigned long long)({item}) >> 32)), '
        f'"i"((int)(unsigned long long)({item})), "i"((__int128)({item}) < 0));\n'
        for item in wanted
    )
    folders = [f"-I{folder}" for folder in include_folders()]
    command = [*compiler(), "-S", "-w", "-xc", *folders, "-o", "-", "-"]
    source = f"{includes}void probe(void) {{\n{statements}}}\n"
    done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if done.returncode:
        raise GeneratorError(done.stderr)
    rows = [map(int, re.findall(r"-?\d+", row)) for row in re.findall(r'"culean ([^"]*)"', done.stdout)]
    values = [((high % 2**32) << 32 | low % 2**32) - (negative << 64) for high, low, negative in rows]
    return dict(zip(wanted, values, strict=True))
