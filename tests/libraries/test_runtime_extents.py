"""The runtime's buffers and lists are checked against what the call will touch, before the library is called."""

import struct

import fake
import numpy as np
import pytest
from cuda.bindings import runtime as rt
from cuda.bindings._v2 import runtime as raising
from support import ok

NODE, ARRAY = rt.cudaGraphNodeType, rt.cudaMemcpy3DOperandType.cudaMemcpyOperandTypeArray
extent, position, pitched = rt.make_cudaExtent, rt.make_cudaPos, rt.make_cudaPitchedPtr
SYMBOL = (7, "table")


def answer(call):
    """Array 5 has elements of four bytes, array 6 has 16 bytes for 4 by 4 of them, and variables are large."""
    if call.name == "cudaArrayGetInfo":
        compressed = rt.cudaChannelFormatKind.cudaChannelFormatKindUnsignedBlockCompressed5
        call.write("desc", struct.pack("5i", 16, 16, 0, 0, compressed if call["array"] == 6 else 0))
    elif call.name == "cudaLibraryGetGlobal":
        call.write("bytes", 1024)


@pytest.fixture
def copies():
    """The calls that do more than ask."""
    with fake.load("runtime").answering(answer) as calls:
        yield lambda: [call for call in calls if call.name not in ("cudaArrayGetInfo", "cudaLibraryGetGlobal")]


def box(side, buffer, cls=rt.cudaMemcpy3DParms):
    """Ends at byte ((1 + 1) * 3 + 1) * 8 + 2 + 6."""
    sides = {f"{side}Ptr": pitched(buffer, 8, 8, 3), f"{side}Pos": position(2, 0, 1)}
    return cls(**sides, extent=extent(6, 2, 2))


def box_without_layout(side, buffer):
    """With no pitch and no number of rows, the offsets count towards them: 8 bytes, 4 rows and 2 layers."""
    sides = {f"{side}Ptr": pitched(buffer, 0, 0, 0), f"{side}Pos": position(2, 3, 1)}
    return rt.cudaMemcpy3DParms(**sides, extent=extent(6, 1, 1))


def box_with_array(side, buffer, array=5, height=3):
    other = "dst" if side == "src" else "src"
    return rt.cudaMemcpy3DParms(
        **{f"{side}Ptr": pitched(buffer, 24, 4, 3), f"{other}Array": array}, extent=extent(4, height, 1)
    )


def operation(side, buffer, with_array=False):
    copy = rt.cudaMemcpy3DBatchOp(extent=extent(4, 3, 1) if with_array else extent(4, 2, 2))
    operand, other = (copy.src, copy.dst) if side == "src" else (copy.dst, copy.src)
    operand.type, operand.op.ptr.ptr = 1, buffer
    operand.op.ptr.rowLength, operand.op.ptr.layerHeight = (6, 0) if with_array else (12, 4)
    if with_array:
        other.type, other.op.array.array = ARRAY, 5
    return copy


def copy_node(side, buffer):
    node = rt.cudaGraphNodeParams(type=NODE.cudaGraphNodeTypeMemcpy)
    node.memcpy.copyParams = box(side, buffer)
    return node


def batch_node(side, buffer):
    batch = rt.cudaMemcpyBatchNodeParams(**{"dsts": [1, 2], "srcs": [3, 4], f"{side}s": [5, buffer]}, count=2)
    batch.sizes = [1000, 64]
    return rt.cudaGraphNodeParams(type=NODE.cudaGraphNodeTypeMemcpyBatch, memcpyBatch=batch)


def pair(side, buffer, other=0):
    return (other, buffer) if side == "src" else (buffer, other)


def plane(side, buffer):
    return (0, 99, buffer, 24) if side == "src" else (buffer, 24, 0, 99)


def raising_box(side, buffer):
    copy = raising.Memcpy3DParms(extent=raising.make_cuda_extent(16, 3, 1))
    setattr(copy, f"{side}_ptr", raising.make_cuda_pitched_ptr(buffer, 24, 16, 3))
    return copy


