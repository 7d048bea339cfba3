"""Where cuda-bindings defines this."""

from . import warn_if_cuda_major_version_mismatch

__all__ = ["warn_if_cuda_major_version_mismatch"]
