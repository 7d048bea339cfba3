"""The major version of CUDA that this process serves. `make test` runs the tests beside the newest release of each."""

from culean import _switch

from generator.parse.toolkits import Toolkit

MAJOR = _switch.settle()
RELEASE = _switch.NEWEST[MAJOR]
TOOLKIT = Toolkit(MAJOR)
CUDART = f"libculean_cudart{MAJOR}.so"
