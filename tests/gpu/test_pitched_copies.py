"""The least host buffer that a pitched copy accepts is exactly what the real library touches."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from cuda.bindings import driver, runtime
from support import from_device, ok

WIDTH, ROOM = 4, 255
PITCH, ROWS = 512, 8  # of the device's side
HOST, DEVICE = driver.CUmemorytype.CU_MEMORYTYPE_HOST, driver.CUmemorytype.CU_MEMORYTYPE_DEVICE
DEFAULT = runtime.cudaMemcpyKind.cudaMemcpyDefault


class Box(NamedTuple):
    x: int
    y: int
    z: int
    pitch: int
    rows: int
    height: int
    depth: int


BOXES = list(
    itertools.starmap(Box, itertools.product((0, 3), (0, 2), (0, 1), (0, 2, 4, 8), (0, 1, 2, 5), (1, 2), (1, 2)))
)


def described(cls, box, host, device, here, there):
    members = {f"{here}MemoryType": HOST, f"{here}Host": host, f"{here}XInBytes": box.x, f"{here}Y": box.y}
    members |= {f"{here}Pitch": box.pitch, f"{there}MemoryType": DEVICE, f"{there}Device": device}
    members |= {f"{there}Pitch": PITCH, "WidthInBytes": WIDTH, "Height": box.height}
    if cls is driver.CUDA_MEMCPY3D:
        members |= {f"{here}Z": box.z, f"{here}Height": box.rows, f"{there}Height": ROWS, "Depth": box.depth}
    return cls(**members)


def driver_2d(*sides):
    return driver.cuMemcpy2D(described(driver.CUDA_MEMCPY2D, *sides))


def driver_2d_unaligned(*sides):
    return driver.cuMemcpy2DUnaligned(described(driver.CUDA_MEMCPY2D, *sides))


def driver_3d(*sides):
    return driver.cuMemcpy3D(described(driver.CUDA_MEMCPY3D, *sides))


def runtime_2d(box, host, device, here, _):
    sides = (host, box.pitch, device, PITCH) if here == "dst" else (device, PITCH, host, box.pitch)
    return runtime.cudaMemcpy2D(*sides, WIDTH, box.height, DEFAULT)


def runtime_3d(box, host, device, here, there):
    members = {
        f"{here}Ptr": runtime.make_cudaPitchedPtr(host, box.pitch, WIDTH, box.rows),
        f"{here}Pos": runtime.make_cudaPos(box.x, box.y, box.z),
        f"{there}Ptr": runtime.make_cudaPitchedPtr(device, PITCH, WIDTH, ROWS),
    }
    extent = runtime.make_cudaExtent(WIDTH, box.height, box.depth)
    return runtime.cudaMemcpy3D(runtime.cudaMemcpy3DParms(extent=extent, kind=DEFAULT, **members))


def runtime_3d_batch(box, host, device, here, there):
    copy = runtime.cudaMemcpy3DBatchOp(extent=runtime.make_cudaExtent(WIDTH, box.height, box.depth))
    copy.srcAccessOrder = runtime.cudaMemcpySrcAccessOrder.cudaMemcpySrcAccessOrderStream
    for name, *layout in [(here, host, box.pitch, box.rows), (there, device, PITCH, ROWS)]:
        side = getattr(copy, name)
        side.type = runtime.cudaMemcpy3DOperandType.cudaMemcpyOperandTypePointer
        side.op.ptr.ptr, side.op.ptr.rowLength, side.op.ptr.layerHeight = layout
    return runtime.cudaMemcpy3DBatchAsync(1, [copy], 0, runtime.cudaStreamPerThread)[:1]


def bytes_touched(copy, box, memory, here, there):
    """Through a raw address, which nothing checks. None if the library refuses the copy."""
    is_written = here == "dst"
    host = np.zeros(ROOM, np.uint8) if is_written else np.arange(1, ROOM + 1, dtype=np.uint8)
    ok(driver.cuMemsetD8(memory, is_written, PITCH * ROWS * 2))
    ok(driver.cuCtxSynchronize())
    if copy(box, host.ctypes.data, memory, here, there)[0]:
        return None
    on_device = from_device(memory, np.uint8, PITCH * ROWS * 2)
    return int(host.nonzero()[0].max()) + 1 if is_written else max(on_device)


def least_accepted(copy, box, memory, here, there):
    host = np.zeros(ROOM, np.uint8)
    for size in range(ROOM):
        try:
            copy(box, host[:size], memory, here, there)
        except ValueError:
            continue
        ok(driver.cuCtxSynchronize())
        return size
    return None


@pytest.mark.parametrize("sides", [("dst", "src"), ("src", "dst")], ids=["to host", "from host"])
@pytest.mark.parametrize("copy", [driver_2d, driver_2d_unaligned, driver_3d, runtime_2d, runtime_3d, runtime_3d_batch])
def test_the_check_matches_the_library(memory, copy, sides):
    touched = {box: size for box in BOXES if (size := bytes_touched(copy, box, memory, *sides))}
    assert len(touched) > 30
    assert {box: least_accepted(copy, box, memory, *sides) for box in touched} == touched
