from cuda.bindings import driver as _driver

pyCUresult = _driver.CUresult

class cuFileError:
    cuda_error: int | None
    """The driver's status, where the call reported one."""

    def __init__(self, status: _t.IntHandle, cu_err: _t.IntHandle | None = None) -> None: ...
