"""The errors for a library that cannot do what is asked of it."""


class FunctionNotFoundError(RuntimeError):
    """The installed library is older than the function."""


class NotSupportedError(RuntimeError):
    """The installed driver or library cannot be used."""
