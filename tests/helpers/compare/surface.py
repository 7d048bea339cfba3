"""Scenarios for a whole release: every name in every module, and the members that later releases dropped."""

import contextlib
import ctypes
import enum
import importlib
import importlib.metadata
import inspect
import pkgutil
import re
import types

from . import describe, members_of, outcome


def modules():
    import cuda.bindings

    return [found.name for found in pkgutil.walk_packages(cuda.bindings.__path__, "cuda.bindings.")]


def identity():
    import cuda.bindings
    from cuda.bindings import _version, driver, runtime

    installed = importlib.metadata.distribution("cuda-bindings")
    return {
        "versions": (cuda.bindings.__version__, _version.__version__, driver.CUDA_VERSION, runtime.CUDART_VERSION),
        "metadata": (installed.version, installed.requires, installed.read_text("METADATA")),
        "files": [str(path.locate()) for path in installed.files],
        "standard enums": isinstance(driver.CUresult(0), enum.IntEnum),
    }


def names_of_class(cls):
    if not issubclass(cls, int):
        return dict.fromkeys(dir(cls), "attribute")
    members = getattr(cls, "__members__", {})
    found = {name: "attribute" for member in list(members.values())[:1] for name in dir(member)}
    found |= {f"type {name}": "attribute" for name in dir(type(cls))}
    return found | {name: int(member) for name, member in members.items()}


def names(module_names):
    """Keyed (module, name) or (module, class, name), without what a module has merely imported."""
    found = {}
    for module_name in module_names:
        module, key = importlib.import_module(module_name), module_name.removeprefix("cuda.bindings.")
        for name, capsule in getattr(module, "__pyx_capi__", {}).items():
            found[key, "__pyx_capi__", name] = repr(capsule).split('"')[1]
        for name, value in vars(module).items():
            is_foreign = callable(value) and not (getattr(value, "__module__", "") or "cuda").startswith(
                ("cuda.bindings", "culean")
            )
            if name.startswith("__") or isinstance(value, types.ModuleType) or is_foreign:
                continue
            if isinstance(value, type):
                found[key, name] = "class"
                found |= {(key, name, inner): what for inner, what in names_of_class(value).items()}
            elif inspect.isroutine(value):
                required = [
                    item.name for item in inspect.signature(value).parameters.values() if item.default is item.empty
                ]
                found[key, name] = required
            else:
                found[key, name] = value if type(value) in (int, str, bytes) else "object"
    return found


def reserved_members():
    """For each one, what it reads as in a struct of known bytes, and the bytes that writing that to a new one gives."""
    found = {}

    def visit(module, root, path):
        def reach(struct):
            for name in path:
                struct = getattr(struct, name)
            return struct

        for name in members_of(type(reach(root()))):
            inner = None
            with contextlib.suppress(ValueError):  # zero is no member of its enum
                inner = getattr(reach(root()), name)
            if hasattr(inner, "getPtr") and not hasattr(inner, "__int__"):
                visit(module, root, (*path, name))
            elif re.fullmatch(r"(reserved|padding)\d*", name):
                source, target, size = root(), root(), module.sizeof(root)
                ctypes.memmove(source.getPtr(), bytes(index % 113 + 1 for index in range(size)), size)
                value = getattr(reach(source), name)
                written = outcome(setattr, reach(target), name, value)
                found[root.__name__, *path, name] = describe(value), written, describe(target)

    for module in map(importlib.import_module, ("cuda.bindings.driver", "cuda.bindings.runtime")):
        for name, cls in vars(module).items():
            is_struct = hasattr(cls, "getPtr") and not hasattr(cls, "__int__")
            if (
                is_struct
                and name == cls.__name__
                and not name.startswith("_")
                and isinstance(outcome(module.sizeof, cls), int)
            ):
                visit(module, cls, ())
    return found
