"""Keeps torch's compiler right about what the launch operators write, and lets its code skip the dispatcher.

To make a graph functional, torch describes a written view, and copies a written tensor, by offsets into their storage.
Those are wrong where a graph's input is itself a view: the kernel then writes elsewhere. So nothing here uses one.
"""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

torch: Any = sys.modules["torch"]
_mutations: Any = importlib.import_module("torch._higher_order_ops.auto_functionalize")


def _write_bases(mode: Any, operator: Any, types: Any, arguments: tuple[Any, ...], keywords: Any) -> Any:
    """Passes a written view's base in its place. The plan makes the view again, from the base's first element."""
    plan, read, written, integers, reals = arguments
    words, bases, numbers, tensors, given = [], list[Any](), [], iter(written), iter(integers)
    _mend_overlaps()
    if not any(_base_of(tensor) is not tensor for tensor in written):
        return mode.__torch_dispatch__(operator, types, arguments, keywords)
    for word in plan.split(";"):
        if word == "i":
            numbers.append(next(given))
        elif word == "w":
            base = _base_of(tensor := next(tensors))
            if not any(base is known for known in bases):
                bases.append(base)
            word = f"w{[base is known for known in bases].index(True)}"
            if base is not tensor:
                word += f".{tensor.dim()}"
                numbers += [*tensor.shape, *tensor.stride(), tensor.storage_offset() - base.storage_offset()]
                operator = operator if base.is_contiguous() else torch.ops.culean.launch_strided.default
        words.append(word)
    return mode.__torch_dispatch__(operator, types, (";".join(words), read, bases, numbers, reals), keywords)


def _base_of(tensor: Any) -> Any:
    base = _mutations.get_base(tensor)
    if base is not None and base.dtype != tensor.dtype:
        raise ValueError("culean cannot record a write to a real view of complex numbers, or the reverse: pass a copy")
    return tensor if base is None else base


@functools.cache
def _mend_overlaps() -> None:
    """Inductor compares offsets in elements. It would take a view as bytes for apart from the input that it is of."""
    passes: Any = importlib.import_module("torch._inductor.fx_passes.reinplace")
    if compute := getattr(passes, "compute_overlapping_tensors", None):
        passes.compute_overlapping_tensors = lambda tensors, *others, **keywords: (
            set(range(len(tensors)))
            if len({tensor.element_size() for tensor in tensors}) > 1
            else compute(tensors, *others, **keywords)
        )


def _copy(tensor: Any) -> Any:
    """With the same strides, gaps included."""
    if tensor.is_contiguous():
        return tensor.clone()
    layout = tensor.shape, tensor.stride(), 0
    room = tensor.new_empty(torch._prims_common.compute_required_storage_length(*layout))
    return room.as_strided_scatter(tensor, *layout).as_strided(*layout)


def _copying_whole(expand: Callable[..., Any], operators: list[Any]) -> Callable[..., Any]:
    """Wraps Inductor's step from a functional call back to copies and a launch. Other operators pass through."""

    def wrapper(_mutable_op: Any, _only_clone_these_bases: Any = None, **keywords: Any) -> Any:
        if _only_clone_these_bases is None or _mutable_op not in operators:
            return expand(_mutable_op, _only_clone_these_bases, **keywords)
        bases = [
            _copy(base) if at in _only_clone_these_bases else base for at, base in enumerate(keywords["_all_bases"])
        ]
        return expand(_mutable_op, (), **keywords | {"_all_bases": bases})

    return wrapper


def _write_call(node: Any, write_line: Callable[[str], None]) -> None:
    write_line(f"torch.ops.culean.run({', '.join(node.codegen_args())})")


def adapt(library: Any, operators: list[Any], run: Callable[..., None]) -> None:
    mode = importlib.import_module("torch._subclasses.functional_tensor").FunctionalTensorMode
    for operator in operators:
        torch.library.register_torch_dispatch(operator, mode, _write_bases, lib=library)
    _mutations.auto_functionalized_v2_dense = _copying_whole(_mutations.auto_functionalized_v2_dense, operators)
    # The dispatcher takes longer than the launch. Before torch had this table, Inductor's code went through it.
    torch.ops.culean.run = run
    with contextlib.suppress(ImportError):
        custom = importlib.import_module("torch._inductor.codegen.custom_extern_kernel_codegen")
        for operator in operators:
            custom.CUSTOM_EXTERN_KERNEL_CODEGEN[f"torch.ops.{operator}"] = custom.CustomCodegen(python=_write_call)
