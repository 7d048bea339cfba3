"""Reads one file of api/ and answers what it says about a name. api/README.md describes the format."""

import collections
import fnmatch
import functools
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .ctype import GeneratorError
from .headers import ROOT

Options = dict[str, Any]

DIALECTS = ("status", "raising")
# Whether a parameter is an argument, and whether it is a result.
DIRECTIONS = {"in": (True, False), "out": (False, True), "inout": (True, True), "hidden": (False, False)}
POINTER_FLAGS = {"in_place", "optional", "retained", "takes_address", "path", "takes_bytes", "required", "written"}
_SHAPE = f"name type container length sets callback address annotation {' '.join(POINTER_FLAGS)}"
# The keys that the entries of each table may have. The entries of these tables are named by patterns.
_KEYS = {
    "functions": "exclude name run after subject call returns bare doc annotation order version",
    "parameters": f"{_SHAPE} kind direction filled ask default other second attributes detail takes gives fills"
    " on_host on_failure",
    "members": f"{_SHAPE} access hidden active initial preset hexadecimal detail on_host as_column reads_first",
    "types": "exclude name family base plain prefix sequence dtype methods failure also also_prefix internal",
    "enumerators": "exclude name also error",
}
_NAMED_KEYS = {
    "modules": """dialect doc constants not_constants constant_prefixes error error_prefixes prefixes type_prefixes
        keep_versions words reserved_parameters reserved_members take_addresses text chars bytes numbers
        extra_methods error_slots explain finish earlier reserved_until""",
    "variants": "of prototype dialect",
    "groups": "members prefix suffix type doc",
}
_LIBRARY_KEYS = """name install file soname headers defines status versioned links archives
    archive_sources resolve version describe too_small keep_gil without_subject"""
_CONTAINERS = ("list", "numpy", "memoryview", "structs")
# What a value of those tables may be, where that is not any text. `false` withdraws any key.
_FLAGS = f"{' '.join(POINTER_FLAGS)} address bare hidden hexadecimal as_column reads_first sequence internal plain"
_VALUES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    **dict.fromkeys(_FLAGS.split(), ("true or false", lambda value: value is True)),
    **dict.fromkeys(("exclude", "on_host"), ("true or text", lambda value: value is True or isinstance(value, str))),
    **dict.fromkeys(("takes", "gives", "order", "also"), ("a list", lambda value: isinstance(value, list))),
    "version": ("an int", lambda value: type(value) is int),
    "direction": ("in, out, inout or hidden", lambda value: value in list(DIRECTIONS)),
    "container": ("list, numpy, memoryview or structs", lambda value: value in _CONTAINERS),
    # A call borrows its default, which is safe only for the ints that CPython keeps for good.
    "default": ('an int from -5 to 256, or "None"', lambda value: value in ("None", *range(-5, 257))),
}


def libraries() -> list[str]:
    return sorted(path.parent.name for path in ROOT.glob("api/*/table.toml"))


def expand(pattern: str) -> list[str]:
    """Expands `{a,b}` as a shell does."""
    found = re.search(r"\{([^{}]*)\}", pattern)
    if not found:
        return [pattern]
    head, tail = pattern[: found.start()], pattern[found.end() :]
    return [text for choice in found[1].split(",") for text in expand(head + choice + tail)]


def _alternatives(pattern: str) -> Iterator[str]:
    """Each word, and each word with one of its `{a,b}` narrowed to one choice."""
    for word in pattern.split():
        yield word
        for found in re.finditer(r"\{([^{}]*)\}", word):
            yield from (word[: found.start()] + choice + word[found.end() :] for choice in found[1].split(","))


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(text) for word in pattern.split() for text in expand(word)))


def matches(pattern: str, name: str) -> bool:
    return bool(_compiled(pattern).match(name))


class Rules:
    def __init__(self, library: str) -> None:
        self.name = library
        self.file = f"api/{library}/table.toml"
        self.tables: dict[str, Options] = tomllib.loads((ROOT / self.file).read_text(encoding="utf-8"))
        self.library = self.tables["library"]
        self._matched: dict[tuple[str, str], set[str]] = collections.defaultdict(set)
        self._check_keys("the file", self.tables, " ".join([*_KEYS, *_NAMED_KEYS, "library", "attributes"]))
        self._check_keys("[library]", self.library, _LIBRARY_KEYS)
        for table, allowed in (_KEYS | _NAMED_KEYS).items():
            for pattern, entry in self.table(table).items():
                for part in (entry, *(entry.get(name, {}) for name in DIALECTS)):
                    self._check_keys(f"[{table}] {pattern}", part, " ".join([allowed, *DIALECTS]))
                    if table in _KEYS:
                        self._check_values(f"[{table}] {pattern}", part)

    def _check_values(self, where: str, entry: Options) -> None:
        for key, value in entry.items():
            expected, suits = _VALUES.get(key, ("text", lambda value: isinstance(value, str)))
            if key not in DIALECTS and value is not False and not suits(value):
                raise self.error(f"{where}: `{key}` must be {expected}, not {value!r}")

    def _check_keys(self, where: str, entry: Options, allowed: str) -> None:
        if unknown := entry.keys() - allowed.split():
            raise self.error(f"{where}: unknown keys {sorted(unknown)}")

    def error(self, message: str) -> GeneratorError:
        return GeneratorError(f"{self.file}: {message}")

    def table(self, name: str) -> Options:
        return self.tables.get(name, {})

    def about(self, table: str, names: Iterable[str], dialect: str) -> Options:
        """Merges, in the file's order, every entry that matches one of `names`. `false` withdraws a key."""
        options: Options = {}
        names = tuple(names)
        for pattern, entry in self.table(table).items():
            if any(map(_compiled(pattern).match, names)):
                self._matched[table, pattern].update(names)
                options |= {key: value for key, value in entry.items() if key not in DIALECTS}
                options |= entry.get(dialect, {})
        return options

    def lists(self, key: str, names: Iterable[str], within: Options | None = None) -> bool:
        """Whether a list of patterns, in [library] unless `within` is given, has one of `names`."""
        names = tuple(names)
        found = [item for item in (within or self.library).get(key, ()) if any(map(_compiled(item).match, names))]
        for item in found:
            self._matched[key, item].update(names)
        return bool(found)

    def attributes(self, name: str) -> Options:
        self._matched["attributes", name].add(name)
        return dict(self.table("attributes")[name])

    def check_all_used(self) -> None:
        entries = [(table, pattern) for table in _KEYS for pattern in self.table(table)]
        entries += [(key, item) for key in ("keep_gil", "without_subject") for item in self.library.get(key, ())]
        for module in self.table("modules").values():
            entries += [(key, item) for key in ("constants", "not_constants") for item in module.get(key, ())]
        unused = [
            f"{table}: {alternative}"
            for table, pattern in entries
            for alternative in _alternatives(pattern)
            if not any(matches(alternative, name) for name in self._matched[table, pattern])
        ]
        unused += [f"attributes: {name}" for name in self.table("attributes") if not self._matched["attributes", name]]
        if unused:
            raise self.error("nothing in the headers matches\n  " + "\n  ".join(unused))
