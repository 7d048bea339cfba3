"""Makes Inductor's code for a launch right and fast. Importing this sets it up, before the first such graph.

Inductor gives wrong results for operators that write their arguments in several ways, each mended below. It has no
hook for most, so its functions are wrapped. A graph without a launch is compiled as before.
"""

import contextlib
import functools
import importlib
import operator
import sys
from collections.abc import Callable
from typing import Any

torch: Any = sys.modules["torch"]
STRIDED = torch.ops.culean.launch_strided.default
_OPERATORS = torch.ops.culean.launch.default, STRIDED


def _part(name: str) -> Any:
    return importlib.import_module(f"torch._inductor.{name}")


def _wrap(module: Any, name: str, wrapper: Callable[..., Any]) -> None:
    setattr(module, name, functools.wraps(inner := getattr(module, name))(functools.partial(wrapper, inner)))


def _is_view(node: Any) -> bool:
    return _is_view(node.args[0]) if node.target is operator.getitem else getattr(node.target, "is_view", False)


def _sources(node: Any) -> list[Any]:
    """The node, and in turn those that it is a view of."""
    is_view = _is_view(node) or node.target is torch.ops.aten._unsafe_view.default
    return [node, *_sources(node.args[0])] if is_view else [node]


def _owner_of(node: Any) -> Any:
    return _sources(node)[-1]


def _without_other_type(launch: Any, base: Any) -> Any:
    """A copy, for a view as another type: Inductor does not see that writing one changes the tensor under it."""
    if all(node.target is not torch.ops.aten.view.dtype for node in _sources(base)):
        return base
    if launch.args[0] is STRIDED and not base.meta["val"].is_contiguous():
        raise ValueError("culean cannot record a write to a view as another type that is not contiguous")
    with launch.graph.inserting_before(launch):
        copy = launch.graph.call_function(torch.ops.aten.clone.default, (base,))
    copy.meta["val"] = base.meta["val"].clone()
    return copy


def _written(nodes: list[Any]) -> set[Any]:
    """The tensors that launches write, and their later values, which Inductor may keep in the same memory."""
    found, in_place = set(), _part("fx_passes.reinplace").inplaceable_ops
    for node in nodes:
        if "_all_bases" in node.kwargs and node.args[0] in _OPERATORS:
            node.update_kwarg("_all_bases", [_without_other_type(node, base) for base in node.kwargs["_all_bases"]])
            found |= {*map(_owner_of, node.kwargs["_all_bases"]), *node.users}
        elif found and not found.isdisjoint(map(_owner_of, node.all_input_nodes)):
            found |= {node} if node.target in in_place or "scatter" in str(node.target) else set()
            found |= set(node.users) if "_all_bases" in node.kwargs else set()
    return found


def _keep_copies(remove: Callable[..., Any], subject: Any, *others: Any, **keywords: Any) -> Any:
    """Hides the copies to and from what a launch writes from a pass that drops `x.clone()` or `x * 1`.

    The launch goes on writing in place, and so would change the other tensor as well.
    """
    graph = getattr(subject, "graph", subject)
    written = _written(list(graph.nodes))
    hidden = {
        node: node.target
        for node in (graph.nodes if written else ())
        if isinstance(node.target, torch._ops.OpOverload) and not _is_view(node)
        if not written.isdisjoint(map(_owner_of, [node, *node.all_input_nodes]))
    }
    try:
        for node, target in hidden.items():
            node.target = functools.partial(target)
        return remove(subject, *others, **keywords)
    finally:
        for node, target in hidden.items():
            node.target = target


def _copy(tensor: Any) -> Any:
    """With the same strides, gaps included."""
    if tensor.is_contiguous():
        return tensor.clone()
    layout = tensor.shape, tensor.stride(), 0
    room = tensor.new_empty(torch._prims_common.compute_required_storage_length(*layout))
    return room.as_strided_scatter(tensor, *layout).as_strided(*layout)


def _copy_whole(expand: Any, _mutable_op: Any, _only_clone_these_bases: Any = None, **keywords: Any) -> Any:
    """Makes the copies that a launch needs. torch's own go by offsets in the storage, which an input does not keep."""
    if _only_clone_these_bases is None or _mutable_op not in _OPERATORS:
        return expand(_mutable_op, _only_clone_these_bases, **keywords)
    bases = [_copy(base) if at in _only_clone_these_bases else base for at, base in enumerate(keywords["_all_bases"])]
    return expand(_mutable_op, (), **keywords | {"_all_bases": bases})


def _lower(launch: Any, plan: str, read: list[Any], written: list[Any], *numbers: Any) -> Any:
    """Values that are pending on a written tensor, such as `x + 1`, must be computed before the launch, not after."""
    for tensor in written:
        tensor.realize()
        _part("virtualized").V.graph.mark_buffer_mutated(tensor.get_name())
    return _part("lowering").fallback_handler(launch)(plan, read, written, *numbers)


def _write_call(node: Any, write_line: Callable[[str], None]) -> None:
    """torch's dispatcher would take longer than the launch."""
    write_line(f"torch.ops.culean.run({', '.join(node.codegen_args())})")


_wrap(_part("fx_passes.post_grad"), "remove_noop_ops", _keep_copies)
_wrap(_part("fx_passes.joint_graph"), "remove_no_ops", _keep_copies)
_wrap(sys.modules["torch._higher_order_ops.auto_functionalize"], "auto_functionalized_v2_dense", _copy_whole)
for _launch in _OPERATORS:
    _part("lowering").lowerings[_launch] = functools.partial(_lower, _launch)
    with contextlib.suppress(ImportError):  # older releases go through the dispatcher
        _custom = _part("codegen.custom_extern_kernel_codegen")
        _custom.CUSTOM_EXTERN_KERNEL_CODEGEN[f"torch.ops.{_launch}"] = _custom.CustomCodegen(python=_write_call)
