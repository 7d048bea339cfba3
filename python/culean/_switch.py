"""Decides whether culean or NVIDIA's package serves `cuda.bindings`, and makes the module that one.

This runs on every import of `cuda.bindings`, so it imports nothing that Python has not loaded already.
"""

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.machinery import ModuleSpec
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType

# What culean is when it stands in for no installed release, for each major version of CUDA.
NEWEST = {12: "12.9.11", 13: "13.5.1"}
_PLACE = os.path.join("culean", "site", "cuda", "bindings")
FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), _PLACE)

# The first release of each series that culean stands in for. Those between have compiled modules of their own.
_FIRST_SERVED = {(12, 9): 4, (13, 0): 2, (13, 2): 0, (13, 3): 0, (13, 4): 0, (13, 5): 0}

# NVIDIA publishes each 12.9.N beside a release of 13, from the same code. Later ones count as the newest.
_SIBLINGS = {4: "13.0.3", 5: "13.1.1", 6: "13.2.0", 7: "13.3.1", 8: "13.4.0", 9: "13.4.4", 10: "13.5.0"}

# The release that culean stands in for, and its folder if it is installed. `settle` fixes them. The tables go by the
# number, 130301 for 13.3.1, which for a 12.9 release is that of its sibling.
release, release_number, release_folder = NEWEST[13], 0, ""


def on_or_off(text: str) -> bool | None:
    """What a setting says, or None if it is no word or number for either. Blank is off."""
    word = text.strip().lower()
    if word in ("on", "true", "yes", "off", "false", "no", ""):
        return word in ("on", "true", "yes")
    try:
        return int(word, 0) != 0
    except ValueError:
        return None


def find_nvidia() -> tuple[str, str] | None:
    """The folder and version of NVIDIA's package, if it is installed."""
    for parent in __import__("cuda").__path__:
        folder = os.path.join(parent, "bindings")
        if not folder.endswith(_PLACE) and os.path.exists(os.path.join(folder, "__init__.py")):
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


def numbers_of(version: str) -> tuple[int, int, int]:
    """The first three numbers. What is missing or no number counts as 0."""
    parts = [*version.split("."), "", ""][:3]
    major, minor, patch = (int(part[: len(part) - len(part.lstrip("0123456789"))] or 0) for part in parts)
    return major, minor, patch


def is_served(version: str) -> bool:
    """Whether what was written for this release of NVIDIA's package finds everything in ours."""
    major, minor, patch = numbers_of(version)
    return patch >= _FIRST_SERVED.get((major, minor), patch + 1)


def choose() -> tuple[bool, str, tuple[str, str] | None]:
    """Whether culean serves, the reason, and what find_nvidia says."""
    text, nvidia = os.environ.get("CULEAN", "").strip(), find_nvidia()
    setting = on_or_off(text) if text else None
    if text and setting is None:
        raise ImportError(f"CULEAN must be 'on' or 'off', not {text!r}")
    if setting is False and not nvidia:
        raise ImportError("CULEAN=off asks for NVIDIA's package, which is missing: pip install cuda-bindings")
    if setting is not None:
        return setting, f"CULEAN={'on' if setting else 'off'}", nvidia
    if nvidia and nvidia[1] and not is_served(nvidia[1]):
        served = "12.9.4 to 12.9.11, and 13.0.2 to 13.5, except 13.1"
        return False, f"cuda-bindings {nvidia[1]} is installed, and culean stands in for {served}", nvidia
    return True, "culean is installed", nvidia


def get_include() -> str:
    """The folder with the stubs and .pxd files of the major version that is served."""
    return os.path.join(os.path.dirname(__file__), "site12" if settle() == 12 else "site")


def settle(nvidia: tuple[str, str] | None = None) -> int:
    """Fixes the release, for the life of the process. Returns its major version."""
    global release, release_number, release_folder
    if not release_number:
        nvidia = nvidia or find_nvidia()
        wanted = os.environ.get("CULEAN_CUDA", "").strip()
        if wanted not in ("", *map(str, NEWEST)):
            raise ImportError(f"CULEAN_CUDA must be 12 or 13, not {wanted!r}")
        installed = numbers_of(nvidia[1])[0] if nvidia else 0
        major = int(wanted) if wanted else installed if installed in NEWEST else 13
        is_installed = nvidia and installed == major and is_served(nvidia[1])
        release_folder, release = nvidia if nvidia and is_installed else ("", NEWEST[major])
        _, minor, patch = numbers_of(_SIBLINGS.get(numbers_of(release)[2], NEWEST[13]) if major == 12 else release)
        release_number = 130000 + 100 * minor + min(patch, 99)
    return numbers_of(release)[0]


def search_path(*parts: str) -> list[str]:
    """The folders of a package. A private module that only the installed release has stays its own."""
    return [os.path.join(folder, *parts) for folder in (FOLDER, release_folder) if folder]


class _Finder:
    """Answers importlib.metadata for `cuda-bindings` where culean stands in for no installed release."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: "ModuleType | None" = None) -> "ModuleSpec | None":
        """Only a reload has a target. A fresh search would point the package at NVIDIA's folder."""
        return target.__spec__ if target and name == "cuda.bindings" else None

    @staticmethod
    def find_distributions(context: "DistributionFinder.Context | None" = None) -> "Iterator[Distribution]":
        name = (context and context.path == sys.path and context.name) or ""
        if not release_folder and name.lower().replace("_", "-").replace(".", "-") == "cuda-bindings":
            from ._metadata import ApiDistribution

            yield ApiDistribution()


def _import_on_use(name: str) -> "ModuleType":
    """NVIDIA's package imports `utils` along with itself, so programs use it without an import of their own."""
    if name != "utils":
        raise AttributeError(f"module 'cuda.bindings' has no attribute {name!r}", name=name)
    __import__("cuda.bindings.utils")
    return sys.modules["cuda.bindings.utils"]


def create(spec: "ModuleSpec") -> "ModuleType":
    """Other threads import submodules as soon as the package is in sys.modules, so its folders are settled before."""
    serves, _, nvidia = spec.loader_state = choose()
    settle(nvidia)
    spec.submodule_search_locations = [nvidia[0]] if nvidia and not serves else search_path()
    return type(sys)(spec.name)


def become(module: "ModuleType") -> None:
    assert module.__spec__
    serves, reason, nvidia = module.__spec__.loader_state
    module.__file__ = module.__spec__.origin = os.path.join(FOLDER if serves else nvidia[0], "__init__.py")
    if serves:
        vars(module).update(__version__=release, __doc__="CUDA's C libraries for Python, served by culean.")
        vars(module)["__getattr__"] = _import_on_use
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
            # A finalizer that runs after the exit handlers can import nothing.
            atexit.register(_import_on_use, "utils")
        return
    import importlib.machinery
    import warnings

    if reason != "CULEAN=off":
        warnings.warn(f"{reason}: using NVIDIA's package. Set CULEAN=on to use culean.", RuntimeWarning, stacklevel=2)
    loader = importlib.machinery.SourceFileLoader(module.__name__, module.__file__)
    module.__loader__ = module.__spec__.loader = loader
    loader.exec_module(module)
