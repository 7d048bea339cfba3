"""Buffers and lists are checked against what the call will touch, before the library is called."""

import array
import contextlib
import ctypes
import pathlib
import sys

import numpy as np
import pytest
from cuda.bindings import driver
from support import live_blocks, ok

HOST, JIT = driver.CUmemorytype.CU_MEMORYTYPE_HOST, driver.CUjit_option
# Each takes a buffer and touches exactly 64 bytes of it.
READERS = [
    lambda b: driver.cuMemcpyHtoD(0, b, 64),
    lambda b: driver.cuMemcpyHtoDAsync(0, b, 64, 0),
    lambda b: driver.cuMemcpyHtoA(0, 0, b, 64),
    lambda b: driver.cuMemHostRegister(b, 64, 0),
    lambda b: driver.cuParamSetv(0, 0, b, 64),
    lambda b: driver.cuLinkAddData(0, 0, b, 64, None, 0, [], []),
    lambda b: driver.cuMemImportFromShareableHandle(b, driver.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_FABRIC),
    lambda b: driver.cuMemcpy2D(
        driver.CUDA_MEMCPY2D(
            srcMemoryType=HOST, srcHost=b, srcPitch=20, srcY=1, srcXInBytes=1, WidthInBytes=3, Height=3
        )
    ),
    lambda b: driver.cuMemcpy3DPeer(
        driver.CUDA_MEMCPY3D_PEER(
            srcMemoryType=HOST, srcHost=b, srcPitch=8, srcHeight=4, WidthInBytes=8, Height=4, Depth=2
        )
    ),
]
WRITERS = [
    lambda b: driver.cuMemcpyDtoH(b, 0, 64),
    lambda b: driver.cuMemcpyAtoHAsync(b, 0, 0, 64, 0),
    lambda b: driver.cuMemcpy2DAsync(driver.CUDA_MEMCPY2D(dstMemoryType=HOST, dstHost=b, WidthInBytes=16, Height=4), 0),
    lambda b: driver.cuMemcpy3D(
        driver.CUDA_MEMCPY3D(
            dstMemoryType=HOST, dstHost=b, dstPitch=4, dstHeight=5, dstZ=2, WidthInBytes=4, Height=1, Depth=2
        )
    ),
    lambda b: driver.cuMemcpy2D(
        driver.CUDA_MEMCPY2D(dstMemoryType=HOST, dstHost=b, dstXInBytes=6, dstY=3, WidthInBytes=10, Height=1)
    ),
    lambda b: driver.cuLinkCreate(2, [JIT.CU_JIT_ERROR_LOG_BUFFER, JIT.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES], [b, 64]),
    lambda b: driver.cuLogsDumpToMemory(None, b, 64, 0),
]
# Each takes a count, and has lists of exactly two items for it.
COUNTED = [
    lambda n: driver.cuGraphAddEmptyNode(0, [1, 2], n),
    lambda n: driver.cuGraphAddDependencies(0, [1, 2, 3], (4, 5), None, n),
    lambda n: driver.cuGraphAddDependencies(0, [1, 2, 3], [4, 5, 6], [driver.CUgraphEdgeData()] * 2, n),
    lambda n: driver.cuMemcpyBatchAsync([1, 2, 3], [1, 2, 3], np.array([1, 2]), n, [], [], 0, 0),
    lambda n: driver.cuPointerGetAttributes(n, [1, 2], 0),
    lambda n: driver.cuMemRangeGetAttributes([4, 4], [1, 2, 4], n, 0, 0),
    lambda n: driver.cuModuleLoadDataEx(b"\0", n, [0, 1, 7], [1, 2]),
    lambda n: driver.cuModuleLoadDataEx(
        b"\0", 2, [JIT.CU_JIT_GLOBAL_SYMBOL_NAMES, JIT.CU_JIT_GLOBAL_SYMBOL_COUNT], [["a", "b"], n]
    ),
    lambda n: driver.cuTensorMapEncodeTiled(0, n, 0, [1] * 3, [1] * 2, range(2), [1] * 3, 0, 0, 0, 0),
    lambda n: driver.cuLaunchKernelEx(
        driver.CUlaunchConfig(numAttrs=n, attrs=[driver.CUlaunchAttribute()] * 2), 0, None, None
    ),
    lambda n: driver.cuGraphAddMemAllocNode(
        0, [], 0, driver.CUDA_MEM_ALLOC_NODE_PARAMS(accessDescs=[driver.CUmemAccessDesc()] * 2, accessDescCount=n)
    ),
]


def each(items):
    return pytest.mark.parametrize("call", items, ids=range(len(items)))


@each(READERS + WRITERS)
def test_a_buffer_must_hold_what_is_touched(fake_driver, call):
    with fake_driver.answering() as calls:
        ok(call(np.zeros(64, np.uint8)))
        ok(call(1 << 16))
        with pytest.raises(ValueError, match=r"cu\w+\(\) argument .*at least 64 bytes, got one of 63"):
            call(np.zeros(63, np.uint8))
    assert len(calls) == 2


