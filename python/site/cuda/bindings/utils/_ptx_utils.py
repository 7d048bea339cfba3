"""Where cuda-bindings defines these."""

from . import get_minimal_required_cuda_ver_from_ptx_ver, get_ptx_ver

__all__ = ["get_minimal_required_cuda_ver_from_ptx_ver", "get_ptx_ver"]
