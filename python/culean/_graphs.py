"""A Kernel in torch's graphs, as one operator for all. Nothing here imports torch: it is used once a tracer is."""

import ast
import importlib
import itertools
import re
import sys
import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._launch import Kernel

_SCHEMA = "(str plan, Tensor[] read, Tensor(a!)[] written, SymInt[] integers, float[] reals) -> ()"
_lock, _numbers = threading.RLock(), itertools.count()
# A graph names its kernels by number, so these live for good.
_kernels: dict[str, "Kernel"] = {}
_launchers: dict[str, Any] = {}
_library: Any = None
_operators: dict[str, Any] = {}
_torch: Any = None


def _launcher(plan: str) -> Any:
    """A plan is the kernel's number, and a word for each value of the call: its list's letter, or a constant.

    The first six values are the grid's and the block's. The last ones are the options. `w1` is the second written
    tensor, and `w1.3` a view of it with three axes, whose sizes, strides and offset are the next integers.
    """
    number, *words = plan.split(";")
    launch, counters = _kernels[number]._launch, {letter: itertools.count() for letter in "rwif"}
    constants: list[object] = []

    def take(letter: str) -> str:
        return f"{letter}[{next(counters[letter])}]"

    def place_of(word: str) -> str:
        if word in counters:
            return take(word)
        if not (found := re.fullmatch(r"w(\d+)(?:\.(\d+))?", word)):
            constants.append(ast.literal_eval(word))
            return f"c[{len(constants) - 1}]"
        base = f"w[{found[1]}]"
        if found[2] is None:
            return base
        sizes, strides = (", ".join(take("i") for _ in range(int(found[2]))) for _ in range(2))
        return f"{base}.as_strided([{sizes}], [{strides}], {base}.storage_offset() + {take('i')})"

    places = list(map(place_of, words))
    grid, block, arguments = places[:3], places[3:6], places[6:-6]
    shared, *cluster, cooperative, programmatic = places[-6:]
    options = f"shared={shared}, cooperative={cooperative}, programmatic={programmatic}"
    options += f", cluster=({', '.join(cluster)})" * (words[-3] != "None")
    # Made of the letters and the numbers above alone. A loop over the words would take longer than the launch.
    text = f"lambda r, w, i, f: launch(({', '.join(grid)}), ({', '.join(block)}), {', '.join([*arguments, options])})"
    return _launchers.setdefault(plan, eval(text, {"launch": launch, "c": constants}))


def _run(plan: str, read: list[Any], written: list[Any], integers: list[int], reals: list[float]) -> None:
    (_launchers.get(plan) or _launcher(plan))(read, written, integers, reals)


def _register() -> None:
    """The two operators differ only in the layouts that they make torch's compiler keep.

    Exact strides would do for both, but with them Inductor 2.11 fails where it has to copy a tensor of dynamic size.
    """
    from ._functional import write_bases

    global _library, _torch
    _torch = sys.modules["torch"]
    functional = importlib.import_module("torch._subclasses.functional_tensor").FunctionalTensorMode
    library = _torch.library.Library("culean", "FRAGMENT")
    for name, layout in ("launch", "needs_contiguous_strides"), ("launch_strided", "needs_exact_strides"):
        library.define(name + _SCHEMA, tags=[getattr(_torch.Tag, layout, _torch.Tag.needs_fixed_stride_order)])
        library.impl(name, _run, "CompositeExplicitAutograd")
        library.impl(name, _torch.library.fallthrough_kernel, "Autograd")
        _torch.library.register_fake(f"culean::{name}", lambda *_: None, lib=library)
        _torch.library.register_torch_dispatch(f"culean::{name}", functional, write_bases, lib=library)
        _operators[name] = getattr(_torch.ops.culean, name).default
    _torch.ops.culean.run = _run  # for Inductor's code, which may come from its cache
    _library = library


def enrol(kernel: "Kernel") -> str:
    """The kernel's number, its operator, and a letter for each parameter: read, written, or a value."""
    from ._types import parsed

    with _lock:
        if not _library:
            _register()
        _kernels[number := str(next(_numbers))] = kernel
    parameters = parsed(kernel.signature)
    roles = "".join("v" if not item.is_pointer else "r" if item.is_const else "w" for item in parameters)
    return f"{number};launch{'_strided' * any(item.is_strided for item in parameters)};{roles}"


def _three(sizes: Any) -> list[Any]:
    sizes = list(sizes) if isinstance(sizes, (tuple, list)) else [sizes]
    return sizes + [1] * (3 - len(sizes)) if 1 <= len(sizes) <= 3 else []


def _record(
    key: str,
    grid: Any,
    block: Any,
    *arguments: Any,
    stream: object = None,
    shared: Any = 0,
    cluster: Any = None,
    cooperative: Any = False,
    programmatic: Any = False,
) -> str:
    """Calls the operator, or returns why a graph cannot hold this launch. torch.compile follows this code."""
    plan, operator, roles = key.split(";")
    values = [*_three(grid), *_three(block), *arguments, shared]
    values += [*([None] * 3 if cluster is None else _three(cluster)), cooperative, programmatic]
    if len(values) != len(roles) + 12 or len(arguments) != len(roles):
        return "the grid, the block or the number of arguments is wrong"
    if stream is not None:
        return "stream= is given, and a graph runs on torch's current stream"
    lists: dict[str, list[Any]] = {"r": [], "w": [], "i": [], "f": []}
    for role, value in zip("v" * 6 + roles + "v" * 6, values):  # noqa: B905
        if value is None or (role == "v" and isinstance(value, (bool, bytes, complex))):
            plan += ";" + (repr(value).replace(";", "\\x3b"))
            continue
        if role != "v":
            letter = role if isinstance(value, _torch.Tensor) else ""
        elif isinstance(value, (int, _torch.SymInt)):
            letter = "i" if -(2**63) <= value < 2**63 else "c"
        else:
            letter = "f" if isinstance(value, (float, _torch.SymFloat)) else ""
        if not letter:
            return "a pointer's argument must be a tensor or None, and any other a Python number or bytes"
        if letter == "c":
            plan += f";{int(value)}"
        else:
            plan += ";" + letter
            lists[letter].append(value)
    if not lists["w"]:
        return "it writes no tensor, so the graph would drop it"
    _operators[operator](plan, lists["r"], lists["w"], lists["i"], lists["f"])
    return ""


def _is_in_tracer() -> bool:
    """As make_fx and export are. Under any other mode a launch is made as usual."""
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return bool(proxies and proxies.get_proxy_mode())


def refuse_batch() -> None:
    if _is_in_tracer():
        raise ValueError("torch is tracing, and cannot record a batch: launch its kernels without one")


def call(self: "Kernel", /, *values: Any, **options: Any) -> None:
    """kernel(grid, block, *arguments, stream=None, shared=0, cluster=None, cooperative=False, programmatic=False)"""
    if "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling():
        if not (reason := _record(self._graph_key, *values, **options)):
            return None
        sys.modules["torch"]._dynamo.graph_break(f"culean cannot record this launch: {reason}")
    elif "torch" in sys.modules and _is_in_tracer():
        if reason := _record(self._graph_key, *values, **options):
            raise ValueError(f"{self.name}(): torch is tracing, and cannot record this launch: {reason}")
        return None
    return self._launch(*values, **options)
