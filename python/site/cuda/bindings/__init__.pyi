"""CUDA's C libraries for Python, served by culean."""

from . import utils as utils

__version__: str
