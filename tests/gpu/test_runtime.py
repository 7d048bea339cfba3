"""The runtime on a GPU: against NVIDIA's package, against known results, and beside torch."""

import ctypes
import gc
import importlib.util
import weakref

import numpy as np
import pytest
from compare import both, run
from compare import runtime_gpu as scenarios
from compare.runtime_gpu import BOX, DOWN, UP, download
from cuda.bindings import driver
from cuda.bindings import runtime as rt
from cuda.bindings._v2 import runtime as raising
from served import MAJOR, only_13
from support import compile_cubin, ok, python

SOURCE = """
__constant__ float table[8];
extern "C" __global__ void scale(float *out, float factor) {
    unsigned i = blockIdx.y * blockDim.x + threadIdx.x;
    out[i] = table[i] * factor;
}
extern "C" __global__ void sample(cudaTextureObject_t texture, float *out) {
    out[threadIdx.y * blockDim.x + threadIdx.x] = tex2D<float>(texture, threadIdx.x + 0.5f, threadIdx.y + 0.5f);
}
"""
NUMBERS = BOX.ravel().tolist()
TABLE = np.arange(1, 9, dtype=np.float32)
ERROR = rt.cudaError_t


@pytest.fixture(scope="module")
def cubin(architecture):
    return compile_cubin(SOURCE, architecture)


@pytest.fixture(params=["runtime library", "driver library", "module"])
def loaded(request, cubin):
    """Something that holds the symbols, and its `scale` kernel."""
    if request.param == "module":
        module = ok(driver.cuModuleLoadData(cubin))
        return module, ok(driver.cuModuleGetFunction(module, "scale"))
    load = rt.cudaLibraryLoadData if request.param == "runtime library" else driver.cuLibraryLoadData
    library = ok(load(cubin, [], [], 0, [], [], 0))
    return library, ok(rt.cudaLibraryGetKernel(library, "scale"))


@pytest.fixture
def launchable(loaded):
    if MAJOR == 12 and isinstance(loaded[1], driver.CUfunction):
        pytest.skip("CUDA 12's runtime launches no CUfunction")
    return loaded


def agreed(scenario, *arguments, **settings):
    ours, theirs = both(scenario, *arguments, **settings)
    assert ours == theirs
    return ours


def test_device_properties_equal_the_references(device):
    found = agreed(scenarios.properties)
    assert found["warpSize"] == 32
    assert found["totalGlobalMem"] == ok(driver.cuDeviceTotalMem(device))


def test_every_shape_of_copy_brings_the_data_back():
    assert agreed(scenarios.copies) == dict.fromkeys(["1D", "2D", "3D", "batch", "3D batch", "3D array"], NUMBERS)


def test_a_kernel_samples_a_texture(cubin):
    assert agreed(scenarios.textures, cubin)["sampled"] == NUMBERS


def test_streams_and_events_equal_the_references():
    found = agreed(scenarios.streams_and_events)
    assert (found["attribute"], found["elapsed"]) == (-1, True)


def test_a_captured_and_extended_graph_runs():
    found = agreed(scenarios.graphs)
    assert found["types"] == ["cudaGraphNodeTypeMemcpy", "cudaGraphNodeTypeMemset"]
    assert found["result"] == [0] * 4 + NUMBERS[4:]


def test_a_pool_counts_its_memory():
    assert agreed(scenarios.pools)["cudaMemPoolAttrUsedMemCurrent"][1][1] == ("cuuint64_t", 1 << 20)


def test_another_process_writes_to_shared_memory():
    assert agreed(scenarios.between_processes)["result"] == [2 * number for number in NUMBERS]


@pytest.mark.parametrize("api", ["driver", "runtime"])
@pytest.mark.parametrize("per_thread", [False, True])
def test_the_default_stream_behaves_as_the_one_that_was_chosen(api, per_thread):
    setting = {"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": str(int(per_thread))}
    found = run("culean", scenarios.default_stream, api, **setting)
    assert found == {"waits for other streams": not per_thread, "can be captured": per_thread}


def launch_with_config(kernel, grid, block, arguments, shared, stream):
    config = rt.cudaLaunchConfig_t(gridDim=rt.dim3(y=grid[1]), blockDim=rt.dim3(x=block), stream=stream)
    return rt.cudaLaunchKernelExC(config, kernel, arguments)


