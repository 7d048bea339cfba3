"""Builds the model of one library from its headers and its file in api/."""

import builtins
import json

from . import names
from .build_functions import Functions
from .build_types import Types
from .ctype import Header, Named
from .headers import includes_of, read_headers
from .model import Error, Function, Library, Module, Symbol
from .releases import add_earlier_releases
from .rules import Options, Rules
from .symbols import api_name, read_symbols


def _functions(types: Types, symbols: dict[str, Symbol]) -> list[Function]:
    header, builder = types.header, Functions(types, symbols)
    declared = {api_name(header, name): symbol for name, symbol in symbols.items() if name in header.functions}
    built = [builder.function(symbol, [key]) for key, symbol in declared.items()]
    for name, variant in types.rules.table("variants").items():
        if variant.get("dialect", types.dialect) == types.dialect:
            symbol = symbols[name] if "prototype" in variant else declared[variant["of"]]
            built.append(builder.function(symbol, [variant["of"], name]))
    functions: dict[str, Function] = {}
    for function in filter(None, built):
        if functions.setdefault(function.name, function) is not function:
            raise types.rules.error(f"{function.key} and {functions[function.name].key} are both {function.name}")
    return list(functions.values())


def _errors(types: Types) -> list[Error]:
    enum = types.header.enum_of(Named(types.rules.library["status"]))
    assert enum
    errors = []
    for status, doc in list(enum.enumerators.items())[1:]:
        stem = names.camel_case(names.without_prefix(status, types.options.get("error_prefixes", ())))
        name = f"{stem.removesuffix('Error')}Error"
        if hasattr(builtins, name):
            name = types.options["error"].removesuffix("Error") + name
        if name := types.about("enumerators", status).get("error", name):
            errors.append(Error(name, status, doc))
    return errors


def _constants(header: Header, rules: Rules, options: Options) -> dict[str, str]:
    return {
        names.without_prefix(name, options.get("constant_prefixes", ())): name
        for name in header.macros
        if rules.lists("constants", [name], options) and not rules.lists("not_constants", [name], options)
    }


def _module(name: str, header: Header, rules: Rules, symbols: dict[str, Symbol]) -> Module:
    options = rules.table("modules")[name]
    types = Types(header, rules, options)
    types.export_all()
    functions = _functions(types, symbols)
    if not types.raising:
        types.exports |= types.numbered(set())
    former = add_earlier_releases(types)
    return Module(
        name=f"cuda.bindings.{name}",
        dialect=types.dialect,
        doc=options["doc"],
        status=None if types.raising else types.of(Named(rules.library["status"])),
        types=list(types.all.values()),
        exports=types.exports,
        dtypes=types.dtypes(),
        constants=_constants(header, rules, options),
        functions=functions,
        error=options.get("error", ""),
        errors=_errors(types) if types.raising else [],
        former=former,
        hooks={key: options[key] for key in ("extra_methods", "error_slots", "explain", "finish") if key in options},
    )


def build_library(name: str) -> Library:
    rules = Rules(name)
    options = rules.library
    header = read_headers(options["headers"], options.get("defines", ()))
    symbols = read_symbols(header, rules)
    modules = [_module(module, header, rules, symbols) for module in rules.table("modules")]
    rules.check_all_used()
    fields: dict[str, str] = {
        key: json.dumps(options[key]) for key in ("name", "file", "soname", "install") if key in options
    }
    fields |= {key: options[key] for key in ("resolve", "version", "describe", "too_small") if key in options}
    includes = includes_of(options["headers"], options.get("defines", ()))
    return Library(name, header, includes, list(symbols.values()), modules, fields)
