"""The major version of CUDA that this process serves. `make test` runs the tests beside the newest release of each."""

import os

import pytest
from culean import _switch

from generator.parse.toolkits import Toolkit

MAJOR = _switch.settle()
RELEASE = _switch.NEWEST[MAJOR]
TOOLKIT = Toolkit(MAJOR)
IS_WINDOWS = os.name == "nt"
CUDART = f"culean_cudart{MAJOR}.dll" if IS_WINDOWS else f"libculean_cudart{MAJOR}.so"

only_linux = pytest.mark.skipif(IS_WINDOWS, reason="needs Linux")
only_13 = pytest.mark.skipif(MAJOR == 12, reason="needs CUDA 13")
# Arguments that only one of the two takes: edge data, a new context's parameters.
NONE_IN_13 = (None,) * (MAJOR == 13)
