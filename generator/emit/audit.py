"""Shows what the generator has made of a table: for one function, and for every pointer of a library."""

import json
from collections.abc import Iterator

from ..model.api import Function, Library, Parameter
from ..model.kinds import DIRECTIONS
from ..model.symbols import keys_of
from ..parse.ctype import GeneratorError, Pointer
from ..parse.entries import VariantEntry
from ..parse.rules import Rules
from ..parse.toolkits import ROOT

_DIRECTIONS = {roles: name for name, roles in DIRECTIONS.items()}


def _classification(parameter: Parameter) -> str:
    extents = {"length": parameter.length, "filled": parameter.filled, "ask": parameter.ask and parameter.ask.name}
    words = [_DIRECTIONS[parameter.is_argument, parameter.is_result], parameter.kind.key or "value"]
    return " ".join(words + sorted(parameter.flags) + [f"{key}=({value})" for key, value in extents.items() if value])


def _lines(library: Library) -> set[str]:
    """A line for each pointer, or one for each dialect where they differ."""
    found: dict[str, dict[str, str]] = {}
    for module in library.modules:
        for function in module.functions:
            for item in function.parameters:
                if isinstance(library.header.resolve(item.ctype), Pointer) and not library.header.is_opaque(item.ctype):
                    found.setdefault(f"{function.key}.{item.c_name}", {})[module.dialect] = _classification(item)
    return {
        f"{key}{f' [{dialect}]' * (len(set(texts.values())) > 1)}: {text}\n"
        for key, texts in found.items()
        for dialect, text in texts.items()
    }


def resolved(versions: list[Library]) -> str:
    """An earlier major version has a line only where it differs from the newest, which comes last."""
    newest = _lines(versions[-1])
    earlier = {
        line.replace(":", f" [CUDA {library.toolkit.major}]:", 1)
        for library in versions[:-1]
        for line in _lines(library) - newest
    }
    return "".join(sorted(newest | earlier))


def write_resolved(versions: list[Library]) -> None:
    (ROOT / "api" / versions[0].name / "resolved.txt").write_text(resolved(versions), encoding="utf-8")


def check_resolved(versions: list[Library]) -> None:
    path = ROOT / "api" / versions[0].name / "resolved.txt"
    if not path.exists() or path.read_text(encoding="utf-8") != resolved(versions):
        raise GeneratorError(f"{path} is out of date: run `python -m generator resolve`, and read the diff")


def _entries(rules: Rules, table: str, keys: list[str], dialect: str) -> str:
    options = rules.options(table, keys, dialect)
    return ", ".join(f"{key} = {json.dumps(value)}" for key, value in options.items()) or "no entry"


def _explained(rules: Rules, function: Function, dialect: str) -> Iterator[str]:
    variant = rules.named("variants", VariantEntry).get(function.key)
    keys = [*keys_of(rules, variant.of), function.key] if variant else keys_of(rules, function.key)
    yield f"  {_entries(rules, 'functions', keys, dialect)}"
    for item in function.parameters:
        entries = _entries(rules, "parameters", [f"{key}.{item.c_name}" for key in keys], dialect)
        yield f"  {item.c_name}: {_classification(item)}  <- {entries}"


def explain(library: Library, name: str) -> Iterator[str]:
    """The merged entries of a function, which may go by its C or its Python name."""
    rules = Rules(library.name, library.toolkit.major)
    for module in library.modules:
        for function in module.functions:
            if name in (function.key, function.name, function.symbol.name):
                yield f"{module.name}.{function.name}, from {rules.file} for CUDA {library.toolkit.major}"
                yield from _explained(rules, function, module.dialect)
