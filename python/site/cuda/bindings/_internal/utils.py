"""The errors for a library that cannot do what is asked of it."""

from culean._engine import FunctionNotFoundError

__all__ = ["FunctionNotFoundError", "NotSupportedError", "get_c_compiler"]


class NotSupportedError(RuntimeError):
    """The installed driver or library cannot be used."""


def get_c_compiler() -> str:
    """The name and version of the compiler that built the package."""
    from culean._engine import compiler

    return compiler


def __getattr__(name: str) -> object:
    """Modules that were compiled against the installed release may take C helpers from its module of this name."""
    if name == "__pyx_capi__":
        import importlib.machinery
        import importlib.util

        from culean._switch import search_path

        if (spec := importlib.machinery.PathFinder.find_spec(__name__, search_path("_internal")[1:])) and spec.loader:
            spec.loader.exec_module(theirs := importlib.util.module_from_spec(spec))
            return globals().setdefault(name, theirs.__pyx_capi__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
