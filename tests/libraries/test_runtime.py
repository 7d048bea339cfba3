"""What the runtime has beyond the comparison with cuda-bindings: its loading, twins, launches and symbols."""

import copy
import ctypes
import pickle
import struct
import weakref

import fake
import numpy as np
import pytest
from cuda.bindings import driver
from cuda.bindings import runtime as rt
from support import ok, python

KIND = rt.cudaMemcpyKind
UP, DOWN = KIND.cudaMemcpyHostToDevice, KIND.cudaMemcpyDeviceToHost
VARIABLE, SIZE = 1 << 40, 32


@pytest.fixture
def fake_runtime():
    return fake.load("runtime")


def received(call):
    return call.name, *(call[index] for index in range(len(call.parameters)))


# ---- Loading ----


def test_import_loads_no_library_and_a_call_loads_only_the_private_cudart():
    python("""
        import ctypes
        from served import CUDART, MAJOR
        from cuda.bindings import runtime
        from cuda.bindings._v2 import runtime as raising
        def loaded():
            maps = open("/proc/self/maps").read()
            return [name for name in ("culean_cudart", "libcudart", "libcuda.so") if name in maps]
        assert loaded() == []
        assert runtime.cudaRuntimeGetVersion() == (0, runtime.CUDART_VERSION)
        assert loaded() == ["culean_cudart"]
        assert not hasattr(ctypes.CDLL(CUDART), "cudaMalloc")
        assert runtime.getLocalRuntimeVersion()[1] // 1000 == raising.get_local_runtime_version() // 1000 == MAJOR
        assert "libcudart" in loaded()
    """)


def test_without_a_device_a_call_fails_with_a_status_that_both_dialects_see():
    python(
        """
        import pytest
        from cuda.bindings import runtime
        from cuda.bindings._v2 import runtime as raising
        status, count = runtime.cudaGetDeviceCount()
        assert status.name in ("cudaErrorInsufficientDriver", "cudaErrorNoDevice") and count is None
        with pytest.raises(raising.CudaError, match=raising.get_error_string(status)) as caught:
            raising.peek_at_last_error()
        assert caught.value.status == status
        """,
        CUDA_VISIBLE_DEVICES="",
    )


def test_only_functions_that_use_a_stream_have_a_per_thread_twin():
    python("""
        import ctypes
        from served import CUDART, MAJOR
        from cuda.bindings import runtime
        runtime.cudaRuntimeGetVersion()
        find = ctypes.CDLL(CUDART).cl_runtime_archive_find
        find.restype = ctypes.c_void_p
        for name, twins in ((b"cudaMemcpy", 2), (b"cudaLaunchKernel", 2), (b"cudaEventRecord", 2), (b"cudaMalloc", 1)):
            assert len({find(name, False), find(name, True)} - {None}) == twins, name
        assert find(b"cudaAbsent", False) is None
    """)


@pytest.mark.parametrize("setting", [0, 1])
def test_the_environment_chooses_the_default_stream(setting):
    code = """
        import ctypes, fake
        from cuda.bindings import runtime
        library = fake.load("runtime").library
        runtime.cudaStreamQuery(0)
        print(ctypes.c_int.in_dll(library, "fake_per_thread").value)
    """
    assert int(python(code, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=str(setting)).stdout) == setting


# ---- Handles and structs ----

