"""Builds the model of a library's Cython-level module from its own model and the table's `[cython]`."""

import copy
from dataclasses import dataclass, replace

from ..parse.ctype import CType, Declaration, Header, Named, Pointer, Signature
from ..parse.entries import CythonEntry, VariantEntry
from ..parse.headers import read_headers
from ..parse.rules import Rules, matches
from .api import Library, Releases, Symbol
from .symbols import api_name, read_symbols

_EFFECTS = {"cl_run_create": "creating", "cl_cudla_create": "creating", "cl_run_destroy": "destroying"}


@dataclass
class Capsule:
    name: str
    symbol: Symbol
    place: str  # the C expression for its cl_symbol; '' where the library has none for it
    signature: Signature  # as Cython modules see it
    earlier: tuple[Signature, Releases] | None  # as those of earlier releases see it
    failure: str  # the C expression that it returns along with an exception; '' where any value may come with one
    effect: str  # 'creating' or 'destroying' for a handle in the registry, or ''
    handle: str  # the parameter that points at that handle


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
    keeps_const: bool

    def defines(self, name: str) -> bool:
        """Whether the .pxd has to define this type itself."""
        header = self.library.header
        is_known = name in header.typedefs or name in header.records or name in header.enums
        return is_known and name not in self.included

    def keeps_c_name(self, name: str) -> bool:
        """Cython renames what a .pxd defines, which keeps it clear of the headers, unless it is told not to."""
        return not self.include or name in self.unmangled


def _entry(rules: Rules) -> CythonEntry:
    if not (entry := rules.entry("[cython]", CythonEntry, rules.tables.get("cython", []))):
        raise rules.error("[cython] is missing")
    return entry


def _types_in(library: Library, files: list[str]) -> set[str]:
    header = read_headers(library.toolkit, files) if files else Header()
    return {*header.typedefs, *header.records, *header.enums}


def _parse_type(text: str) -> CType:
    """A name, with `const` before it and stars after it."""
    if text.endswith("*"):
        return Pointer(_parse_type(text[:-1].strip()))
    return Named(text.removeprefix("const "), text.startswith("const "))


def _without_const_pointers(ctype: CType) -> CType:
    return Pointer(_without_const_pointers(ctype.target)) if isinstance(ctype, Pointer) else ctype


def _as_declared(parameter: Declaration) -> Declaration:
    ctype = _without_const_pointers(parameter.type)
    return replace(parameter, type=Named(ctype.name) if isinstance(ctype, Named) else ctype)


def _symbols(library: Library, rules: Rules, extra: dict[str, str]) -> dict[str, Symbol]:
    """Every function of the headers, also those that Python does without, and the older ABIs."""
    variants = {
        name: VariantEntry(name.rpartition("_v")[0], prototype)
        for name, prototype in extra.items()
        if prototype not in library.header.functions
    }
    symbols = read_symbols(library.header, rules, variants)
    for name in sorted(extra.keys() - symbols.keys()):
        symbols[name] = copy.copy(symbols[extra[name]])
        symbols[name].name = name
    return symbols


class _Capsules:
    def __init__(self, library: Library, options: CythonEntry, status: str) -> None:
        self.header, self.options, self.status = library.header, options, status
        self.places = {item.name: f"cl_{library.name}_symbols[CL_INDEX_{item.name}]" for item in library.symbols}
        self.places |= options.elsewhere
        functions = (function for module in library.modules for function in module.functions)
        self.effects = {
            item.symbol.name: (_EFFECTS[item.run.name], item.run.slots[0])
            for item in functions
            if item.run and item.run.name in _EFFECTS
        }
        self.unused = set(options.parameters)

    def parameter(self, function: str, parameter: Declaration) -> Declaration:
        for pattern, text in self.options.parameters.items():
            if matches(pattern, f"{function}.{parameter.name}"):
                self.unused.discard(pattern)
                return replace(parameter, type=_parse_type(text))
        return parameter if self.options.keeps_const else _as_declared(parameter)

    def failure(self, result: CType) -> str:
        record = self.header.record_of(result)
        leading = record.members[0].type if record else result
        if self.header.resolve(leading) == self.header.resolve(Named(self.status)):
            return str(self.options.failure)
        return "NULL" if isinstance(result, Pointer) else ""

    def capsule(self, symbol: Symbol) -> Capsule:
        name = api_name(self.header, symbol.name) if self.options.plain_names else symbol.name
        result = symbol.signature.result
        signature = Signature(result, tuple(self.parameter(name, item) for item in symbol.signature.parameters))
        declared = Signature(result, tuple(map(_as_declared, symbol.signature.parameters)))
        last = self.options.parameters_after
        earlier = (declared, Releases.up_to(last)) if last and declared != signature else None
        effect, handle = self.effects.get(symbol.name, ("", ""))
        place = self.places.get(symbol.name, "")
        return Capsule(name, symbol, place, signature, earlier, self.failure(result), effect, handle)


def build_cython(library: Library) -> CythonModule:
    rules = Rules(library.name, library.toolkit.major)
    options, status = _entry(rules), rules.library.status
    builder = _Capsules(library, options, status)
    capsules = [
        builder.capsule(symbol)
        for name, symbol in _symbols(library, rules, options.extra).items()
        if matches(options.functions, name) and not matches(options.omit, name)
    ]
    if builder.unused:
        raise rules.error(f"[cython]: nothing in the headers matches {sorted(builder.unused)}")
    return CythonModule(
        name=f"cuda.bindings.cy{library.name}",
        library=library,
        capsules=capsules,
        status=status,
        failure=options.failure,
        include=options.include,
        included=_types_in(library, options.include),
        cimported={
            name: f"cuda.bindings.cy{other}"
            for other in options.cimport
            for name in _types_in(library, _entry(Rules(other, library.toolkit.major)).include)
        },
        declares=options.declares,
        unmangled=options.unmangled,
        keeps_const=options.keeps_const,
    )
