"""Builds the model of one library from its headers and its file in api/."""

import builtins
import json

from ..parse.ctype import Header, Named
from ..parse.entries import EnumeratorEntry, ModuleEntry, VariantEntry
from ..parse.headers import includes_of, read_headers
from ..parse.rules import Rules
from ..parse.toolkits import MAJORS
from . import names
from .api import Error, Function, Library, Module, Symbol
from .functions import build_function
from .parameters import Parameters
from .releases import add_earlier_releases
from .symbols import api_name, keys_of, read_symbols
from .types import Types


def _functions(types: Types, symbols: dict[str, Symbol]) -> list[Function]:
    header, builder = types.header, Parameters(types, symbols)
    declared = {api_name(header, name): symbol for name, symbol in symbols.items() if name in header.functions}
    variants = types.rules.named("variants", VariantEntry)
    variants = {name: item for name, item in variants.items() if item.dialect in (None, types.dialect)}
    replaced = {name for name, item in variants.items() if item.of != name}
    built = [
        build_function(builder, symbol, keys_of(types.rules, key))
        for key, symbol in declared.items()
        if key not in replaced
    ]
    for name, variant in variants.items():
        if variant.of not in declared:
            raise types.rules.error(f"[variants] {name}: {variant.of} is no function")
        symbol = symbols[name] if variant.prototype else declared[variant.of]
        built.append(build_function(builder, symbol, [*keys_of(types.rules, variant.of), name]))
    functions: dict[str, Function] = {}
    for function in filter(None, built):
        if functions.setdefault(function.name, function) is not function:
            raise types.rules.error(f"{function.key} and {functions[function.name].key} are both {function.name}")
    return list(functions.values())


def _errors(types: Types) -> list[Error]:
    enum = types.header.enum_of(Named(types.rules.library.status))
    assert enum
    errors = []
    for status, doc in list(enum.enumerators.items())[1:]:
        stem = names.camel_case(names.without_prefix(status, types.options.error_prefixes))
        name = f"{stem.removesuffix('Error')}Error"
        if hasattr(builtins, name):
            name = types.options.error.removesuffix("Error") + name
        given = types.rules.about("enumerators", EnumeratorEntry, [status], types.dialect).error
        if name := name if given is None else given:
            errors.append(Error(name, status, doc))
    return errors


def _constants(header: Header, rules: Rules, options: ModuleEntry) -> dict[str, str]:
    return {
        names.without_prefix(name, options.constant_prefixes): name
        for name in header.macros
        if name not in header.aliases.values()
        and rules.lists(options.constants, [name])
        and not rules.lists(options.not_constants, [name])
    }


def _module(name: str, header: Header, rules: Rules, symbols: dict[str, Symbol]) -> Module:
    options = rules.modules[name]
    types = Types(header, rules, options)
    types.export_all()
    functions = _functions(types, symbols)
    if not types.raising:
        types.exports |= types.numbered(set())
    former = add_earlier_releases(types)
    return Module(
        name=f"cuda.bindings.{name}",
        dialect=types.dialect,
        doc=options.doc,
        status=None if types.raising else types.of(Named(rules.library.status)),
        types=list(types.all.values()),
        exports=types.exports,
        dtypes=types.dtypes(),
        constants=_constants(header, rules, options),
        functions=functions,
        error=options.error,
        errors=_errors(types) if types.raising else [],
        former=former,
        hooks={key: getattr(options, key) for key in ("extra_methods", "error_slots", "explain", "finish")},
    )


def build_library(name: str, major: int = MAJORS[-1]) -> Library:
    rules = Rules(name, major)
    options = rules.library
    header = read_headers(rules.toolkit, options.headers, options.defines)
    symbols = read_symbols(header, rules)
    modules = [_module(module, header, rules, symbols) for module in rules.modules]
    rules.check_all_used()
    texts = {key: getattr(options, key) for key in ("name", "file", "soname", "cuda12_file", "install")}
    fields = {key: json.dumps(text) for key, text in texts.items() if text}
    fields |= {key: getattr(options, key) for key in ("resolve", "version", "describe", "too_small")}
    includes = includes_of(options.headers, options.defines)
    return Library(name, rules.toolkit, header, includes, list(symbols.values()), modules, fields)