TWINS = [
    (driver.CUstream, rt.cudaStream_t, rt.cudaStreamDestroy, driver.cuStreamDestroy),
    (driver.CUevent, rt.cudaEvent_t, rt.cudaEventDestroy, driver.cuEventDestroy),
    (driver.CUgraph, rt.cudaGraph_t, rt.cudaGraphDestroy, driver.cuGraphDestroy),
    (driver.CUgraphNode, rt.cudaGraphNode_t, rt.cudaGraphDestroyNode, driver.cuGraphDestroyNode),
    (driver.CUgraphExec, rt.cudaGraphExec_t, rt.cudaGraphExecDestroy, driver.cuGraphExecDestroy),
    (driver.CUmemoryPool, rt.cudaMemPool_t, rt.cudaMemPoolDestroy, driver.cuMemPoolDestroy),
    (driver.CUarray, rt.cudaArray_const_t, rt.cudaFreeArray, driver.cuArrayDestroy),
    (driver.CUmipmappedArray, rt.cudaMipmappedArray_t, rt.cudaFreeMipmappedArray, driver.cuMipmappedArrayDestroy),
    (driver.CUlibrary, rt.cudaLibrary_t, rt.cudaLibraryUnload, driver.cuLibraryUnload),
    (driver.CUfunction, rt.cudaKernel_t, rt.cudaFuncGetAttributes, driver.cuFuncLoad),
    (driver.CUkernel, rt.cudaFunction_t, rt.cudaFuncGetAttributes, driver.cuKernelGetLibrary),
    (driver.CUtexObject, rt.cudaTextureObject_t, rt.cudaDestroyTextureObject, driver.cuTexObjectDestroy),
    (driver.CUsurfObject, rt.cudaSurfaceObject_t, rt.cudaDestroySurfaceObject, driver.cuSurfObjectDestroy),
    (driver.CUgreenCtx, rt.cudaExecutionContext_t, rt.cudaExecutionCtxDestroy, driver.cuGreenCtxDestroy),
    (driver.CUexternalMemory, rt.cudaExternalMemory_t, rt.cudaDestroyExternalMemory, driver.cuDestroyExternalMemory),
    (
        driver.CUexternalSemaphore,
        rt.cudaExternalSemaphore_t,
        rt.cudaDestroyExternalSemaphore,
        driver.cuDestroyExternalSemaphore,
    ),
    (
        driver.CUgraphicsResource,
        rt.cudaGraphicsResource_t,
        rt.cudaGraphicsUnregisterResource,
        driver.cuGraphicsUnregisterResource,
    ),
]


@pytest.mark.parametrize(("of_driver", "of_runtime", "in_runtime", "in_driver"), TWINS)
def test_twins_mix_and_unrelated_handles_do_not(
    fake_runtime, fake_driver, of_driver, of_runtime, in_runtime, in_driver
):
    for library, function, cls in ((fake_runtime, in_runtime, of_driver), (fake_driver, in_driver, of_runtime)):
        with library.answering() as calls:
            ok(function(cls(77)))
            with pytest.raises(TypeError):
                function(rt.cudaUserObject_t(77))
        assert {received(call)[-1] for call in calls if call.name != "cuGraphNodeGetType"} == {77}


def test_a_derived_handle_is_its_twin():
    stream = rt.cudaStream_t(2)
    assert (type(stream).__name__, repr(stream)) == ("cudaStream_t", "<CUstream 0x2>")
    assert {driver.CUstream(2): "found"}[stream] == "found"
    assert int(driver.CUlaunchConfig(hStream=stream).hStream) == 2


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))])
@pytest.mark.parametrize(
    "cls",
    [rt.cudaIpcMemHandle_t, rt.cudaIpcEventHandle_t, rt.cudaMemFabricHandle_t, rt.cudaMemPoolPtrExportData],
)
def test_shareable_structs_clone_to_independent_equal_values(cls, clone):
    payload = bytes(range(0, 256, 4))
    original = cls()
    ctypes.memmove(original.getPtr(), payload, 64)
    twin = clone(original)
    ctypes.memset(original.getPtr(), 0, 64)
    assert (type(twin), bytes(twin)) == (cls, payload)


def test_a_devices_name_ends_at_its_nul_and_its_luid_does_not():
    properties = rt.cudaDeviceProp(name=b"H200".ljust(256, b"\0"), luid=b"a\0b\0c\0d\0")
    assert (properties.name, properties.luid) == (b"H200", b"a\0b\0c\0d\0")


