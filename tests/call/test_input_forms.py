"""The loose forms of arguments and members that programs written for NVIDIA's package use."""

import copy
import ctypes
import mmap
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import fake
import numpy as np
import pytest
from compare.sequences import Bag
from cuda.bindings import cufile, driver, nvml, nvrtc, runtime
from cuda.bindings._v2 import driver as driver_v2
from support import ok, run_on_another_thread

JIT = driver.CUjit_option


@pytest.mark.parametrize("form", [set, frozenset, dict.fromkeys, lambda items: dict(enumerate(items)).values(), Bag])
def test_any_sized_iterable_is_a_list(fake_driver, form):
    seen = []
    with fake_driver.answering(lambda call: seen.append(call.numbers("dependencies", 2))):
        ok(driver.cuGraphAddEmptyNode(1, form([5, 6]), 2))
    assert seen == [[5, 6]]
    assert list(map(int, driver.CUDA_EXT_SEM_WAIT_NODE_PARAMS(extSemArray=form([5, 6])).extSemArray)) == [5, 6]
    program = ok(
        nvrtc.nvrtcCreateProgram(b'#include "a.h"\nint x[A + B];', b"x.cu", 1, form([b"#define A 1"]), form([b"a.h"]))
    )
    ok(nvrtc.nvrtcCompileProgram(program, 2, form([b"-DB=2", b"-default-device"])))
    ok(nvrtc.nvrtcDestroyProgram(program))


def test_an_iterator_is_no_list():
    with pytest.raises(TypeError, match="expected a sequence, got list_iterator"):
        driver.cuGraphAddEmptyNode(1, iter([5, 6]), 2)


def test_a_batch_checks_the_buffers_in_any_sized_iterable():
    fake.load("runtime")
    with pytest.raises(ValueError, match="at least 9 bytes, got one of 8"):
        runtime.cudaMemcpyBatchAsync({1: bytearray(8)}.values(), [1 << 20], [9], 1, [], [], 0, 0)


@pytest.mark.parametrize("form", [list, tuple, Bag, np.array, lambda items: np.array(items, np.int16)])
def test_ints_of_either_sign_fill_an_array_of_bytes(form):
    handle = driver.CUmemFabricHandle(data=form([-1, 255, 0, *range(61)]))
    assert handle.data == b"\xff\xff\0" + bytes(range(61))
    with pytest.raises(OverflowError, match="item 0: 256 does not fit a byte"):
        handle.data = form([256] * 64)
    with pytest.raises(ValueError, match="length of 64"):
        handle.data = form([1] * 63)


def test_text_may_fill_its_array_only_where_no_library_reads_it_as_a_string():
    assert runtime.cudaDeviceProp(name=b"n" * 256).name == b"n" * 256
    assert runtime.cudaDeviceProp(name=b"GPU\0".ljust(256, b"x")).name == b"GPU"
    with pytest.raises(ValueError, match="at most 256"):
        runtime.cudaDeviceProp(name=b"n" * 257)
    with pytest.raises(ValueError, match="at most 79"):
        nvml.ExcludedDeviceInfo(uuid="n" * 80)