# Each takes a side, src or dst, and a buffer for it, and touches exactly 64 bytes of that.
COPIES = [
    lambda s, b: rt.cudaMemcpy(*pair(s, b), 64, 4),
    lambda s, b: rt.cudaMemcpyAsync(*pair(s, b), 64, 4, 0),
    lambda s, b: rt.cudaMemcpyWithAttributesAsync(*pair(s, b), 64, rt.cudaMemcpyAttributes(), 0),
    lambda s, b: rt.cudaMemcpy2D(*plane(s, b), 16, 3, 4),
    lambda s, b: rt.cudaMemcpy2DAsync(*plane(s, b), 16, 3, 4, 0),
    lambda s, b: rt.cudaGraphAddMemcpyNode1D(1, None, 0, *pair(s, b), 64, 4),
    lambda s, b: rt.cudaGraphExecMemcpyNodeSetParams1D(1, 2, *pair(s, b), 64, 4),
    lambda s, b: rt.cudaMemcpy3D(box(s, b)),
    lambda s, b: rt.cudaMemcpy3D(box_without_layout(s, b)),
    lambda s, b: rt.cudaMemcpy3DAsync(box_with_array(s, b), 0),
    lambda s, b: rt.cudaMemcpy3D(box_with_array(s, b, array=6, height=12)),
    lambda s, b: rt.cudaMemcpy3DPeer(box(s, b, rt.cudaMemcpy3DPeerParms)),
    lambda s, b: rt.cudaGraphAddMemcpyNode(1, None, 0, box(s, b)),
    lambda s, b: rt.cudaGraphMemcpyNodeSetParams(1, box(s, b)),
    lambda s, b: rt.cudaGraphExecMemcpyNodeSetParams(1, 2, box(s, b)),
    lambda s, b: rt.cudaGraphAddNode(1, None, None, 0, copy_node(s, b)),
    lambda s, b: rt.cudaGraphNodeSetParams(1, batch_node(s, b)),
    lambda s, b: rt.cudaMemcpyBatchAsync(*pair(s, [1, b], [2, 3]), [1000, 64], 2, [], [], 0, 0),
    lambda s, b: rt.cudaMemcpy3DBatchAsync(2, [operation(s, 1), operation(s, b)], 0, 0),
    lambda s, b: rt.cudaMemcpy3DWithAttributesAsync(operation(s, b, with_array=True), 0, 0),
    lambda s, b: (raising.memcpy_batch_async(*pair(s, [b], [2]), np.array([64]), [], [], 0) or 0,),
    lambda s, b: (raising.memcpy_3d(raising_box(s, b)) or 0,),
]
READERS = [
    *(lambda b, copy=copy: copy("src", b) for copy in COPIES),
    lambda b: rt.cudaMemcpyToArray(1, 0, 0, b, 64, 1),
    lambda b: rt.cudaMemcpy2DToArrayAsync(1, 0, 0, b, 24, 16, 3, 1, 0),
    lambda b: rt.cudaMemcpyToSymbolAsync(SYMBOL, b, 64, 8, 1, 0),
    lambda b: rt.cudaHostRegister(b, 64, 0),
    lambda b: rt.cudaMemPrefetchAsync(b, 64, rt.cudaMemLocation(), 0, 0),
    lambda b: rt.cudaMemPoolImportFromShareableHandle(b, rt.cudaMemAllocationHandleType.cudaMemHandleTypeFabric, 0),
]
WRITERS = [
    lambda b: rt.cudaMemDiscardBatchAsync([b], [64], 1, 0, 0),
    *(lambda b, copy=copy: copy("dst", b) for copy in COPIES),
    lambda b: rt.cudaMemcpyFromArrayAsync(b, 1, 0, 0, 64, 2, 0),
    lambda b: rt.cudaMemcpy2DFromArray(b, 24, 1, 0, 0, 16, 3, 2),
    lambda b: rt.cudaMemcpyFromSymbol(b, SYMBOL, 64, 8, 2),
    lambda b: rt.cudaMemset(b, 0, 64),
    lambda b: rt.cudaMemset2DAsync(b, 24, 0, 16, 3, 0),
    lambda b: rt.cudaMemset3D(pitched(b, 12, 4, 4), 0, extent(4, 2, 2)),
    lambda b: rt.cudaGraphMemsetNodeSetParams(
        1, rt.cudaMemsetParams(dst=b, pitch=24, elementSize=4, width=4, height=3)
    ),
]
# Each takes a count, and has a list of exactly two items for it.
COUNTED = [
    lambda n: rt.cudaSetValidDevices([0, 1], n),
    lambda n: rt.cudaGraphAddEmptyNode(1, [1, 2], n),
    lambda n: rt.cudaGraphAddDependencies(1, [1, 2, 3], (4, 5), None, n),
    lambda n: rt.cudaMemcpyBatchAsync([1, 2, bytearray(8)], [1, 2, 3], [1, 2], n, [], [], 0, 0),
    lambda n: rt.cudaMemcpyBatchAsync([1, 2, 3], [1, 2], [1, 2, 3], n, [], [], 0, 0),
    lambda n: rt.cudaMemcpy3DBatchAsync(n, [rt.cudaMemcpy3DBatchOp()] * 2, 0, 0),
    lambda n: rt.cudaMemRangeGetAttributes([4, 4], [1, 2, 4], n, 0, 0),
    lambda n: rt.cudaMemPoolSetAccess(1, [rt.cudaMemAccessDesc()] * 2, n),
    lambda n: rt.cudaLibraryLoadData(b"\0", [0, 1, 7], [1, 2], n, [], [], 0),
    lambda n: rt.cudaMemGetLocationInfo(0, 64 * n, 64, 64, [rt.cudaMemLocation(), rt.cudaMemLocation()]),
    lambda n: rt.cudaGraphAddMemAllocNode(
        1, None, 0, rt.cudaMemAllocNodeParams(accessDescs=[rt.cudaMemAccessDesc()] * 2, accessDescCount=n)
    ),
]


