"""Where cuda-bindings keeps Cython declarations of its own. It has no names."""

from culean._switch import search_path as _search_path

__path__ = _search_path("_lib")