@pytest.mark.parametrize("size", [1, 64])
def test_the_jit_writes_its_log_to_bytes_but_never_to_a_shared_one(fake_driver, size):
    log, keys = b" " * size, [JIT.CU_JIT_ERROR_LOG_BUFFER, JIT.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    with fake_driver.answering(lambda call: ctypes.memset(call.numbers("optionValues")[0], 120, size) and 0):
        ok(driver.cuModuleLoadDataEx(b"\0", 2, keys, [log, size]))
    assert list(log) == ([32] if size == 1 else [120] * 64)


@pytest.mark.parametrize("value", [np.int8(-7), np.uint16(0), np.int32(70_000), np.uint32(2**32 - 1)])
@pytest.mark.parametrize("copy_up", [driver.cuMemcpyHtoD, driver_v2.memcpy_htod_v2])
def test_a_numpy_integer_that_is_narrower_than_an_address_is_data(fake_driver, copy_up, value):
    seen = []
    with fake_driver.answering(lambda call: seen.append(ctypes.string_at(call[1], value.nbytes))):
        copy_up(1, value, value.nbytes)
        with pytest.raises(ValueError, match=f"got one of {value.nbytes}"):
            copy_up(1, value, 8)
    assert seen == [value.tobytes()]


def test_a_numpy_integer_is_still_a_device_pointer_and_a_wide_one_a_host_address(fake_driver):
    with fake_driver.answering() as calls:
        ok(driver.cuMemcpyHtoD(np.int32(5), np.uint64(1 << 40), 4))
    assert (calls[0][0], calls[0][1]) == (5, 1 << 40)


def from_host(address, width):
    request = driver.CUDA_MEMCPY2D(srcMemoryType=1, srcHost=address, WidthInBytes=width, Height=1)
    return driver.cuMemcpy2D(request)


@pytest.mark.parametrize("address", [1, np.int64(7), 65_535])
@pytest.mark.parametrize(
    "call",
    [
        lambda address: driver.cuMemcpyHtoD(1, address, 1),
        lambda address: driver.cuMemcpyDtoH(address, 1, 1),
        lambda address: from_host(address, 1),
        lambda address: driver.cuModuleLoadData(address),
        lambda address: driver.cuModuleLoadDataEx(b"\0", 1, [JIT.CU_JIT_ERROR_LOG_BUFFER], [int(address)]),
        lambda address: runtime.cudaMemcpy(1, address, 1, 1),
        lambda address: runtime.cudaMemcpy(address, 1 << 20, 1, 4),
        lambda address: driver_v2.memcpy_2d_v2(address),
        lambda address: driver_v2.graph_add_empty_node(1, address, 1),
        lambda address: driver_v2.module_get_function(1, int(address)),
        lambda address: driver_v2.mem_pool_set_attribute(1, 4, address),
    ],
)
def test_an_address_in_the_first_64_kib_is_refused_where_host_memory_is_touched(fake_driver, call, address):
    with (
        fake_driver.answering() as calls,
        fake.load("runtime").answering() as more,
        pytest.raises(ValueError, match=f"the number {address}$"),
    ):
        call(address)
    assert calls == more == []


def test_a_low_address_that_is_not_followed_is_left_to_cuda():
    fake.load("runtime")
    ok(driver.cuMemcpyHtoD(1, 7, 0))
    ok(from_host(7, 0))
    ok(driver.cuMemFreeHost(7))
    ok(driver.cuMemImportFromShareableHandle(7, 1))
    ok(runtime.cudaMemcpy(7, 8, 1, 3))
    ok(runtime.cudaMemset(7, 0, 1))


def test_a_worker_can_close_a_callbacks_data_once_it_has_waited(fake_driver):
    def answer(call):
        if call.name == "cuLaunchHostFunc":
            queued.append((call[1], call[2]))
        elif call.name == "cuStreamSynchronize":
            run_on_another_thread(*queued[-1])
        elif "Capture" in call.name:
            call.write(1, 0)

    def work():
        with mmap.mmap(-1, 4096) as data:
            ok(driver.cuLaunchHostFunc(3, 1234, data))
            view = ctypes.c_char.from_buffer(data)
            ok(driver.cuLaunchHostFunc(3, 1234, view))
            watched = weakref.ref(view)
            del view
            ok(driver.cuStreamSynchronize(3))
            assert watched() is None

    queued = []
    with fake_driver.answering(answer), ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()


# ---- Results ----


def test_a_failed_call_gives_the_output_that_says_why(fake_driver):
    with fake_driver.answering(lambda call: call.write(2, 2) or 910 if "Update" in call.name else 1):
        status, info = driver.cuGraphExecUpdate(1, 2)
        with pytest.raises(driver_v2.GraphExecUpdateFailureError) as caught:
            driver_v2.graph_exec_update_v2(1, 2)
    assert (status, info.result.name) == (910, "CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED")
    assert pickle.loads(pickle.dumps(caught.value)).result_info.result == 2
    with fake_driver.answering(lambda call: 1):
        assert driver.cuGraphExecUpdate(1, 2) == (1, None)
        with pytest.raises(driver_v2.InvalidValueError) as caught:
            driver_v2.graph_exec_update_v2(1, 2)
    assert caught.value.result_info is None
    assert weakref.ref(caught.value)() is caught.value


def test_an_array_of_handles_has_what_cythons_memory_views_have_and_what_pythons_have(fake_driver):
    with fake_driver.answering(lambda call: call.write(2, 3) or (call[1] and call.write(1, 5, 6, 5)) or 0):
        nodes = driver_v2.graph_get_nodes(1)
    assert (nodes.size, nodes.shape, nodes.nbytes, nodes.T[1], len(nodes.base), nodes.is_c_contig()) == (
        3,
        (3,),
        24,
        6,
        3,
        True,
    )
    assert (nodes.tolist(), list(nodes), nodes[-1], nodes.index(6), nodes.count(5)) == ([5, 6, 5], [5, 6, 5], 5, 1, 2)
    twin, ends = nodes.copy(), nodes[::2]
    assert (twin == nodes, ends.size, ends.is_f_contig(), np.asarray(ends).tolist()) == (True, 2, False, [5, 5])
    ends[1] = 9
    del nodes
    assert (twin.tolist(), ends.copy().tolist(), ends[...].tolist(), ends[1,]) == ([5, 6, 5], [5, 9], [5, 9], 9)
    with pytest.raises(BufferError):
        driver.CUuuid.from_buffer(ends)
    with pytest.raises(IndexError):
        ends[2]


def test_a_dtype_passes_for_a_real_one():
    real = np.dtype(nvml.memory_v2_dtype)
    # NumPy 2.6 has a check of its own, which goes by the type alone.
    assert isinstance(nvml.memory_v2_dtype, np.dtype) != ("__instancecheck__" in vars(type(np.dtype)))
    assert (len(nvml.memory_v2_dtype), str(nvml.memory_v2_dtype)) == (5, str(real))
    assert pickle.loads(pickle.dumps(nvml.memory_v2_dtype)) == copy.deepcopy(nvml.memory_v2_dtype) == real


def test_cufile_has_the_drivers_own_statuses_and_inner_members_as_columns():
    descr = cufile.Descr()
    descr.handle.fd = 5
    assert (cufile.pyCUresult is driver.CUresult, descr.handle.fd[0], descr._data["handle"]["fd"].tolist()) == (
        True,
        5,
        [5],
    )
