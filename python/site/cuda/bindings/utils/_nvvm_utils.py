"""Where cuda-bindings defines this."""

from . import check_nvvm_compiler_options

__all__ = ["check_nvvm_compiler_options"]
