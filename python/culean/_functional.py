"""How a launch's writes enter a functional graph, in which torch makes each written tensor a new value.

torch would describe a written view by its offset in the storage. That is wrong where the graph's input is itself
a view, and the kernel then writes elsewhere. So the view's base is passed, and the plan makes the view again.
"""

import importlib
from typing import Any


def _base_of(tensor: Any) -> Any:
    base = importlib.import_module("torch._higher_order_ops.auto_functionalize").get_base(tensor)
    if base is not None and base.dtype != tensor.dtype:
        raise ValueError("culean cannot record a write to a real view of complex numbers, or the reverse: pass a copy")
    return tensor if base is None else base


def _distance(whole: Any, view: Any) -> Any:
    """In terms of sizes alone. A traced subtraction would read the two offsets at run time, when copies have others."""
    start, end = whole.storage_offset(), view.storage_offset()
    if not (nodes := [item.node for item in (start, end) if not isinstance(item, int)]):
        return end - start
    first, last = (item if isinstance(item, int) else item.node.expr for item in (start, end))
    return nodes[0].shape_env.create_symintnode(last - first, hint=None)


def write_bases(mode: Any, operator: Any, types: Any, arguments: tuple[Any, ...], keywords: Any) -> Any:
    from . import _inductor

    plan, read, written, integers, reals = arguments
    if all(_base_of(tensor) is tensor for tensor in written):
        return mode.__torch_dispatch__(operator, types, arguments, keywords)
    words, bases, numbers, tensors, given = [], list[Any](), [], iter(written), iter(integers)
    for word in plan.split(";"):
        if word == "i":
            numbers.append(next(given))
        elif word == "w":
            base = _base_of(tensor := next(tensors))
            if not any(base is known for known in bases):
                bases.append(base)
            word = f"w{[base is known for known in bases].index(True)}"
            if base is not tensor:
                # The wrappers keep the layout that they began with. The operator gets the present values.
                whole, view = base.from_functional(), tensor.from_functional()
                word += f".{view.dim()}"
                numbers += [*view.shape, *view.stride(), _distance(whole, view)]
                operator = operator if whole.is_contiguous() else _inductor.STRIDED
        words.append(word)
    return mode.__torch_dispatch__(operator, types, (";".join(words), read, bases, numbers, reals), keywords)
