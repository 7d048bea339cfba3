"""The worker of the `sweep` suite, which times every function of every module."""
