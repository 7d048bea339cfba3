"""What other releases of cuda-bindings have that no table can say."""

import enum


def member(cls: type[int], value: int) -> int:
    """Opens a stored enum member that one major version of CUDA lacks: there it is an int. Pickles name this."""
    try:
        return cls(value)
    except ValueError:
        return value


def int_enum(qualified_name: str, doc: str | None, values: dict[str, int], unshared: set[int]) -> type:
    """Before 13.2 and 12.9.6 the enums were the standard library's, and programs test for that."""

    def reduce(self: int, _: int) -> tuple[object, ...]:
        return (member, (created, int(self))) if self in unshared else (created, (int(self),))

    module, _, name = qualified_name.rpartition(".")
    created: type = enum.IntEnum(name, values, module=module)  # type: ignore[misc]
    created.__doc__ = doc
    created.__reduce_ex__ = reduce  # type: ignore[assignment]
    return created
