"""The release that culean stands in for. cuda.core up to 1.2 looks here before it offers `cuda.core.system`."""

import os
import sys
from importlib.machinery import SourceFileLoader

from culean import _switch

__all__ = ["__commit_id__", "__version__", "__version_tuple__", "commit_id", "version", "version_tuple"]

__version__ = version = _switch.release
__version_tuple__ = version_tuple = _switch.numbers_of(version)
commit_id: str | None = None
__commit_id__: str | None = None

if _switch.release_folder:
    SourceFileLoader(__name__, os.path.join(_switch.release_folder, "_version.py")).exec_module(sys.modules[__name__])
