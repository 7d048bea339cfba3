"""Shows what the generator has made of a table: for one function, and for every pointer of a library."""

import json
from collections.abc import Iterator

from .ctype import GeneratorError, Pointer
from .headers import ROOT
from .model import Function, Library, Parameter
from .rules import DIRECTIONS, Rules

_DIRECTIONS = {roles: name for name, roles in DIRECTIONS.items()}


def _classification(parameter: Parameter) -> str:
    extents = {"length": parameter.length, "filled": parameter.filled, "ask": parameter.ask and parameter.ask.name}
    words = [_DIRECTIONS[parameter.is_argument, parameter.is_result], parameter.kind or "value"]
    return " ".join(words + sorted(parameter.flags) + [f"{key}=({value})" for key, value in extents.items() if value])


def resolved(library: Library) -> str:
    """A line for each pointer, or one for each dialect where they differ."""
    found: dict[str, dict[str, str]] = {}
    for module in library.modules:
        for function in module.functions:
            for item in function.parameters:
                if isinstance(library.header.resolve(item.ctype), Pointer) and not library.header.is_opaque(item.ctype):
                    found.setdefault(f"{function.key}.{item.c_name}", {})[module.dialect] = _classification(item)
    lines = {
        f"{key}{f' [{dialect}]' * (len(set(texts.values())) > 1)}: {text}\n"
        for key, texts in found.items()
        for dialect, text in texts.items()
    }
    return "".join(sorted(lines))


def write_resolved(library: Library) -> None:
    (ROOT / "api" / library.name / "resolved.txt").write_text(resolved(library), encoding="utf-8")


def check_resolved(library: Library) -> None:
    path = ROOT / "api" / library.name / "resolved.txt"
    if not path.exists() or path.read_text(encoding="utf-8") != resolved(library):
        raise GeneratorError(f"{path} is out of date: run `python -m generator resolve`, and read the diff")


def _entries(rules: Rules, table: str, keys: list[str], dialect: str) -> str:
    options = rules.about(table, keys, dialect)
    return ", ".join(f"{key} = {json.dumps(value)}" for key, value in options.items()) or "no entry"


def _explained(rules: Rules, function: Function, dialect: str) -> Iterator[str]:
    original = rules.table("variants").get(function.key, {}).get("of")
    keys = [original, function.key] if original else [function.key]
    yield f"  {_entries(rules, 'functions', keys, dialect)}"
    for item in function.parameters:
        entries = _entries(rules, "parameters", [f"{key}.{item.c_name}" for key in keys], dialect)
        yield f"  {item.c_name}: {_classification(item)}  <- {entries}"


def explain(library: Library, name: str) -> Iterator[str]:
    """The merged entries of a function, which may go by its C or its Python name."""
    rules = Rules(library.name)
    for module in library.modules:
        for function in module.functions:
            if name in (function.key, function.name, function.symbol.name):
                yield f"{module.name}.{function.name}, from {rules.file}"
                yield from _explained(rules, function, module.dialect)