@pytest.mark.parametrize("launch", [rt.cudaLaunchKernel, rt.cudaLaunchCooperativeKernel, launch_with_config])
def test_a_kernel_reads_a_constant_that_was_copied_to_its_symbol(launchable, launch, stream):
    owner, kernel = launchable
    out = ok(rt.cudaMalloc(32))
    ok(rt.cudaMemcpyToSymbol((owner, "table"), TABLE, 32, 0, UP))
    ok(rt.cudaDeviceSynchronize())
    ok(rt.cudaMemcpyToSymbolAsync((owner, b"table"), np.float32([-1]), 4, 28, UP, stream))
    ok(launch(kernel, (1, 2), 4, ((out, 3.0), (ctypes.c_void_p, ctypes.c_float)), 0, stream))
    ok(rt.cudaStreamSynchronize(stream))
    assert download(out, 8) == [3, 6, 9, 12, 15, 18, 21, -3]


def test_symbols_are_found_measured_and_read(loaded, stream):
    owner, _ = loaded
    symbol, part = (owner, "table"), np.zeros(2, np.float32)
    ok(rt.cudaMemcpyToSymbol(symbol, TABLE, 32, 0, UP))
    assert ok(rt.cudaGetSymbolSize(symbol)) == 32
    assert download(ok(rt.cudaGetSymbolAddress(symbol)), 8) == TABLE.tolist()
    ok(rt.cudaMemcpyFromSymbol(part, symbol, 4, 8, DOWN))
    ok(rt.cudaMemcpyFromSymbolAsync(part[1:], symbol, 4, 28, DOWN, stream))
    ok(rt.cudaStreamSynchronize(stream))
    assert part.tolist() == [3, 8]
    function = ok(rt.cudaGetFuncBySymbol((owner, "scale")))
    assert ok(driver.cuFuncGetName(function)) == b"scale"
    assert int(ok(driver.cuFuncGetModule(function)))
    assert rt.cudaGetSymbolSize((owner, "absent")) == (ERROR.cudaErrorSymbolNotFound, None)
    with pytest.raises(ValueError, match="at most 32"):
        rt.cudaMemcpyToSymbol(symbol, TABLE, 32, 1, UP)


def test_graph_nodes_copy_to_and_from_symbols(loaded, stream):
    symbol, graph, kind = (loaded[0], "table"), ok(rt.cudaGraphCreate(0)), rt.cudaMemcpyKind.cudaMemcpyDeviceToDevice
    source, out = scenarios.upload(TABLE), ok(rt.cudaMalloc(8))
    write = ok(rt.cudaGraphAddMemcpyNodeToSymbol(graph, None, 0, symbol, source, 8, 0, kind))
    read = ok(rt.cudaGraphAddMemcpyNodeFromSymbol(graph, [write], 1, out, symbol, 8, 0, kind))

    def result_of(executable):
        ok(rt.cudaGraphLaunch(executable, stream))
        ok(rt.cudaStreamSynchronize(stream))
        return download(out, 2)

    assert result_of(ok(rt.cudaGraphInstantiate(graph, 0))) == [1, 2]
    ok(rt.cudaGraphMemcpyNodeSetParamsToSymbol(write, symbol, source + 8, 8, 8, kind))
    ok(rt.cudaGraphMemcpyNodeSetParamsFromSymbol(read, out, symbol, 8, 4, kind))
    executable = ok(rt.cudaGraphInstantiate(graph, 0))
    assert result_of(executable) == [2, 3]
    ok(rt.cudaGraphExecMemcpyNodeSetParamsToSymbol(executable, write, symbol, source + 24, 8, 16, kind))
    ok(rt.cudaGraphExecMemcpyNodeSetParamsFromSymbol(executable, read, out, symbol, 8, 12, kind))
    assert result_of(executable) == [4, 7]


def test_too_few_kernel_arguments_are_an_error(launchable):
    assert rt.cudaLaunchKernel(launchable[1], 1, 1, ((0,), (ctypes.c_void_p,)), 0, 0) == (ERROR.cudaErrorInvalidValue,)
    rt.cudaGetLastError()


