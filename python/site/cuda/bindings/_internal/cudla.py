"""Where the library's functions are, for packages that check for one or call it themselves."""

from cuda.bindings.cycudla import _inspect_function_pointer, _inspect_function_pointers, _loader_capsules

from .utils import FunctionNotFoundError, NotSupportedError

__all__ = ["FunctionNotFoundError", "NotSupportedError", "_inspect_function_pointer", "_inspect_function_pointers"]
__pyx_capi__ = _loader_capsules()
