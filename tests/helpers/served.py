"""The major version of CUDA that this process serves. `make test` runs the tests beside the newest release of each."""

import importlib
import os

import pytest
from culean import _switch

from generator.parse.toolkits import Toolkit

MAJOR = _switch.settle()
RELEASE = _switch.NEWEST[MAJOR]
TOOLKIT = Toolkit(MAJOR)
IS_WINDOWS = os.name == "nt"
CUDART = f"culean_cudart{MAJOR}.dll" if IS_WINDOWS else f"libculean_cudart{MAJOR}.so"


class _Cufile:
    """The module, imported at its first use. On Windows, which has none, that skips the test."""

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if IS_WINDOWS:
            pytest.skip("Windows has no cuFile")
        return getattr(importlib.import_module("cuda.bindings.cufile"), name)


cufile = _Cufile()
only_linux = pytest.mark.skipif(IS_WINDOWS, reason="needs Linux")
only_13 = pytest.mark.skipif(MAJOR == 12, reason="needs CUDA 13")
# Arguments that only one of the two takes: edge data, a new context's parameters.
NONE_IN_13 = (None,) * (MAJOR == 13)
