def check_status(status: _t.Integer) -> None:
    """Raises CudlaError for any status but success."""
