"""What differs between operating systems in culean's Python. Both modules have the same names."""

import sys

if sys.platform == "win32":
    from ._windows import *  # noqa: F403
else:
    from ._linux import *  # noqa: F403
