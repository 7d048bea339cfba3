"""The exceptions of Kernel and compile."""


class CudaError(RuntimeError):
    """A call into the driver or NVRTC failed. `status` is its code, equal to the member of that library's enum."""

    __module__ = "culean"

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class CompileError(CudaError):
    """NVRTC refused the source or the options. `log` is what it said."""

    __module__ = "culean"

    def __init__(self, message: str, status: int = 0, log: str = "") -> None:
        super().__init__(message, status)
        self.log = log
