"""Builds the model of a library's Cython-level module from its own model and api/cython/modules.toml."""

import copy
import functools
import tomllib
from dataclasses import dataclass, replace

from .ctype import CType, Declaration, GeneratorError, Header, Named, Pointer, Signature
from .headers import ROOT, read_headers
from .model import Library, Symbol
from .rules import Options, Rules, matches
from .symbols import api_name, read_symbols

_FILE = "api/cython/modules.toml"
_KEYS = {"include", "cimport", "declares", "functions", "omit", "plain_names", "failure"}
_KEYS |= {"unmangled", "extra", "elsewhere", "parameters", "before"}
_EFFECTS = {"cl_run_create": "creating", "cl_run_destroy": "destroying"}


@dataclass
class Capsule:
    name: str
    symbol: Symbol
    place: str  # the C expression for its cl_symbol; '' where the library has none for it
    signature: Signature  # as Cython modules see it
    failure: str  # the C expression that it returns along with an exception; '' where any value may come with one
    effect: str  # 'creating' or 'destroying' for a handle in the registry, or ''
    handle: str  # the parameter that points at that handle
    before: str  # a C function that gets the same arguments first, or ''


@dataclass
class CythonModule:
    name: str  # qualified
    library: Library
    capsules: list[Capsule]
    status: str
    failure: int | str
    include: list[str]  # the headers that a module which cimports this one is compiled with
    included: set[str]  # the types that those declare
    cimported: dict[str, str]  # type -> the module whose .pxd declares it
    declares: list[str]
    unmangled: list[str]

    def defines(self, name: str) -> bool:
        """Whether the .pxd has to define this type itself."""
        header = self.library.header
        is_known = name in header.typedefs or name in header.records or name in header.enums
        return is_known and name not in self.included

    def keeps_c_name(self, name: str) -> bool:
        """Cython renames what a .pxd defines, which keeps it clear of the headers, unless it is told not to."""
        return not self.include or name in self.unmangled


@functools.cache
def _tables() -> dict[str, Options]:
    return tomllib.loads((ROOT / _FILE).read_text(encoding="utf-8"))


def module_names(library: str) -> list[str]:
    return [f"cy{library}"] if library in _tables() else []


def _types_in(files: list[str]) -> set[str]:
    header = read_headers(files) if files else Header()
    return {*header.typedefs, *header.records, *header.enums}


def _parse_type(text: str) -> CType:
    """A name, with `const` before it and stars after it."""
    if text.endswith("*"):
        return Pointer(_parse_type(text[:-1].strip()))
    return Named(text.removeprefix("const "), text.startswith("const "))


def _without_const_pointers(ctype: CType) -> CType:
    return Pointer(_without_const_pointers(ctype.target)) if isinstance(ctype, Pointer) else ctype


def _symbols(library: Library, options: Options) -> dict[str, Symbol]:
    """Every function of the headers, also those that Python does without, and the older ABIs."""
    header, rules = library.header, Rules(library.name)
    for entry in rules.table("functions").values():
        entry.pop("exclude", None)
    extra = options.get("extra", {})
    rules.tables["variants"] = {
        name: {"of": name.rpartition("_v")[0], "prototype": prototype}
        for name, prototype in extra.items()
        if prototype not in header.functions
    }
    symbols = read_symbols(header, rules)
    for name in sorted(extra.keys() - symbols.keys()):
        symbols[name] = copy.copy(symbols[extra[name]])
        symbols[name].name = name
    return symbols


class _Capsules:
    def __init__(self, library: Library, options: Options, status: str) -> None:
        self.header, self.options, self.status = library.header, options, status
        self.places = {item.name: f"cl_{library.name}_symbols[CL_INDEX_{item.name}]" for item in library.symbols}
        self.places |= options.get("elsewhere", {})
        functions = (function for module in library.modules for function in module.functions)
        self.effects = {
            item.symbol.name: (_EFFECTS[item.run], item.subject) for item in functions if item.run in _EFFECTS
        }
        self.unused = set(options.get("parameters", ()))

    def parameter(self, function: str, parameter: Declaration) -> Declaration:
        for pattern, text in self.options.get("parameters", {}).items():
            if matches(pattern, f"{function}.{parameter.name}"):
                self.unused.discard(pattern)
                return replace(parameter, type=_parse_type(text))
        ctype = _without_const_pointers(parameter.type)
        return replace(parameter, type=Named(ctype.name) if isinstance(ctype, Named) else ctype)

    def failure(self, result: CType) -> str:
        record = self.header.record_of(result)
        leading = record.members[0].type if record else result
        if self.header.resolve(leading) == self.header.resolve(Named(self.status)):
            return str(self.options["failure"])
        return "NULL" if isinstance(result, Pointer) else ""

    def capsule(self, symbol: Symbol) -> Capsule:
        name = api_name(self.header, symbol.name) if self.options.get("plain_names") else symbol.name
        result = symbol.signature.result
        signature = Signature(result, tuple(self.parameter(name, item) for item in symbol.signature.parameters))
        effect, handle = self.effects.get(symbol.name, ("", ""))
        place, before = self.places.get(symbol.name, ""), self.options.get("before", {}).get(name, "")
        return Capsule(name, symbol, place, signature, self.failure(result), effect, handle, before)


def build_cython(library: Library) -> CythonModule:
    options, status = _tables()[library.name], Rules(library.name).library["status"]
    if unknown := options.keys() - _KEYS:
        raise GeneratorError(f"{_FILE}: [{library.name}] has the unknown keys {sorted(unknown)}")
    builder = _Capsules(library, options, status)
    capsules = [
        builder.capsule(symbol)
        for name, symbol in _symbols(library, options).items()
        if matches(options.get("functions", "*"), name) and not matches(options.get("omit", "-"), name)
    ]
    if builder.unused:
        raise GeneratorError(f"{_FILE}: nothing in the headers matches {sorted(builder.unused)}")
    return CythonModule(
        name=f"cuda.bindings.cy{library.name}",
        library=library,
        capsules=capsules,
        status=status,
        failure=options["failure"],
        include=options.get("include", []),
        included=_types_in(options.get("include", [])),
        cimported={
            name: f"cuda.bindings.cy{other}"
            for other in options.get("cimport", ())
            for name in _types_in(_tables()[other]["include"])
        },
        declares=options.get("declares", []),
        unmangled=options.get("unmangled", []),
    )