def test_a_made_pitched_pointer_keeps_its_buffer():
    array = np.zeros(4)
    watched, address, memory = weakref.ref(array), array.ctypes.data, rt.make_cudaPitchedPtr(array, 8, 1, 4)
    del array
    assert (memory.ptr, memory.pitch, memory.xsize, memory.ysize) == (address, 8, 1, 4)
    assert watched() is not None
    del memory
    assert watched() is None


# ---- Calls that cuda-bindings lacks ----


@pytest.mark.parametrize("launch", [rt.cudaLaunchKernel, rt.cudaLaunchCooperativeKernel])
@pytest.mark.parametrize(
    ("grid", "expected"),
    [(5, (5, 1, 1)), (np.int32(5), (5, 1, 1)), ([5, 6], (5, 6, 1)), ((5, 6, 7), (5, 6, 7)), (rt.dim3(y=6), (1, 6, 1))],
)
def test_a_launch_passes_dimensions_and_arguments(fake_runtime, launch, grid, expected):
    seen = []

    def record(call):
        first, second, end = call.numbers("args", 3)
        seen.append((ctypes.c_int.from_address(first).value, ctypes.c_float.from_address(second).value, end))

    with fake_runtime.answering(record) as calls:
        ok(launch(driver.CUkernel(9), grid, (2, 3), ((-4, 0.5), (ctypes.c_int, ctypes.c_float)), 64, 8))
    (call,) = calls
    assert [struct.unpack("3I", call.raw(name)) for name in ("gridDim", "blockDim")] == [expected, (2, 3, 1)]
    assert (call.name, call["func"], call["sharedMem"], call["stream"]) == (launch.__name__, 9, 64, 8)
    assert seen == [(-4, 0.5, 0)]


@pytest.mark.parametrize(
    ("grid", "error"),
    [((), ValueError), ((1,) * 4, ValueError), (-1, OverflowError), ((1, 1 << 32), OverflowError)]
    + [(item, TypeError) for item in (None, "12", rt.cudaExtent())],
)
def test_bad_dimensions_are_refused(fake_runtime, grid, error):
    with fake_runtime.answering() as calls, pytest.raises(error, match="gridDim"):
        rt.cudaLaunchKernel(9, grid, 1, None, 0, 0)
    assert calls == []


def test_calls_with_a_launch_config_pass_it_and_check_its_attributes(fake_runtime):
    config, seen = rt.cudaLaunchConfig_t(dynamicSmemBytes=16, attrs=[rt.cudaLaunchAttribute()], numAttrs=1), []

    def record(call):
        is_launch = call.name == "cudaLaunchKernelExC"
        seen.append((call["func"], call.read("config" if is_launch else "launchConfig")))
        if not is_launch:
            call.write(0, 4)

    with fake_runtime.answering(record):
        ok(rt.cudaLaunchKernelExC(config, 9, None))
        assert ok(rt.cudaOccupancyMaxActiveClusters(9, config)) == 4
        assert ok(rt.cudaOccupancyMaxPotentialClusterSize(9, config)) == 4
        assert seen == [(9, bytes(config))] * 3
        config.numAttrs = 2
        with pytest.raises(ValueError, match="attrs"):
            rt.cudaLaunchKernelExC(config, 9, None)


def test_a_function_tells_its_name_and_parameters(fake_runtime):
    name = ctypes.create_string_buffer(b"kernel")
    with fake_runtime.answering(lambda call: call.write("name", ctypes.addressof(name))):
        assert ok(rt.cudaFuncGetName(9)) == b"kernel"
    with fake_runtime.answering(lambda call: call.write("paramOffset", 16) or call.write("paramSize", 8)) as calls:
        assert ok(rt.cudaFuncGetParamInfo(9, 2)) == (16, 8)
    assert received(calls[0])[1:3] == (9, 2)


def test_valid_devices_are_a_list(fake_runtime):
    seen = []
    with fake_runtime.answering(lambda call: seen.append(call.numbers("device_arr", call["len"]))):
        ok(rt.cudaSetValidDevices([2, 0, 1], 2))
    assert seen == [[2, 0]]


