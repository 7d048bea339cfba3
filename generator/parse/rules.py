"""Reads one file of api/ and answers what it says about a name. api/README.md describes the format."""

import collections
import contextlib
import fnmatch
import functools
import re
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from .ctype import GeneratorError
from .entries import LibraryEntry, ModuleEntry, Options, read
from .toolkits import MAJORS, ROOT, Toolkit, is_for_windows

DIALECTS = ("status", "raising")
# The tables whose entries are named by patterns, and the others.
_PATTERNED = ("functions", "parameters", "members", "types", "enumerators")
_NAMED = ("library", "modules", "cython", "kinds", "variants", "groups", "attributes")
_Entry = TypeVar("_Entry")


def libraries() -> list[str]:
    """Those that the target has."""
    names = sorted(path.parent.name for path in ROOT.glob("api/*/table.toml"))
    return [name for name in names if not is_for_windows() or Rules(name).library.windows]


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
    return re.compile("|".join(fnmatch.translate(text) for word in pattern.split() for text in expand(word)) or "(?!)")


def matches(pattern: str, name: str) -> bool:
    return bool(_compiled(pattern).match(name))


def _bound(entry: Options, key: str, otherwise: int) -> tuple[int, ...]:
    text = entry.get(key, f"{otherwise}.0")
    if not isinstance(text, str) or not re.fullmatch(r"\d+\.\d+", text):
        raise GeneratorError(f'`{key}` must be a CUDA version such as "12.9", not {text!r}')
    return tuple(map(int, text.split(".")))


def _suits_target(entry: Options) -> bool:
    if entry.get("only", "windows") != "windows":
        raise GeneratorError(f'`only` must be "windows", not {entry["only"]!r}')
    return "only" not in entry or is_for_windows()


class Rules:
    """A library's table as it applies to the headers of one major version of CUDA."""

    def __init__(self, library: str, major: int = MAJORS[-1]) -> None:
        self.name = library
        self.file = f"api/{library}/table.toml"
        self.tables: dict[str, Options] = tomllib.loads((ROOT / self.file).read_text(encoding="utf-8"))
        if unknown := self.tables.keys() - {*_PATTERNED, *_NAMED}:
            raise self.error(f"unknown tables {sorted(unknown)}")
        with self.at("[library]"):
            self.library = read(LibraryEntry, self.tables["library"])
            if is_for_windows():
                self.library = read(LibraryEntry, self.tables["library"] | self.library.windows)
        self.toolkit = Toolkit(major if self.library.each_major else MAJORS[-1])
        self.is_newest = self.toolkit.major == MAJORS[-1]
        self.modules = self.named("modules", ModuleEntry)
        self._entries: dict[str, list[tuple[str, Options]]] = {}
        self._matched: dict[tuple[str, str], set[str]] = collections.defaultdict(set)

    def error(self, message: str) -> GeneratorError:
        return GeneratorError(f"{self.file}: {message}")

    @contextlib.contextmanager
    def at(self, where: str) -> Iterator[None]:
        """Adds the file and the place to an error that has neither."""
        try:
            yield
        except GeneratorError as error:
            raise (error if str(error).startswith(self.file) else self.error(f"{where}: {error}")) from None

    def applying(self, where: str, given: Any) -> list[Options]:
        """An entry, or those in a list of them, whose `since`, `until` and `only` include this toolkit."""
        entries = given if isinstance(given, list) else [given]
        with self.at(where):
            if not all(isinstance(entry, dict) for entry in entries):
                raise GeneratorError("expected a table, or a list of tables")
            if not all(isinstance(entry.get(name, {}), dict) for entry in entries for name in DIALECTS):
                raise GeneratorError("what applies to one dialect must be a table")
            return [
                entry
                for entry in entries
                if _suits_target(entry)
                if not entry.keys() & {"since", "until"}
                or _bound(entry, "since", 0) <= self.toolkit.version <= _bound(entry, "until", 99)
            ]

    @staticmethod
    def merged(entries: Iterable[Options], dialect: str = "") -> Options:
        options: Options = {}
        for entry in entries:
            options |= {key: value for key, value in entry.items() if key not in (*DIALECTS, "since", "until", "only")}
            options |= entry.get(dialect, {})
        return options

    def entry(self, where: str, cls: type[_Entry], given: Any, dialect: str = "") -> _Entry | None:
        entries = self.applying(where, given)
        with self.at(where):
            return read(cls, self.merged(entries, dialect)) if entries else None

    def named(self, table: str, cls: type[_Entry]) -> dict[str, _Entry]:
        found = {
            name: self.entry(f"[{table}] {name}", cls, given) for name, given in self.tables.get(table, {}).items()
        }
        return {name: entry for name, entry in found.items() if entry}

    def _patterned(self, table: str) -> list[tuple[str, Options]]:
        if table not in self._entries:
            rows = self.tables.get(table, {}).items()
            self._entries[table] = [(key, item) for key, row in rows for item in self.applying(f"[{table}] {key}", row)]
        return self._entries[table]

    def options(self, table: str, names: Iterable[str], dialect: str = "") -> Options:
        """Merges, in the file's order, every entry that matches one of `names`."""
        names = tuple(names)
        found = [row for row in self._patterned(table) if any(map(_compiled(row[0]).match, names))]
        for pattern, _ in found:
            self._matched[table, pattern].update(names)
        return self.merged((entry for _, entry in found), dialect)

    def about(self, table: str, cls: type[_Entry], names: Iterable[str], dialect: str = "") -> _Entry:
        names = tuple(names)
        with self.at(f"[{table}] {names[-1]}"):
            return read(cls, self.options(table, names, dialect))

    def lists(self, patterns: Iterable[str], names: Iterable[str]) -> bool:
        """Whether one of these patterns, which are a key's value, matches one of `names`."""
        names = tuple(names)
        found = [item for item in patterns if any(map(_compiled(item).match, names))]
        for item in found:
            self._matched["a list", item].update(names)
        return bool(found)

    def use(self, table: str, name: str) -> None:
        """Notes that an entry of `attributes` or `kinds` is needed."""
        if name not in self.tables.get(table, {}):
            raise GeneratorError(f"[{table}] has no {name}")
        self._matched[table, name].add(name)

    def check_all_used(self) -> None:
        """Each entry is held to the newest headers that it applies to. Older ones may lack what it names."""
        entries = [
            (table, pattern)
            for table in _PATTERNED
            for pattern, entry in self._patterned(table)
            if self.is_newest or "until" in entry
        ]
        unused = []
        if self.is_newest:
            listed = [item for module in self.modules.values() for item in module.constants + module.not_constants]
            entries += [("a list", item) for item in self.library.keep_gil + listed]
            named = [(table, name) for table in ("attributes", "kinds") for name in self.tables.get(table, {})]
            unused = [f"{table}: {name}" for table, name in named if not self._matched[table, name]]
        unused += [
            f"{table}: {alternative}"
            for table, pattern in entries
            for alternative in _alternatives(pattern)
            if not any(matches(alternative, name) for name in self._matched[table, pattern])
        ]
        if unused:
            raise self.error("nothing in the headers matches\n  " + "\n  ".join(unused))
