"""What earlier releases of cuda-bindings have that no table can say."""

import enum


def int_enum(qualified_name: str, doc: str | None, values: dict[str, int]) -> type:
    """Before 13.2 the enums were the standard library's, and programs test for that."""
    module, _, name = qualified_name.rpartition(".")
    created: type = enum.IntEnum(name, values, module=module)  # type: ignore[misc]
    created.__doc__ = doc
    return created
