"""The functions that Cython modules cimport."""

from typing_extensions import CapsuleType

__pyx_capi__: dict[str, CapsuleType]

def _inspect_function_pointers() -> dict[str, int]:
    """A dict from '__' and a symbol's name to its address in the library, which is 0 where that lacks it."""

def _inspect_function_pointer(name: str) -> int:
    """One item of _inspect_function_pointers()."""

def _loader_capsules() -> dict[str, CapsuleType]:
    """The `__pyx_capi__` of this library's module in `_internal`."""
