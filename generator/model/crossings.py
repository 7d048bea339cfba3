"""Marks what a pickle needs in order to pass between the two major versions of CUDA."""

from ..parse.ctype import GeneratorError
from ..parse.probe import values_of
from .api import Enumerator, Library, Member, Type, root_of

_Rows = dict[tuple[str, str], tuple[Type, dict[Member | Enumerator, int]]]


def _numbers(library: Library) -> _Rows:
    """For each module's class, the offsets of its members or the values of its enumerators."""
    expressions: dict[tuple[str, Type], dict[Member | Enumerator, str]] = {}
    for module in library.modules:
        for item in module.types:
            if item.has_class and root_of(item) is item:
                members = [row for row in item.members if not row.releases.until and "hidden" not in row.flags]
                expressions[module.name, item] = {
                    **{row: f"__builtin_offsetof({item.spelling}, {row.c_name})" for row in members},
                    **{row: f"(int)(long long)({row.c_name})" for row in item.enumerators},
                }
    values = values_of(
        library.toolkit, library.includes, (text for rows in expressions.values() for text in rows.values())
    )
    return {
        (module, item.name): (item, {row: values[text] for row, text in rows.items()})
        for (module, item), rows in expressions.items()
    }


def _mark(ours: _Rows, theirs: _Rows) -> None:
    for key in ours.keys() & theirs.keys():
        (item, numbers), others = ours[key], theirs[key][1]
        there = {row.c_name: number for row, number in others.items()}
        for row, number in numbers.items():
            if isinstance(row, Enumerator):
                row.is_unshared = number not in others.values()
            elif there.get(row.c_name, number) != number:
                item.flags.add("moved")
        for member in item.members if "moved" in item.flags else ():
            member.other_offset = there.get(member.c_name)
    for item, _ in ours.values():
        if any("moved" in (member.type.item or member.type).flags for member in item.members):
            raise GeneratorError(f"{item.name} contains a struct whose members have moved, which no pickle can follow")


def add_crossings(versions: list[Library]) -> None:
    if len(versions) > 1:
        older, newer = map(_numbers, versions)
        _mark(older, newer)
        _mark(newer, older)
