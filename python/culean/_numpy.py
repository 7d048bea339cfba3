"""The engine's questions about NumPy arrays and dtypes."""

from typing import Any

import numpy


def struct_layout(fields: dict[str, tuple[Any, int]], size: int) -> dict[str, Any]:
    formats = [dtype for dtype, _ in fields.values()]
    offsets = [offset for _, offset in fields.values()]
    return {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}


def as_records(dtype: "numpy.dtype[Any]") -> "numpy.dtype[Any]":
    """The dtype of a struct, or of an array of them, whose items have their fields as attributes."""
    record = numpy.dtype((numpy.record, dtype.base))
    return numpy.dtype((record, dtype.shape)) if dtype.shape else record


def struct_memory(data: object, dtype: "numpy.dtype[Any]", name: str, alignment: int, many: bool) -> memoryview:
    """The bytes of `data`, which must be an array that the struct `name` can view."""
    where = f"{name}.from_data() argument 'data'"
    if not isinstance(data, numpy.ndarray):
        raise TypeError(f"{where}: expected a NumPy array, got {type(data).__name__}")
    if data.dtype != dtype:
        raise ValueError(f"{where}: expected the dtype {dtype}, got {data.dtype}")
    if data.ndim != 1 if many else data.size != 1:
        raise ValueError(f"{where}: expected {'one dimension' if many else 'one item'}, got the shape {data.shape}")
    if not data.flags.c_contiguous or data.ctypes.data % alignment:
        raise ValueError(f"{where}: expected contiguous items at an address aligned to {alignment} bytes")
    # The buffer protocol has no format for the overlapping fields of a union.
    return numpy.frombuffer(data, numpy.uint8).data


def stored_bytes(stored: Any, dtype: "numpy.dtype[Any]") -> bytes:
    """A struct that has grown since it was stored keeps its members by name."""
    if stored.dtype.itemsize == dtype.itemsize:
        return bytes(stored.tobytes())
    items = numpy.zeros(stored.shape, dtype)
    for name in stored.dtype.names:
        items[name] = stored[name]
    return items.tobytes()