@pytest.mark.parametrize("action", READERS + WRITERS)
def test_a_buffer_must_hold_every_byte(copies, action):
    with pytest.raises(ValueError, match="at least 64 bytes, got one of 63"):
        action(bytearray(63))
    assert copies() == []
    ok(action(np.zeros(8)))
    ok(action(1 << 16))
    assert len(copies()) == 2


@pytest.mark.parametrize("action", READERS)
def test_a_source_may_be_read_only(copies, action):
    ok(action(bytes(64)))
    assert len(copies()) == 1


@pytest.mark.parametrize("action", WRITERS)
def test_a_destination_must_be_writable(copies, action):
    for buffer in (bytes(64), np.frombuffer(bytes(64))):
        with pytest.raises(ValueError, match="writable"):
            action(buffer)
    assert copies() == []


@pytest.mark.parametrize("action", COUNTED)
def test_a_count_must_not_exceed_a_list(copies, action):
    with pytest.raises(ValueError, match="at least 3 items, got 2"):
        action(3)
    assert copies() == []
    ok(action(2))


def test_beside_an_array_a_position_counts_its_elements(copies):
    copy = box_with_array("dst", bytearray(71))
    copy.dstPos.x = 2
    with pytest.raises(ValueError, match="at least 72 bytes"):
        rt.cudaMemcpy3D(copy)


def test_an_extent_that_would_wrap_is_refused(copies):
    copy = box("dst", bytearray(64))
    copy.extent.depth = 2**61 + 2
    with pytest.raises(ValueError, match="destination"):
        rt.cudaMemcpy3D(copy)


def test_an_unknown_array_ends_the_copy_with_its_status():
    with fake.load("runtime").answering(lambda call: 400) as calls:
        assert rt.cudaMemcpy3D(box_with_array("dst", bytearray(64))) == (400,)
    assert [call.name for call in calls] == ["cudaArrayGetInfo"]
