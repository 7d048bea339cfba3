"""Where cuda-bindings defines this."""

from . import envvar_bool

__all__ = ["envvar_bool"]
