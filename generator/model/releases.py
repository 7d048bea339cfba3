"""Adds to a module what earlier releases of cuda-bindings had: the `earlier` tables of api/."""

from dataclasses import replace
from typing import TypeVar

from ..parse.entries import EarlierEntry, Options
from .api import Enumerator, Former, Member, Releases, Type, root_of
from .types import Types

_Row = TypeVar("_Row", Member, Enumerator)


def _add_row(rows: list[_Row], row: _Row) -> None:
    """The row replaces its namesakes, which are all newer, up to its last release."""
    namesakes = [other for other in rows if other.name == row.name]
    position = rows.index(namesakes[0]) if namesakes else len(rows)
    for other in namesakes:
        other.releases = replace(other.releases, since=max(other.releases.since, row.releases.until + 1))
    rows.insert(position, row)


def _owner(types: Types, key: str) -> tuple[Type, str]:
    owner, _, name = key.partition(".")
    if owner not in types.exports:
        raise types.rules.error(f"earlier: {key} is in no class")
    return root_of(types.exports[owner]), name


def _member(types: Types, struct: Type, name: str, entry: Options | str, releases: Releases) -> Member:
    if isinstance(entry, str):
        (present,) = (member for member in struct.members if member.name == entry)
        return replace(present, name=name, flags=present.flags - {"hidden"}, releases=releases)
    shape = types.named(entry["type"])
    access = "fixed" if shape.count else "view" if shape.form == "handle" else "value"
    return Member(name, name, shape, access, set(), "", releases=releases, offset=entry["offset"])


def _make_plain(enum: Type, releases: Releases) -> None:
    """The first name of a value is the one that its member goes by, and in these releases that is the last."""
    enum.int_enum_until = releases.until
    for row in {row.c_name: row for row in enum.enumerators}.values():
        first = next(other for other in enum.enumerators if other.c_name == row.c_name)
        if first is not row:
            enum.enumerators.insert(enum.enumerators.index(first), replace(row, releases=releases))
            row.releases = Releases(since=releases.until + 1)


def add_earlier_releases(types: Types) -> list[Former]:
    """Changes the members and enumerators in place. Returns the module's own names, those of older releases last."""
    names: list[Former] = []
    absent: set[str] = set()
    for text, given in sorted(types.options.earlier.items(), key=lambda item: -Releases.up_to(item[0]).until):
        releases, table = Releases.up_to(text), types.rules.entry(f"earlier.{text}", EarlierEntry, given)
        if not table:
            continue
        values: dict[str, int | str] = {**table.constants, **table.aliases}
        if table.absent is not None:
            absent.update(table.absent)
            values |= {name: item.name for name, item in types.numbered(absent).items()}
        names += [Former(name, value, releases) for name, value in values.items()]
        for enum in types.all.values() if table.plain_enums else ():
            if enum.form == "enum":
                _make_plain(enum, releases)
        for key, value in table.enumerators.items():
            enum, name = _owner(types, key)
            _add_row(enum.enumerators, Enumerator(name, str(value), "", releases))
        for key, entry in table.members.items():
            struct, name = _owner(types, key)
            _add_row(struct.members, _member(types, struct, name, entry, releases))
    return names
