MemoryError = NvmlMemoryError
TimeoutError = NvmlTimeoutError

def check_status(status: _t.Integer) -> int:
    """Raises the exception for a status, or returns 0 for success."""

def check_status_size(status: _t.Integer) -> int:
    """As check_status, but ERROR_INSUFFICIENT_SIZE passes too."""
