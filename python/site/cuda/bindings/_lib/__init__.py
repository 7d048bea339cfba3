"""Where cuda-bindings keeps Cython declarations of its own. It has no names."""
