"""How a launch's writes enter a functional graph, in which torch makes each written tensor a new value.

torch would describe a written view by its offset in the storage. That is wrong where the graph's input is itself
a view, and the kernel then writes elsewhere. So the view's base is passed, and the plan makes the view again.
A tensor that is read and has such a base goes the same way, so that it stays the memory that the kernel writes.
"""

import importlib
from typing import Any


def _base_of(tensor: Any) -> Any:
    base = importlib.import_module("torch._higher_order_ops.auto_functionalize").get_base(tensor)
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
    if any(_base_of(tensor).dtype != tensor.dtype for tensor in written):
        raise ValueError("culean cannot record a write to a real view of complex numbers, or the reverse: pass a copy")
    if "w" not in plan.split(";"):  # it has been here before
        return mode.__torch_dispatch__(operator, types, arguments, keywords)
    bases = {id(base): base for base in map(_base_of, written)}
    given, words, others, numbers = {"r": iter(read), "w": iter(written), "i": iter(integers)}, [], [], []
    for word in plan.split(";"):
        value = next(given[word]) if word in given else None
        if word == "i":
            numbers.append(value)
        elif value is not None and id(base := _base_of(value)) in bases and base.dtype == value.dtype:
            word = f"w{list(bases).index(id(base))}"
            if base is not value:
                # The wrappers keep the layout that they began with. The operator gets the present values.
                whole, view = base.from_functional(), value.from_functional()
                word += f".{view.dim()}"
                numbers += [*view.shape, *view.stride(), _distance(whole, view)]
                operator = operator if whole.is_contiguous() else _inductor.STRIDED
        elif word == "r":
            others.append(value)
        words.append(word)
    arguments = ";".join(words), others, list(bases.values()), numbers, reals
    return mode.__torch_dispatch__(operator, types, arguments, keywords)
