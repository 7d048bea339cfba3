"""Threads that share modules, structs and kernels. Only a free-threaded Python runs them truly at once."""

import ctypes
import struct
import sys
import sysconfig

import fake
import pytest
import races
from cuda.bindings import driver, nvml, runtime
from served import NONE_IN_13
from support import ok, python

needs_free_threading = pytest.mark.skipif(
    not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL"
)


@pytest.mark.parametrize(
    "scenario",
    "first_imports first_calls results_are_not_shared list_member pointer_member nested_and_written text_member "
    "callback_members changing_list one_kernel one_destroy_wins shared_batch".split(),
)
def test_sixteen_threads_get_right_answers_or_clean_refusals(scenario):
    # The debugging allocator overwrites what is freed.
    python(f"import races; races.{scenario}()", PYTHONMALLOC="debug", PYTHONFAULTHANDLER="1")


@needs_free_threading
def test_no_module_turns_the_gil_on():
    code = f"import sys, {', '.join(races.MODULES)}; print(sys._is_gil_enabled())"
    assert python(code, PYTHONWARNINGS="error").stdout == "False\n"


@needs_free_threading
def test_what_all_threads_are_handed_has_no_reference_count_to_contend_for(fake_driver):
    member = driver.CUresult.CUDA_ERROR_NOT_READY
    shared = [driver.cuStreamQuery(0), member, member.value, member.name, driver.CUstream]
    shared += [driver.CUDA_VERSION, runtime.cudaError_t.cudaSuccess, nvml.Return(3)]
    assert [item for item in shared if not sys._is_immortal(item)] == []


def test_the_driver_reads_a_struct_as_it_was_checked(fake_driver):
    """The handler does what another thread may do once the GIL is released."""
    config, request, node = driver.CUlaunchConfig(), driver.CUDA_MEMCPY2D(), driver.CUgraphNodeParams()

    def meddle(call):
        config.numAttrs = node.memOp.count = request.WidthInBytes = 1000
        seen.append(call.read("nodeParams" if call.name == "cuGraphAddNode" else 0))
        config.numAttrs = node.memOp.count = request.WidthInBytes = 0

    seen = []
    with fake_driver.answering(meddle):
        ok(driver.cuLaunchKernelEx(config, 1, None, None))
        ok(driver.cuMemcpy2D(request))
        ok(driver.cuGraphAddNode(1, [], *NONE_IN_13, 0, node))
    assert seen == [bytes(driver.sizeof(type(item))) for item in (config, request, node)]


def test_the_driver_reads_the_items_of_a_list_as_they_were_checked(fake_driver):
    def meddle(call):
        item.params.nvSciSync.fence = None
        params.paramsArray = [item]
        _, items, _ = struct.unpack("PPI4x", call.read("nodeParams"))
        seen.append(ctypes.string_at(ctypes.c_void_p.from_address(items + 8).value, 5))

    item, seen = driver.CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS(), []
    item.params.nvSciSync.fence = bytearray(b"fence")
    params = driver.CUDA_EXT_SEM_WAIT_NODE_PARAMS(extSemArray=[1], paramsArray=[item], numExtSems=1)
    with fake_driver.answering(meddle):
        ok(driver.cuGraphExternalSemaphoresWaitNodeSetParams(1, params))
    assert (seen, params.paramsArray[0].params.nvSciSync.fence) == ([b"fence"], 0)


def test_a_3d_copy_is_checked_against_the_buffer_that_it_gets():
    """A later argument does what another thread may do between two steps of the call."""

    class Stream:
        def __index__(self):
            request.dstPtr.ptr = bytearray(64)
            return 0

    request = runtime.cudaMemcpy3DParms(extent=runtime.make_cudaExtent(64, 1, 1))
    request.dstPtr.ptr = bytearray(8)
    with fake.load("runtime").answering(), pytest.raises(ValueError, match="at least 64 bytes, got one of 8"):
        runtime.cudaMemcpy3DAsync(request, Stream())


def test_a_call_gives_back_only_what_the_driver_wrote(fake_driver):
    params = driver.CUDA_MEM_ALLOC_NODE_PARAMS(bytesize=64)

    def allocate(call):
        params.bytesize = 128
        offset = fake_driver.numbers["offsetof(struct CUDA_MEM_ALLOC_NODE_PARAMS_v1_st, dptr)"]
        ctypes.c_uint64.from_address(call["nodeParams"] + offset).value = 0x7F00_0000_1000

    with fake_driver.answering(allocate):
        ok(driver.cuGraphAddMemAllocNode(1, [], 0, params))
    assert (int(params.dptr), params.bytesize) == (0x7F00_0000_1000, 128)
