import ctypes
import runpy
from pathlib import Path

import numpy as np
import pytest
from cuda.bindings import driver, nvrtc
from served import MAJOR, NONE_IN_13
from support import compile_cubin, from_device, ok

SOURCE = """
struct Pair { int a; float b; };
extern "C" __global__ void store(unsigned long long *out, unsigned long long value) { *out = value; }
extern "C" __global__ void mix(double *out, signed char a, unsigned short b, float c, bool d, Pair e) {
    out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e.a, out[5] = e.b;
}
extern "C" __global__ void cluster(unsigned *out) { asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(*out)); }
"""
HOST, DEVICE = driver.CUmemorytype.CU_MEMORYTYPE_HOST, driver.CUmemorytype.CU_MEMORYTYPE_DEVICE
ONE_THREAD = 1, 1, 1, 1, 1, 1, 0


@pytest.fixture(scope="module")
def kernels(primary_context, architecture):
    ok(driver.cuCtxSetCurrent(primary_context))
    source = SOURCE if int(architecture[3:]) >= 90 else SOURCE.rpartition("extern")[0]
    library = ok(driver.cuLibraryLoadData(compile_cubin(source, architecture), [], [], 0, [], [], 0))
    found = ok(driver.cuLibraryEnumerateKernels(ok(driver.cuLibraryGetKernelCount(library)), library))
    yield {ok(driver.cuKernelGetName(kernel)).decode(): ok(driver.cuKernelGetFunction(kernel)) for kernel in found}
    ok(driver.cuLibraryUnload(library))


def test_the_example_launches_and_checks(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/saxpy.py"), run_name="__main__")
    assert "the result is right" in capsys.readouterr().out


def test_scalars_and_structs_reach_the_kernel(kernels, out):
    class Pair(ctypes.Structure):
        _fields_ = (("a", ctypes.c_int), ("b", ctypes.c_float))

    values = out, -3, -1, 0.5, True, Pair(7, 2.5)
    types = ctypes.c_void_p, ctypes.c_byte, ctypes.c_ushort, ctypes.c_float, ctypes.c_bool, None
    ok(driver.cuLaunchKernel(kernels["mix"], 1000 / 512, 1, 1, 1, 1, 1, 0, None, (values, types), None))
    assert from_device(out, np.float64, 6) == [-3, 65535, 0.5, 1, 7, 2.5]


def test_too_few_arguments_are_refused_by_the_driver(kernels, out):
    (status,) = driver.cuLaunchKernel(kernels["store"], *ONE_THREAD, 0, ((out,), (None,)), 0)
    assert status == driver.CUresult.CUDA_ERROR_INVALID_VALUE


def test_launch_attributes_take_effect(kernels, out):
    if "cluster" not in kernels:
        pytest.skip("clusters need sm_90")
    attribute = driver.CUlaunchAttribute(id=driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
    attribute.value.clusterDim.x, attribute.value.clusterDim.y, attribute.value.clusterDim.z = 2, 1, 1
    config = driver.CUlaunchConfig(gridDimX=2, gridDimY=1, gridDimZ=1, blockDimX=1, blockDimY=1, blockDimZ=1)
    config.numAttrs, config.attrs = 1, [attribute]
    ok(driver.cuLaunchKernelEx(config, kernels["cluster"], ((out,), (None,)), 0))
    assert from_device(out, np.uint32) == [2]


def test_a_pitched_copy_moves_the_right_box(out):
    host = np.arange(48, dtype=np.uint8).reshape(6, 8)
    copy = driver.CUDA_MEMCPY2D(
        srcMemoryType=HOST, srcHost=host, srcPitch=8, srcXInBytes=6, srcY=4, WidthInBytes=2, Height=2
    )
    copy.dstMemoryType, copy.dstDevice, copy.dstPitch = DEVICE, out, 2
    ok(driver.cuMemcpy2DUnaligned(copy))
    assert from_device(out, np.uint8, 4) == [38, 39, 46, 47]


def test_pointer_attributes_have_their_types(out, context):
    kind = driver.CUpointer_attribute
    asked = [
        kind[f"CU_POINTER_ATTRIBUTE_{name}"]
        for name in ("CONTEXT", "RANGE_START_ADDR", "RANGE_SIZE", "IS_MANAGED", "DEVICE_ORDINAL")
    ]
    assert ok(driver.cuPointerGetAttributes(5, asked, int(out) + 8)) == [context, out, 4096, False, 0]
    assert ok(driver.cuPointerGetAttributes(1, asked[-1:], 0))[0] < 0


def test_a_pool_attribute_reads_back(device):
    pool, threshold = (
        ok(driver.cuDeviceGetDefaultMemPool(device)),
        driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
    )
    for value in (1 << 33, 0):
        ok(driver.cuMemPoolSetAttribute(pool, threshold, value))
        assert ok(driver.cuMemPoolGetAttribute(pool, threshold)) == driver.cuuint64_t(value)


def test_the_jit_writes_its_error_into_the_log_buffer():
    log, option = bytearray(2048), driver.CUjit_option
    keys = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    state = ok(driver.cuLinkCreate(2, keys, [log, len(log)]))
    ptx = b".version 7.0\n.target sm_75\nnonsense"
    (status,) = driver.cuLinkAddData(state, driver.CUjitInputType.CU_JIT_INPUT_PTX, ptx, len(ptx), "bad.ptx", 0, [], [])
    ok(driver.cuLinkDestroy(state))
    assert status != 0
    assert b"nonsense" in log


def test_a_graph_runs_its_kernel_inside_a_conditional_node(kernels, out, context, stream):
    graph = ok(driver.cuGraphCreate(0))
    node = driver.CUgraphNodeParams(type=driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL)
    node.conditional.handle = ok(
        driver.cuGraphConditionalHandleCreate(graph, context, 1, driver.CU_GRAPH_COND_ASSIGN_DEFAULT)
    )
    node.conditional.size, node.conditional.ctx = 1, context
    added = ok(driver.cuGraphAddNode(graph, None, *NONE_IN_13, 0, node))
    params = driver.CUDA_KERNEL_NODE_PARAMS(func=kernels["store"], kernelParams=((out, 42), (None, ctypes.c_ulonglong)))
    params.gridDimX = params.gridDimY = params.gridDimZ = params.blockDimX = params.blockDimY = params.blockDimZ = 1
    ok(driver.cuGraphAddKernelNode(node.conditional.phGraph_out[0], [], 0, params))
    assert (ok(driver.cuGraphGetNodes(graph)), ok(driver.cuGraphGetNodes(graph, 1))) == (([], 1), ([added], 1))
    executable = ok(driver.cuGraphInstantiate(graph, 0))
    ok(driver.cuGraphLaunch(executable, stream))
    assert from_device(out, np.uint64) == [42]
    ok(driver.cuGraphExecDestroy(executable))
    ok(driver.cuGraphDestroy(graph))


def test_the_nvrtc_in_use_makes_code_that_the_driver_runs(kernels, out):
    ok(
        driver.cuLaunchKernel(
            kernels["store"], *ONE_THREAD, 0, ((out, nvrtc.nvrtcVersion()[1]), (None, ctypes.c_ulong)), 0
        )
    )
    assert from_device(out, np.uint64) == [MAJOR]
