"""What Kernel asks of torch outside its hot path. It is imported at the first tensor, and never imports torch."""

import sys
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


def raise_version(tensor: Any) -> None:
    """Tells autograd of a write."""
    torch = sys.modules["torch"]
    with torch._C.DisableTorchFunction():
        if not tensor.is_inference():
            torch.autograd.graph.increment_version(tensor)


def sample() -> tuple[Any, ...] | None:
    """What src/launch/arrays/torch_layout.c looks for a tensor's members by, or None if torch does not tell.

    First come three tensors over one storage, of which the first two share a version counter. Then the first one's
    TensorImpl, dispatch keys, version, StorageImpl, memory and size in bytes. Last, the keys that mark a lazy view,
    and the key of a tensor that has a version.
    """
    torch = sys.modules["torch"]
    try:
        core = torch._C
        with (
            core.DisableTorchFunction(),
            core._DisableTorchDispatch(),
            core._DisableFuncTorch(),
            torch.inference_mode(False),
        ):
            tensor = torch.frombuffer(bytearray(4099), dtype=torch.uint8)
            for _ in range(37):  # to a number that nothing near it holds
                torch.autograd.graph.increment_version(tensor)
            negative, conjugate, versioned = (
                core.DispatchKeySet(getattr(core.DispatchKey, name)).raw_repr()
                for name in ("Negative", "Conjugate", "ADInplaceOrView")
            )
            storage, keys = tensor.untyped_storage(), core._dispatch_keys(tensor).raw_repr()
            facts = tensor._cdata, keys, tensor._version, storage._cdata, storage.data_ptr(), storage.nbytes()
            return tensor, tensor.detach(), tensor.data, *facts, negative | conjugate, versioned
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
