"""Spreads a struct parameter: some of its members become parameters of the function, after the C ones."""

from collections.abc import Callable

from ..parse.ctype import Declaration, GeneratorError, Named, Pointer
from ..parse.entries import Options, checked
from . import kinds
from .api import Parameter
from .parameters import Parameters

_DIRECTIONS = {roles: name for name, roles in kinds.DIRECTIONS.items()}


def spread(builder: Parameters, struct: Parameter, about: Callable[[str], Options]) -> list[Parameter]:
    """The parameters for the members that `takes`, `gives` and `fills` name. `about` gives a parameter's entry."""
    if not isinstance(struct.kind, kinds.Spreading):
        return []
    takes, fills = struct.kind.takes, struct.kind.fills
    gives = struct.kind.gives if isinstance(struct.kind, kinds.Request) else []
    members = {member.c_name: member for member in struct.type.members}
    if unknown := {*takes, *gives, *filter(None, [fills])} - members.keys():
        raise GeneratorError(f"{struct.type.spelling} has no members {sorted(unknown)}")
    added = []
    for name in dict.fromkeys([*takes, *([members[fills].other, fills] if fills else []), *gives]):
        member, shape = members[name], members[name].type
        options = checked(about(f"{struct.c_name}.{name}"), kinds.KEYS)
        options["direction"] = _DIRECTIONS[name in takes, name in gives]
        if name == fills:
            options = {"length": f"*{member.other}", "filled": f"*{member.other}"} | options
            shape = shape if shape.form == "array" else builder.types.characters("bytes")
        # A member may have the name of the parameter that holds it.
        declaration = Declaration(name + "_" * (name == struct.c_name), Pointer(Named(member.type.spelling)))
        kind = kinds.MemberList if name == fills else kinds.Member
        parameter = builder.of_shape(declaration, member.name, (shape, kind), options)
        parameter.other = struct.c_name
        parameter.detail = f"&{struct.type.key}_members[{struct.type.members.index(member)}]"
        added.append(parameter)
    return added
