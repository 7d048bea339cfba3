"""CUDA's C libraries for Python, served by culean.

This is the file that `cuda.bindings.__file__` names. What runs is the extension module that culean installs in
`cuda/bindings`, so Python gets here only if that is missing.
"""

raise ImportError("culean's extension module cuda/bindings/__init__ is missing: install culean again")
