"""Finds the toolkit's libraries for the major version that culean serves."""

import importlib.util
import os

from cuda import pathfinder

from . import _system


def locate(name: str, soname: str, cuda12_file: str | None) -> bytes | Exception:
    """What to ask the system's loader for, or why there is nothing. Given both wheels, pathfinder takes CUDA 13's."""
    spec = importlib.util.find_spec("nvidia") if cuda12_file else None
    for folder in spec.submodule_search_locations or () if spec else ():
        if os.path.exists(path := f"{folder}/{cuda12_file}"):
            _system.allow_neighbours(path)
            return os.fsencode(path)
    try:
        return os.fsencode(pathfinder.load_nvidia_dynamic_lib(name).abs_path or soname)
    except pathfinder.DynamicLibNotFoundError as error:
        return error  # type: ignore[no-any-return]