@pytest.mark.parametrize(
    ("bits", "kind"),
    [((8, 0, 0, 0), "Unsigned"), ((32, 32, 0, 0), "Float"), ((10, 10, 10, 2), "UnsignedNormalized1010102")]
    + [((8, 8, 8, 8), f"UnsignedBlockCompressed{name}") for name in ("1", "2", "7SRGB")]
    + [((8, 0, 0, 0), "SignedBlockCompressed4")],
)
def test_a_copy_out_of_an_array_needs_just_the_bytes_that_cuda_writes(bits, kind):
    described = ok(rt.cudaCreateChannelDesc(*bits, rt.cudaChannelFormatKind[f"cudaChannelFormatKind{kind}"]))
    array = ok(rt.cudaMalloc3DArray(described, rt.make_cudaExtent(16, 16, 4), 0))

    def copy_to(memory):
        pitched, at, extent = rt.make_cudaPitchedPtr(memory, 512, 16, 16), rt.make_cudaPos(8, 4, 1), (8, 8, 2)
        copy = rt.cudaMemcpy3DParms(srcArray=array, dstPtr=pitched, dstPos=at, extent=rt.make_cudaExtent(*extent))
        copy.kind = DOWN
        ok(rt.cudaMemcpy3D(copy))

    zeros, ones = np.zeros(1 << 16, np.uint8), np.ones(1 << 16, np.uint8)
    for host in (zeros, ones):
        copy_to(host.ctypes.data)
    reached = np.flatnonzero(zeros == ones)[-1] + 1
    copy_to(bytearray(reached))
    with pytest.raises(ValueError, match=f"at least {reached} bytes"):
        copy_to(bytearray(reached - 1))


def test_a_python_callback_lives_as_long_as_its_graph(stream):
    seen = []

    def function(data):
        seen.append(data)

    watched = weakref.ref(function)
    ok(rt.cudaStreamBeginCapture(stream, rt.cudaStreamCaptureMode.cudaStreamCaptureModeGlobal))
    ok(rt.cudaLaunchHostFunc(stream, function, 7))
    executable = ok(rt.cudaGraphInstantiate(ok(rt.cudaStreamEndCapture(stream)), 0))
    del function
    gc.collect()
    for _ in range(2):
        ok(rt.cudaGraphLaunch(executable, stream))
    ok(rt.cudaStreamSynchronize(stream))
    assert seen == [7, 7]
    assert watched()


def test_the_raising_dialect_runs_a_kernel_in_a_graph(cubin):
    library, stream, out = (
        raising.library_load_data(cubin, [], [], 0, [], [], 0),
        raising.stream_create(),
        raising.malloc(32),
    )
    (kernel,) = (item for item in raising.library_enumerate_kernels(library) if raising.func_get_name(item) == b"scale")
    raising.memcpy_to_symbol((library, "table"), TABLE, 32, 0, raising.MemcpyKind.HostToDevice)
    raising.stream_begin_capture(stream, raising.StreamCaptureMode.Global)
    raising.launch_kernel(kernel, 1, 8, ((out, 2.0), (ctypes.c_void_p, ctypes.c_float)), 0, stream)
    graph = raising.stream_end_capture(stream)
    assert list(map(raising.graph_node_get_type, raising.graph_get_nodes(graph))) == [raising.GraphNodeType.Kernel]
    assert [len(part) for part in raising.graph_get_edges(graph)] == [0, 0, 0]
    raising.graph_launch(raising.graph_instantiate(graph, 0), stream)
    raising.stream_synchronize(stream)
    assert download(out, 8) == (2 * TABLE).tolist()
    assert raising.stream_query_no_raise(stream) == 0
    assert raising.get_device_properties(0).warp_size == 32
    with pytest.raises(raising.InvalidDeviceError, match="invalid device ordinal"):
        raising.set_device(99)
    with pytest.raises(raising.InvalidDeviceError):
        raising.get_last_error()
    assert raising.get_last_error() is None


@only_13
def test_the_raising_dialect_splits_multiprocessors_into_groups():
    whole = raising.device_get_dev_resource(0, raising.DevResourceType.Sm)
    groups, remainder = raising.dev_sm_resource_split_by_count(whole, 0, 16)
    assert len(groups) > 0
    assert sum(groups[index].sm.sm_count for index in range(len(groups))) + remainder.sm.sm_count == whole.sm.sm_count


def test_valid_devices_are_checked_by_cuda():
    assert rt.cudaSetValidDevices([0], 1) == (ERROR.cudaSuccess,)
    assert rt.cudaSetValidDevices([99], 1) == (ERROR.cudaErrorInvalidDevice,)
    rt.cudaGetLastError()


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
def test_a_failed_call_does_not_disturb_torch():
    python("""
        import torch
        from cuda.bindings import runtime
        ones = torch.ones(4, device="cuda")
        assert runtime.cudaSetDevice(99)[0] == runtime.cudaError_t.cudaErrorInvalidDevice
        assert (ones + 1).sum().item() == 8
        assert runtime.cudaGetLastError()[0] == runtime.cudaError_t.cudaErrorInvalidDevice
    """)
