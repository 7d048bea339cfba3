"""The compiled part of culean. There is one binary for each major version of CUDA, and a process loads one."""

from . import _switch

if _switch.settle() == 12:
    from ._cuda12 import *  # noqa: F403
else:
    from ._cuda13 import *  # noqa: F403