def find_variable(call):
    if call.name in ("cudaLibraryGetGlobal", "cuModuleGetGlobal"):
        if (call[2], ctypes.string_at(call["name"])) != (7, b"table"):
            return rt.cudaError_t.cudaErrorSymbolNotFound
        call.write("dptr", VARIABLE)
        call.write("bytes", SIZE)
    return None


# Each copies 8 bytes at offset 24, between the symbol and address 99_000; then its twin, and what that receives.
END = VARIABLE + 24
SYMBOL_COPIES = [
    (lambda s: rt.cudaMemcpyToSymbol(s, 99_000, 8, 24, UP), "cudaMemcpy", END, 99_000, 8, 1),
    (lambda s: rt.cudaMemcpyFromSymbol(99_000, s, 8, 24, DOWN), "cudaMemcpy", 99_000, END, 8, 2),
    (lambda s: rt.cudaMemcpyToSymbolAsync(s, 99_000, 8, 24, 3, 5), "cudaMemcpyAsync", END, 99_000, 8, 3, 5),
    (lambda s: rt.cudaMemcpyFromSymbolAsync(99_000, s, 8, 24, 4, 5), "cudaMemcpyAsync", 99_000, END, 8, 4, 5),
    (
        lambda s: rt.cudaGraphMemcpyNodeSetParamsToSymbol(5, s, 99_000, 8, 24, UP),
        *("cudaGraphMemcpyNodeSetParams1D", 5, END, 99_000, 8, 1),
    ),
    (
        lambda s: rt.cudaGraphMemcpyNodeSetParamsFromSymbol(5, 99_000, s, 8, 24, DOWN),
        *("cudaGraphMemcpyNodeSetParams1D", 5, 99_000, END, 8, 2),
    ),
    (
        lambda s: rt.cudaGraphExecMemcpyNodeSetParamsToSymbol(6, 5, s, 99_000, 8, 24, UP),
        *("cudaGraphExecMemcpyNodeSetParams1D", 6, 5, END, 99_000, 8, 1),
    ),
    (
        lambda s: rt.cudaGraphExecMemcpyNodeSetParamsFromSymbol(6, 5, 99_000, s, 8, 24, DOWN),
        *("cudaGraphExecMemcpyNodeSetParams1D", 6, 5, 99_000, END, 8, 2),
    ),
]
owners = pytest.mark.parametrize("owner", [7, rt.cudaLibrary_t(7), driver.CUlibrary(7), driver.CUmodule(7)])


@owners
def test_a_symbol_copy_goes_to_the_variables_address(fake_runtime, fake_driver, owner):
    for action, *expected in SYMBOL_COPIES:
        with fake_runtime.answering(find_variable) as calls, fake_driver.answering(find_variable) as in_driver:
            assert action((owner, "table")) == (0,)
            assert action([owner, b"absent"]) == (rt.cudaError_t.cudaErrorSymbolNotFound,)
        assert [list(received(call)) for call in calls if "Global" not in call.name] == [expected]
        assert len(in_driver) == 2 * isinstance(owner, driver.CUmodule)


def test_a_symbol_node_is_added_as_a_plain_copy(fake_runtime):
    seen = []

    def add(call):
        if call.name == "cudaGraphAddMemcpyNode1D":
            seen.append((call["graph"], call.numbers("pDependencies", call["numDependencies"]), *received(call)[5:]))
            call.write("pGraphNode", 55)
        return find_variable(call)

    with fake_runtime.answering(add):
        assert int(ok(rt.cudaGraphAddMemcpyNodeToSymbol(5, [3, 4], 2, (7, "table"), 99_000, 8, 24, UP))) == 55
        assert int(ok(rt.cudaGraphAddMemcpyNodeFromSymbol(5, [3], 1, 99_000, (7, "table"), 8, 24, DOWN))) == 55
    assert seen == [(5, [3, 4], END, 99_000, 8, 1), (5, [3], 99_000, END, 8, 2)]


