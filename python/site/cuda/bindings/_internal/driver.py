"""Where the library's functions are, for packages that check for one or call it themselves."""

from cuda.bindings.cydriver import _inspect_function_pointer, _inspect_function_pointers

__all__ = ["_inspect_function_pointer", "_inspect_function_pointers"]
