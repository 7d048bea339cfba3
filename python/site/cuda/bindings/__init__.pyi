"""CUDA's C libraries for Python, served by culean."""

__version__: str
