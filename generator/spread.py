"""Spreads a struct parameter: some of its members become parameters of the function, after the C ones."""

from collections.abc import Callable

from .build_types import Types
from .ctype import Named, Pointer
from .model import Member, Parameter
from .rules import Options


def _parameter(struct: Parameter, member: Member, options: Options) -> Parameter:
    # A member may have the name of the parameter that holds it.
    c_name = member.c_name + "_" * (member.c_name == struct.c_name)
    ctype = Pointer(Named(member.type.spelling))
    parameter = Parameter(options.get("name", member.name), c_name, ctype, member.type, options.get("kind", "member"))
    parameter.other, parameter.annotation = struct.c_name, options.get("annotation", "")
    parameter.detail = f"&{struct.type.key}_members[{struct.type.members.index(member)}]"
    return parameter


def spread(types: Types, struct: Parameter, about: Callable[[str], Options]) -> list[Parameter]:
    """The parameters for the members that `takes`, `gives` and `fills` name. `about` gives a parameter's entry."""
    options = about(struct.c_name)
    takes, gives, fills = options.get("takes", []), options.get("gives", []), options.get("fills")
    if not (takes or gives or fills or "gives" in options):
        return []
    members = {member.c_name: member for member in struct.type.members}
    if unknown := {*takes, *gives, *filter(None, [fills])} - members.keys():
        raise types.rules.error(f"{struct.type.spelling} has no members {sorted(unknown)}")
    if "gives" in options:
        struct.kind, struct.is_result = "request", False
    added = []
    for name in dict.fromkeys([*takes, *([members[fills].other, fills] if fills else []), *gives]):
        own = about(f"{struct.c_name}.{name}")
        parameter = _parameter(struct, members[name], own)
        parameter.is_argument, parameter.is_result = name in takes, name in gives
        if name == fills:
            parameter.kind, parameter.length = "member_list", f"*{members[name].other}"
            parameter.filled = own.get("filled", parameter.length)
            parameter.type = parameter.type if parameter.type.form == "array" else types.characters("bytes")
        added.append(parameter)
    return added
