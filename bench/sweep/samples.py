"""Arguments for every function, noted while the comparison tests' scenarios call them."""

import contextlib
import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from generator.parse.toolkits import ROOT

sys.path.append(str(ROOT / "tests/helpers"))

Arguments = dict[str, Any]
# Module -> its library. cuda-bindings has no _v2.runtime to compare with.
MODULES = {name: name.removeprefix("_v2.") for name in "driver nvrtc runtime _v2.driver _v2.nvrtc".split()}
MODULES |= {name: name for name in "nvml cufile nvjitlink nvvm nvfatbin".split()}
# The first two end the reference's process, and the third asks a real library.
UNSAFE = {"cuTexRefGetBorderColor", "device_get_gsp_firmware_version", "getLocalRuntimeVersion"}


def helper(name: str) -> Any:
    return importlib.import_module(name)


def plan(name: str) -> Any:
    """What the scenario needs to know of the reference's signatures."""
    if name in ("driver", "nvrtc", "runtime"):
        found = helper("compare").run("reference", helper("compare.status").plan, name)
        return {key: value for key, value in found.items() if key not in UNSAFE}
    return helper("compare").run("reference", helper("compare.raising").plan, name) if "_v2" in name else None


def _run_scenario(name: str, plans: Any) -> None:
    library = MODULES[name]
    if name == "runtime":
        helper("compare.runtime").every_call(plans)
    elif name in ("driver", "nvrtc"):
        specials = getattr(helper("compare.driver"), f"{name}_arguments")
        helper("compare.status").every_call(name, name, plans, specials, UNSAFE)
    elif "_v2" in name:
        known = helper("compare.v2_driver")
        specials = getattr(known, f"{library}_arguments")
        helper("compare.raising").every_call(name, library, plans, specials, known.LISTS, known.C_NAMES)
    elif name == "nvml":
        helper("compare.nvml").calls(UNSAFE)
    else:
        helper("compare.libraries").calls(name, 0)


@contextlib.contextmanager
def _noting(module: ModuleType, found: dict[str, Arguments]) -> Iterator[None]:
    def wrap(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def noted(*arguments: Any, **keywords: Any) -> Any:
            found.setdefault(name, inspect.signature(function).bind(*arguments, **keywords).arguments)
            return function(*arguments, **keywords)

        return noted

    functions = {name: item for name, item in vars(module).items() if inspect.isroutine(item) and name[0] != "_"}
    vars(module).update({name: wrap(name, item) for name, item in functions.items() if name != "sizeof"})
    yield
    vars(module).update(functions)


def load(name: str, plans: Any) -> tuple[ModuleType, Any, dict[str, Arguments]]:
    """The module, the fake under it, and arguments for each function."""
    fake = helper("compare.runtime").use_fake() if name == "runtime" else helper("fake").load(MODULES[name])
    module, found = importlib.import_module(f"cuda.bindings.{name}"), dict[str, Arguments]()
    with _noting(module, found):
        _run_scenario(name, plans)
    return module, fake, found