@each(READERS + WRITERS)
def test_only_inputs_may_be_read_only(fake_driver, call):
    with pytest.raises(ValueError, match="writable buffer") if call in WRITERS else contextlib.nullcontext():
        ok(call(np.frombuffer(bytes(64), np.uint8)))


@each(WRITERS)
def test_python_objects_are_never_written_over(fake_driver, call):
    for objects in (np.zeros(8, object), np.zeros(4, "i8,O"), (ctypes.py_object * 8)()):
        with pytest.raises(TypeError, match="got one of Python objects"):
            call(objects)
    ok(call(np.zeros(8, [("Offset", "i8")])))
    ok(call(np.zeros(8, "datetime64[s]")))


@each(COUNTED)
def test_a_count_must_not_exceed_any_list(fake_driver, call):
    with fake_driver.answering() as calls:
        ok(call(2))
        with pytest.raises(RuntimeError, match=r"cu\w+\(\) .*at least 3 items, got 2") as caught:
            call(3)
    assert len(calls) == 1
    assert isinstance(caught.value, ValueError)


def test_a_count_over_a_list_that_was_never_set_is_refused():
    node = driver.CUgraphNodeParams(type=driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_MEM_ALLOC)
    node.alloc.accessDescCount = 1
    with pytest.raises(ValueError, match="member 'alloc': member 'accessDescs'"):
        driver.cuGraphAddNode(0, [], None, 0, node)


def test_a_copy_whose_extent_overflows_is_refused():
    copy = driver.CUDA_MEMCPY2D(srcMemoryType=HOST, srcHost=b"ab", srcPitch=2**63, WidthInBytes=1, Height=3)
    with pytest.raises(ValueError, match="member 'srcHost'"):
        driver.cuMemcpy2D(copy)


@pytest.mark.parametrize("count", [2**40, 2**64 - 1])
def test_an_absurd_count_is_a_clear_error(count):
    with pytest.raises(ValueError, match=r"cuGraphGetNodes\(\) output 'nodes': expected a count"):
        driver.cuGraphGetNodes(0, count)


@pytest.mark.parametrize(
    "make",
    [
        bytes,
        bytearray,
        memoryview,
        lambda data: array.array("q", data),
        ctypes.c_int64.from_buffer_copy,
        lambda data: np.frombuffer(data, np.int64).reshape(()),
        lambda data: np.frombuffer(data, np.uint8).reshape(2, 4).T,
    ],
)
def test_a_buffer_is_never_taken_for_a_number(fake_driver, make):
    seen = []
    with fake_driver.answering(lambda call: seen.append(ctypes.string_at(call["srcHost"], 8))):
        driver.cuMemcpyHtoD(0, make(b"12345678"), 8)
    assert seen == [b"12345678"]


def test_a_strided_buffer_is_refused():
    with pytest.raises(ValueError, match=r"argument 'srcHost': .*contiguous"):
        driver.cuMemcpyHtoD(0, np.zeros(8)[::2], 8)


@pytest.mark.parametrize(
    "given",
    [
        "módulo.cubin",
        "módulo.cubin".encode() + b"\0\0  ",
        pathlib.Path("módulo.cubin"),
        bytearray("módulo.cubin".encode()),
    ],
)
def test_text_arrives_the_same_in_every_form(fake_driver, given):
    seen = []
    with fake_driver.answering(lambda call: seen.append(ctypes.string_at(call["fname"]))):
        driver.cuModuleLoad(given)
    assert seen == ["módulo.cubin".encode()]


def test_ptx_gets_an_end_and_loses_a_byte_order_mark(fake_driver):
    seen = []
    with fake_driver.answering(lambda call: seen.append(ctypes.string_at(call["image"]))):
        driver.cuModuleLoadData(memoryview(b".version 8.0 and more")[:12])
        driver.cuModuleLoadData(".version 8.0")
        driver.cuModuleLoadData(".version 8.0".encode("utf-8-sig"))
    assert seen == [b".version 8.0"] * 3


def test_a_list_that_changes_while_it_is_read_does_no_harm(fake_driver):
    class Clearing:
        def __index__(self):
            nodes.clear()
            return 2

    nodes, seen = [1, Clearing(), 10**12], []
    with fake_driver.answering(lambda call: seen.extend(call.numbers("dependencies", 3))):
        driver.cuGraphAddEmptyNode(0, nodes, 3)
    assert seen == [1, 2, 10**12]


def test_refused_calls_release_everything(fake_driver):
    buffer, nodes = bytearray(8), [driver.CUgraphNode(1)] * 1000

    def refuse_all():
        for call in (*READERS, *WRITERS, lambda _: driver.cuGraphAddEmptyNode(0, nodes, 1001)):
            with contextlib.suppress(ValueError):
                call(buffer)

    refuse_all()
    references = sys.getrefcount(buffer), sys.getrefcount(nodes[0])
    before = live_blocks()
    for _ in range(1000):
        refuse_all()
    grown = live_blocks() - before
    buffer.clear()  # raises while any view is left
    assert grown < 500
    assert (sys.getrefcount(buffer), sys.getrefcount(nodes[0])) == references
