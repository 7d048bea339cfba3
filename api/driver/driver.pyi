class CUDA_MEMCPY_BATCH_NODE_PARAMS_V1_st:
    def set_dsts_srcs(self, dsts: _t.Items[_CUdeviceptr_like], srcs: _t.Items[_CUdeviceptr_like]) -> None:
        """Sets both lists of addresses, and `count` to their length."""

class CUstream:
    def __cuda_stream__(self) -> tuple[int, int]:
        """The stream protocol's version, 0, and the stream as an int."""
