"""Decides whether culean or NVIDIA's package serves `cuda.bindings`, and makes the module that one.

This runs on every import of `cuda.bindings`, so it imports nothing that Python has not loaded already.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.machinery import ModuleSpec
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType

API_VERSION = "13.5.0"
FOLDER = os.path.join(os.path.dirname(__file__), "site", "cuda", "bindings")


def find_nvidia() -> tuple[str, str] | None:
    """The folder and version of NVIDIA's package, if it is installed."""
    for parent in __import__("cuda").__path__:
        folder = os.path.join(parent, "bindings")
        if os.path.exists(os.path.join(folder, "__init__.py")):
            return folder, _read_version(os.path.join(folder, "_version.py"))
    return None


def _read_version(path: str) -> str:
    """Older releases have their version in a JSON string, and newer ones in an assignment."""
    try:
        with open(path, encoding="utf-8") as file:
            lines = file.read().replace('"', "'").splitlines()
    except OSError:
        return ""
    quoted = [part for line in lines if "version" in line for part in line.split("'")[1::2]]
    return next((text for text in quoted if text[:1].isdigit()), "")


def _is_served(version: str) -> bool:
    """Whether what was written for this release of NVIDIA's package finds everything in ours."""
    major, minor = [*version.split("."), ""][:2]
    our_major, our_minor = API_VERSION.split(".")[:2]
    return not minor.isdigit() or (major == our_major and int(minor) <= int(our_minor))


def choose() -> tuple[str | None, str]:
    """NVIDIA's folder, or None for culean, and the reason."""
    setting = os.environ.get("CULEAN", "").strip().lower()
    if setting not in ("", "on", "off"):
        raise ImportError(f"CULEAN must be 'on' or 'off', not {os.environ['CULEAN']!r}")
    if setting == "on":
        return None, "CULEAN=on"
    nvidia = find_nvidia()
    if setting == "off":
        if not nvidia:
            raise ImportError("CULEAN=off asks for NVIDIA's package, which is missing: pip install cuda-bindings")
        return nvidia[0], "CULEAN=off"
    if nvidia and not _is_served(nvidia[1]):
        return nvidia[0], f"cuda-bindings {nvidia[1]} is installed, and culean provides the API of {API_VERSION}"
    return None, "culean is installed"


class _MetadataFinder:
    """Makes importlib.metadata give our API level as the version of `cuda-bindings`."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: "ModuleType | None" = None) -> "ModuleSpec | None":
        """Only a reload has a target. A fresh search would point the package at NVIDIA's folder."""
        return target.__spec__ if target and name == "cuda.bindings" else None

    @staticmethod
    def find_distributions(context: "DistributionFinder.Context | None" = None) -> "Iterator[Distribution]":
        name = (context and context.path == sys.path and context.name) or ""
        if name.lower().replace("_", "-").replace(".", "-") == "cuda-bindings":
            from ._metadata import ApiDistribution

            yield ApiDistribution()


def _point_at(module: "ModuleType", folder: str) -> None:
    assert module.__spec__
    module.__path__ = module.__spec__.submodule_search_locations = [folder]
    module.__file__ = module.__spec__.origin = os.path.join(folder, "__init__.py")


def _import_on_use(name: str) -> "ModuleType":
    """NVIDIA's package imports `utils` along with itself, so programs use it without an import of their own."""
    if name != "utils":
        raise AttributeError(f"module 'cuda.bindings' has no attribute {name!r}", name=name)
    __import__("cuda.bindings.utils")
    return sys.modules["cuda.bindings.utils"]


def create(spec: "ModuleSpec") -> "ModuleType":
    """Other threads import submodules as soon as the package is in sys.modules, so its folder is settled before."""
    nvidia_folder, _ = spec.loader_state = choose()
    spec.submodule_search_locations = [nvidia_folder or FOLDER]
    return type(sys)(spec.name)


def become(module: "ModuleType") -> None:
    assert module.__spec__
    nvidia_folder, reason = module.__spec__.loader_state
    _point_at(module, nvidia_folder or FOLDER)
    if not nvidia_folder:
        vars(module).update(__version__=API_VERSION, __doc__="CUDA's C libraries for Python, served by culean.")
        vars(module)["__getattr__"] = _import_on_use
        if _MetadataFinder not in sys.meta_path:
            sys.meta_path.insert(0, _MetadataFinder)
        return
    import importlib.machinery
    import warnings

    if reason != "CULEAN=off":
        warnings.warn(f"{reason}: using NVIDIA's package. Set CULEAN=on to use culean.", RuntimeWarning, stacklevel=2)
    assert module.__file__
    loader = importlib.machinery.SourceFileLoader(module.__name__, module.__file__)
    module.__loader__ = module.__spec__.loader = loader
    loader.exec_module(module)