@owners
def test_a_symbol_has_an_address_and_a_size(fake_runtime, fake_driver, owner):
    with fake_runtime.answering(find_variable), fake_driver.answering(find_variable):
        assert rt.cudaGetSymbolAddress((owner, "table")) == (0, VARIABLE)
        assert rt.cudaGetSymbolSize((owner, "table")) == (0, SIZE)
        assert rt.cudaGetSymbolSize((owner, "absent")) == (500, None)


def test_a_function_is_found_in_a_library_or_module(fake_runtime, fake_driver):
    def find(call):
        call.write(0, (call[1] + 100).to_bytes(8, "little"))

    with fake_runtime.answering(find) as calls, fake_driver.answering(find) as in_driver:
        assert ok(rt.cudaGetFuncBySymbol((7, "kernel"))) == rt.cudaFunction_t(207)
        assert ok(rt.cudaGetFuncBySymbol((driver.CUmodule(7), "kernel"))) == rt.cudaFunction_t(107)
    names = [call.name for call in calls + in_driver]
    assert names == ["cudaLibraryGetKernel", "cudaFuncGetAttributes", "cuKernelGetFunction", "cuModuleGetFunction"]


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"symbol": item}, TypeError)
        for item in (7, "table", (7,), (None, "table"), (7, 3), (rt.cudaStream_t(7), "table"))
    ]
    + [({"symbol": (7, "table\0x")}, ValueError), ({"src": bytes(7)}, ValueError), ({"kind": DOWN}, ValueError)]
    + [({"offset": item}, ValueError) for item in (25, 2**64 - 8)],
)
def test_a_bad_symbol_copy_is_refused_before_anything_is_copied(fake_runtime, changes, error):
    arguments = {"symbol": (7, "table"), "src": bytes(8), "count": 8, "offset": 24, "kind": UP}
    with fake_runtime.answering(find_variable) as calls:
        with pytest.raises(error, match="cudaMemcpyToSymbol"):
            rt.cudaMemcpyToSymbol(**arguments | changes)
        ok(rt.cudaMemcpyToSymbol(**arguments))
    assert [call.name for call in calls].count("cudaMemcpy") == 1


# ---- Callbacks ----

GRAPH_KEEPERS = [
    lambda f: rt.cudaGraphAddHostNode(5, None, 0, rt.cudaHostNodeParams(fn=f, userData=3)),
    lambda f: rt.cudaGraphAddNode(
        5, None, None, 0, rt.cudaGraphNodeParams(type=3, host=rt.cudaHostNodeParamsV2(fn=f, userData=3))
    ),
    lambda f: rt.cudaStreamBeginRecaptureToGraph(1, 0, 5, rt.cudaGraphRecaptureCallbackData(callbackFunc=f)),
]


@pytest.mark.parametrize("action", GRAPH_KEEPERS)
def test_a_graph_takes_over_a_python_callback(fake_runtime, fake_driver, action):
    def function(*arguments):
        pass

    watched = weakref.ref(function)
    with fake_runtime.answering(), fake_driver.answering() as calls:
        ok(action(function))
    del function
    changes = [(call.name, call[0]) for call in calls if call.name != "cuGraphGetNodes"]
    assert changes[1:] == [("cuGraphRetainUserObject", 5)]
    assert watched() is not None


def test_a_stream_callback_is_called_with_runtime_classes(fake_runtime, fake_driver):
    seen = []
    not_capturing = fake_driver.answering(lambda call: call.write(1, 0) if "Capture" in call.name else None)
    with fake_runtime.answering() as calls, not_capturing as in_driver:
        ok(rt.cudaStreamAddCallback(4, lambda *arguments: seen.append(arguments), 3, 0))
    ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(calls[0]["callback"])(
        4, 1, calls[0]["userData"]
    )
    assert seen == [(rt.cudaStream_t(4), rt.cudaError_t.cudaErrorInvalidValue, 3)]
    assert (in_driver[-1].name, in_driver[-1]["hStream"]) == ("cuLaunchHostFunc", 4)
