"""Turns the header's list of a function's C parameters into its Python arguments and results."""

import textwrap
from collections.abc import Iterable

from ..parse.doxygen import PARAMETERS
from .api import Function


def _section(title: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = [
        textwrap.fill(f"{name}: {text}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8, break_long_words=False)
        if text
        else f"    {name}"
        for name, text in rows
    ]
    return "\n".join([f"{title}:", *lines]) if lines else ""


def function_docstring(function: Function) -> str:
    text, _, listed = f"\n{function.doc}".partition(f"\n{PARAMETERS}\n")
    about = {name.strip(): words.strip() for name, _, words in (line.partition(":") for line in listed.splitlines())}
    arguments = [(item.name, about[item.c_name]) for item in function.arguments if about.get(item.c_name)]
    results = [(item.name, about.get(item.c_name, "")) for item in function.results if item.c_name != "return"]
    if not function.flags & {"raises", "bare"} and len(results) == len(function.results):
        results.insert(0, ("status", "Zero on success." + " Otherwise each output is None." * bool(results)))
    # A hook of its own may give something else than the C outputs.
    returns = "" if function.annotation else _section("Returns", results)
    return "\n\n".join(filter(None, [text.strip(), _section("Args", arguments), returns]))
