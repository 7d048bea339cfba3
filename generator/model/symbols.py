"""Lists a library's symbols, each with the version that its PFN typedef gives."""

import re
from collections import defaultdict

from ..parse.ctype import Header, Named
from ..parse.entries import FunctionEntry, VariantEntry
from ..parse.rules import Rules
from .api import Symbol

_TYPEDEF = re.compile(r"PFN_(\w+)_v(\d+)(_ptsz|_ptds)?")
_SUFFIX = re.compile(r"_v\d+$")


def _versions(header: Header) -> dict[tuple[str, bool], list[int]]:
    """(name, is per-thread) -> versions, oldest first."""
    versions = defaultdict(list)
    for found in filter(None, map(_TYPEDEF.fullmatch, header.typedefs)):
        versions[found[1], bool(found[3])].append(int(found[2]))
    return {key: sorted(numbers) for key, numbers in versions.items()}


def _set_version(symbol: Symbol, version: int, versions: dict[tuple[str, bool], list[int]]) -> None:
    """The per-thread twin of an ABI is the first one from its version on: 7000 for those that are older."""
    later = [number for number in versions[symbol.request, False] if number > version]
    twins = [number for number in versions.get((symbol.request, True), ()) if number >= version]
    symbol.version = symbol.per_thread_version = version
    symbol.pointer_type = f"PFN_{symbol.request}_v{version}"
    if twins and not (later and later[0] <= twins[0]):
        symbol.per_thread_version = twins[0]


def _add_versions(symbols: dict[str, Symbol], header: Header, rules: Rules) -> None:
    versions = _versions(header)
    siblings = defaultdict(list)
    for symbol in symbols.values():
        symbol.request = _SUFFIX.sub("", symbol.name)
        siblings[symbol.request].append(symbol)
    for request, group in siblings.items():
        declared = sorted((symbol for symbol in group if symbol.name in header.functions), key=lambda item: item.name)
        known = versions.get((request, False), [])
        if len(known) < len(declared):
            raise rules.error(f"{request} has fewer PFN typedefs than prototypes")
        # A header declares only the newest ABIs of a function.
        for symbol, version in zip(declared, known[len(known) - len(declared) :], strict=True):
            _set_version(symbol, version, versions)
            if later := rules.about("functions", FunctionEntry, [api_name(header, symbol.name)]).version:
                symbol.version = symbol.per_thread_version = later
        for symbol in group:
            if symbol not in declared:
                _set_version(symbol, int(symbol.pointer_type.rpartition("_v")[2]), versions)


def api_name(header: Header, name: str) -> str:
    """The name that C code calls a function by, which is also its name in api/."""
    return header.aliases.get(name, name)


def keys_of(rules: Rules, name: str) -> list[str]:
    """The names whose entries apply to a function, its own last."""
    return [_SUFFIX.sub("", name), name] if rules.about("functions", FunctionEntry, [name]).inherits else [name]


def read_symbols(header: Header, rules: Rules, variants: dict[str, VariantEntry] | None = None) -> dict[str, Symbol]:
    """With `variants` in place of the table's, no function is excluded."""
    symbols = {
        name: Symbol(name, item.signature, f"typeof(&{name})", item.doc, is_inline=item.is_inline)
        for name, item in header.functions.items()
        if variants is not None or not rules.about("functions", FunctionEntry, [api_name(header, name)]).exclude
    }
    for name, variant in (rules.named("variants", VariantEntry) if variants is None else variants).items():
        if variant.prototype:
            signature = header.callback_of(Named(variant.prototype))
            if not signature:
                raise rules.error(f"{name}: {variant.prototype} is no function pointer type")
            doc = next((item.doc for item in symbols.values() if api_name(header, item.name) == variant.of), "")
            symbols[name] = Symbol(name, signature, variant.prototype, doc)
    if rules.library.versioned:
        _add_versions(symbols, header, rules)
    return symbols
