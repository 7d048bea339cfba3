"""What Kernel asks of torch outside its hot path. It is imported at the first tensor, and never imports torch."""

import sys
from collections.abc import Callable
from typing import Any


def check(tensor: Any) -> None:
    """Refuses a tensor whose values are not in memory at its address, which DLPack does not tell."""
    # A subclass may answer for another tensor, or refuse every question.
    with sys.modules["torch"]._C.DisableTorchFunction():
        for is_lazy, cure in ((tensor.is_conj(), "resolve_conj"), (tensor.is_neg(), "resolve_neg")):
            if is_lazy:
                raise ValueError(f"the tensor's memory does not hold its values: call {cure}() first")
        try:
            storage = tensor.untyped_storage()
            size = storage.nbytes() if storage.device.type != "meta" and storage.data_ptr() else 0
        except RuntimeError:  # how torch says that there is no storage, or only a stand-in for one
            size = 0
        if not tensor.numel():
            return
        if not size:
            raise ValueError(
                f"the {type(tensor).__name__} has elements but no memory: its storage was freed, or it only stands "
                "for other tensors (of a DTensor, pass to_local())"
            )
        last = sum((extent - 1) * stride for extent, stride in zip(tensor.size(), tensor.stride(), strict=True))
        needed = (tensor.storage_offset() + last + 1) * tensor.element_size()
        if needed > size:
            raise ValueError(f"the tensor needs {needed} bytes of its storage, which has shrunk to {size}")


def version_raiser() -> Callable[[tuple[Any, ...]], object]:
    """A function that tells autograd of a write to each tensor in a tuple."""
    torch = sys.modules["torch"]
    public = torch.autograd.graph.increment_version
    try:
        torch._C._increment_version(())  # what the public one calls, at half its cost
    except (AttributeError, TypeError, RuntimeError):
        return lambda tensors: [public(tensor) for tensor in tensors if not tensor.is_inference()]
    return torch._C._increment_version  # type: ignore[no-any-return]


def sample() -> tuple[Any, ...] | None:
    """A tensor and the values by which src/launch/torch_tensors.c finds its members, or None if torch does not tell.

    They are its TensorImpl, dispatch keys, StorageImpl, memory and size in bytes, and the keys of lazy views.
    """
    torch = sys.modules["torch"]
    try:
        core = torch._C
        with core.DisableTorchFunction(), core._DisableTorchDispatch():
            tensor = torch.frombuffer(bytearray(4099), dtype=torch.uint8)
            storage, keys = tensor.untyped_storage(), core._dispatch_keys(tensor).raw_repr()
            lazy = core.DispatchKeySet(core.DispatchKey.Negative) | core.DispatchKeySet(core.DispatchKey.Conjugate)
            return tensor, tensor._cdata, keys, storage._cdata, storage.data_ptr(), storage.nbytes(), lazy.raw_repr()
    except (AttributeError, TypeError, RuntimeError):
        return None


def current_stream(device: int) -> int:
    """For a torch that has no DLPack table to ask."""
    return int(sys.modules["torch"].cuda.current_stream(device).cuda_stream)


def stream_handle(stream: Any) -> int:
    """The CUstream of a torch.Stream."""
    if stream.device.type != "cuda":
        raise TypeError(f"expected a stream of a CUDA device, got one of {stream.device}")
    identity = {name: getattr(stream, name) for name in ("stream_id", "device_index", "device_type")}
    return int(sys.modules["torch"].cuda.Stream(**identity).cuda_stream)
