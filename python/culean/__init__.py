"""culean: the cuda.bindings package, written in C."""

__version__ = "0.1.0"
