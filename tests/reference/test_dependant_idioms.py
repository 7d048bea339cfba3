"""How published packages use cuda.bindings. Every expected value is the one that cuda-bindings 13.5.1 gives."""

import ctypes
import importlib.metadata
import inspect
import pickle
import struct
import uuid

import fake
import numpy as np
import pytest
from cuda.bindings import driver, nvrtc, runtime
from support import ok, python

SHARING = driver.CUmemAllocationHandleType
U32, U64 = driver.cuuint32_t, driver.cuuint64_t


@pytest.fixture
def fake_runtime():
    return fake.load("runtime")


def writing(**outputs):
    """A fake's handler that fills these output parameters with bytes, a number or a list of numbers."""

    def handler(call):
        for name, value in outputs.items():
            if isinstance(value, bytes):
                ctypes.memmove(call[name], value, len(value))
            elif call[name]:
                call.write(name, *(value if isinstance(value, list) else [value]))

    return handler


def seen_during(library, look, function, *arguments, **keywords):
    """What `look(call)` finds while the one call that `function` makes is in progress."""
    seen = []
    # While any host node has a relay, a node that changes is first asked for its type.
    with library.answering(lambda call: None if call.name == "cuGraphNodeGetType" else seen.append(look(call))):
        ok(function(*arguments, **keywords))
    (found,) = seen
    return found


def kernel_receives(fake_driver, arguments, sizes):
    def look(call):
        return list(map(ctypes.string_at, call.numbers("kernelParams", len(sizes)), sizes))

    return seen_during(fake_driver, look, driver.cuLaunchKernel, 1, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0)


# ---- The package ----


def test_modules_can_be_looked_for_before_they_are_imported():
    # SGLang looks for the driver, and FlashInfer takes the old layout if it finds cuda.cudart.
    python("""
        from importlib.util import find_spec
        assert find_spec("cuda.bindings.driver").name == "cuda.bindings.driver"
        assert [find_spec(f"cuda.{name}") for name in ("cuda", "cudart", "nvrtc")] == [None] * 3
    """)


def test_the_version_tells_the_cuda_release():
    # cuda-cccl picks its extension by the first number, and CuTe DSL picks a signature by CUDA_VERSION.
    import cuda.bindings

    assert cuda.bindings.__version__.split(".")[:2] == ["13", "5"]
    assert driver.CUDA_VERSION == 13050


def test_the_metadata_has_the_installed_release():
    # FlashInfer puts it in the key of its compilation cache.
    assert importlib.metadata.version("cuda-bindings") == "13.5.1"


def test_newer_names_can_be_probed_for():
    # FlashInfer and SGLang run on several releases.
    assert hasattr(driver, "cuStreamGetGreenCtx")
    assert not hasattr(driver, "cuStreamGetNothing")
    assert getattr(driver.CUkernelNodeAttrID, "CU_LAUNCH_ATTRIBUTE_COOPERATIVE", None) == 2
    assert getattr(driver.CUkernelNodeAttrID, "CU_LAUNCH_ATTRIBUTE_NOTHING", None) is None


def test_functions_and_enums_can_be_patched_and_restored():
    # FlashInfer's tests put stand-ins on the module.
    python("""
        from unittest import mock
        from cuda.bindings import driver
        with mock.patch.multiple(driver, cuStreamGetCaptureInfo=len, CUstreamCaptureStatus=None):
            assert (driver.cuStreamGetCaptureInfo, driver.CUstreamCaptureStatus) == (len, None)
        assert driver.cuStreamGetCaptureInfo.__name__ == "cuStreamGetCaptureInfo"
        assert driver.CUstreamCaptureStatus(1).name == "CU_STREAM_CAPTURE_STATUS_ACTIVE"
    """)


# ---- Statuses and enums ----


def test_the_class_of_a_status_tells_its_library():
    # Nearly every error checker, Triton's client and Kernel Tuner among them.
    classes = driver.CUresult, runtime.cudaError_t, nvrtc.nvrtcResult
    assert [[other for other in classes if isinstance(cls(2), other)] for cls in classes] == [[cls] for cls in classes]


def test_a_status_compares_as_a_number_and_prints_with_its_name():
    # CuTe DSL tests `value`, Kernel Tuner and nvmath compare with 0, and SGLang formats it.
    (status,) = driver.cuInit(0)
    assert (status.value, int(status), status == 0, f"{status}") == (0, 0, True, "<CUresult.CUDA_SUCCESS: 0>")


def test_a_code_from_compiled_code_becomes_a_status_or_a_value_error():
    # CuTe DSL.
    assert runtime.cudaError_t(2).name == "cudaErrorMemoryAllocation"
    with pytest.raises(ValueError, match="123456"):
        driver.CUresult(123456)


def test_an_exception_that_holds_a_status_pickles():
    # RMM.
    status = runtime.cudaError_t.cudaErrorNoDevice
    assert pickle.loads(pickle.dumps(RuntimeError(status))).args[0] is status


def test_an_enum_result_can_be_matched_and_named(fake_driver):
    # SGLang.
    with fake_driver.answering(writing(type=2)):
        kind = ok(driver.cuGraphNodeGetType(1))
    match kind:
        case driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_MEMSET:
            assert kind.name == "CU_GRAPH_NODE_TYPE_MEMSET"
        case _:
            pytest.fail(repr(kind))


def test_a_plain_number_stands_for_an_attribute(fake_driver):
    # FlashInfer, for an attribute that the installed release may lack.
    assert seen_during(fake_driver, lambda call: call["attrib"], driver.cuDeviceGetAttribute, 9999, 0) == 9999


def test_an_exchanged_capture_mode_can_be_handed_back(fake_driver):
    # FlashInfer and SGLang.
    with fake_driver.answering(writing(mode=1)):
        earlier = ok(driver.cuThreadExchangeStreamCaptureMode(driver.CUstreamCaptureMode(2)))
    exchange = driver.cuThreadExchangeStreamCaptureMode
    assert seen_during(fake_driver, lambda call: call.numbers("mode"), exchange, earlier) == [1]


def test_a_failure_has_none_in_place_of_its_details(fake_runtime):
    # SGLang.
    with fake_runtime.answering(lambda call: 910):
        assert runtime.cudaGraphExecUpdate(1, 2) == (runtime.cudaError_t.cudaErrorGraphExecUpdateFailure, None)


# ---- Handles ----


@pytest.mark.parametrize("cls", [driver.CUstream, runtime.cudaStream_t])
def test_a_stream_has_the_stream_protocol(cls):
    # RMM, nccl4py and cuda-cccl.
    assert cls(0x50).__cuda_stream__() == (0, 0x50)


def test_a_handle_is_known_by_its_class_and_module():
    # FlashInfer and CuTe DSL go by the names, and CuTe DSL's adapters by the exact class.
    names = [f"{cls.__module__}.{cls.__name__}" for cls in (driver.CUstream, runtime.cudaStream_t)]
    assert names == ["cuda.bindings.driver.CUstream", "cuda.bindings.runtime.cudaStream_t"]
    assert isinstance(runtime.cudaStream_t(1), driver.CUstream)
    assert not hasattr(driver.CUstream(1), "__dict__")


def test_a_handle_class_pickles_under_its_public_name():
    # CuTe DSL stores annotations with an exported kernel, and opens no other name.
    assert pickle.dumps(driver.CUstream, 2) == b"\x80\x02ccuda.bindings.driver\nCUstream\nq\x00."


def test_classes_form_unions_in_annotations():
    # CuTe DSL, while it is imported.
    def launch(stream: driver.CUstream | runtime.cudaStream_t | None, kind: driver.CUresult | nvrtc.nvrtcResult):
        pass

    stream, kind = (parameter.annotation for parameter in inspect.signature(launch).parameters.values())
    assert isinstance(None, stream)
    assert isinstance(nvrtc.nvrtcResult(0), kind)


def test_a_handle_is_made_from_an_enum_member_or_another_handle():
    # CuTe DSL makes the default stream from a flag, and RMM wraps a device that may be one already.
    made = driver.CUstream(driver.CUstream_flags.CU_STREAM_DEFAULT), driver.CUdevice(driver.CUdevice(3))
    assert list(map(int, made)) == [0, 3]


def test_the_special_streams_are_numbers():
    # FlashInfer.
    assert {int(driver.CU_STREAM_LEGACY), int(driver.CU_STREAM_PER_THREAD)} == {1, 2}


def test_the_same_context_compares_equal_and_none_is_zero(fake_driver):
    # CuTe DSL checks a cache with ==, and nvmath asks whether there is a context.
    with fake_driver.answering(writing(pctx=0x70)):
        assert ok(driver.cuCtxGetCurrent()) == ok(driver.cuCtxGetCurrent())
    with fake_driver.answering(writing(pctx=0)):
        assert int(ok(driver.cuCtxGetCurrent())) == 0


def test_compiled_code_reads_a_handle_through_its_cell():
    # CuTe DSL.
    for cls in driver.CUstream, driver.CUevent, driver.CUfunction, runtime.cudaLibrary_t:
        handle = cls(0x1234)
        assert ctypes.c_void_p.from_address(handle.getPtr()).value == 0x1234


def test_the_runtime_takes_the_drivers_handles(fake_runtime):
    # Kernel Tuner.
    with fake_runtime.answering() as calls:
        ok(runtime.cudaEventRecord(driver.CUevent(2), driver.CUstream(3)))
        ok(runtime.cudaMemset(driver.CUdeviceptr(4096), 0, 16))
    assert [(call[0], call[1]) for call in calls] == [(2, 3), (4096, 0)]


def test_the_driver_takes_the_runtimes_handles(fake_driver):
    # FlashInfer captures with one API and instantiates with the other.
    arguments = runtime.cudaGraph_t(6), driver.CUDA_GRAPH_INSTANTIATE_PARAMS()
    assert seen_during(fake_driver, lambda call: call["hGraph"], driver.cuGraphInstantiateWithParams, *arguments) == 6


# ---- Devices ----


def test_names_keep_their_padding(fake_driver):
    # FlashInfer and Kernel Tuner cut them at the NUL, or strip NULs and spaces.
    with fake_driver.answering(writing(name=b"GPU\0")):
        assert ok(driver.cuDeviceGetName(8, driver.CUdevice(0))) == b"GPU\0    "
    with fake_driver.answering(writing(pciBusId=b"0000:1B:00.0\0")):
        assert ok(driver.cuDeviceGetPCIBusId(16, 0)) == b"0000:1B:00.0\0   "


def test_a_uuid_has_all_sixteen_bytes(fake_driver):
    # SGLang and Kernel Tuner.
    expected = uuid.UUID("00ff0080-0000-0000-0000-000000000100")
    with fake_driver.answering(writing(uuid=expected.bytes)):
        assert uuid.UUID(bytes=ok(driver.cuDeviceGetUuid(0)).bytes) == expected


def test_device_properties_print_their_name_as_text_and_their_luid_as_hex(fake_runtime):
    # Kernel Tuner stores this text with its results.
    with fake_runtime.answering(writing(prop=b"GPU".ljust(256, b"\0") + bytes(range(24)))):
        properties = ok(runtime.cudaGetDeviceProperties(0))
    assert properties.name == b"GPU"
    assert str(properties).splitlines()[:4] == [
        "name : GPU",
        "uuid :",
        "    bytes : 000102030405060708090a0b0c0d0e0f",
        "luid : 1011121314151617",
    ]


def test_a_split_gives_groups_that_describe_a_green_context(fake_driver):
    # Kernel Tuner and FlashInfer.
    half = driver.CUdevResource()
    half.type, half.sm.smCount = driver.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM, 64
    payload = ctypes.string_at(half.getPtr(), driver.sizeof(driver.CUdevResource))
    with fake_driver.answering(writing(result=payload, nbGroups=1)):
        groups, count, rest = ok(driver.cuDevSmResourceSplitByCount(1, driver.CUdevResource(), 0, 64))
    assert ([group.sm.smCount for group in groups], count, rest.sm.smCount) == ([64], 1, 0)
    describe = driver.cuDevResourceGenerateDesc
    assert seen_during(fake_driver, lambda call: call.read("resources"), describe, groups, 1) == payload


def test_a_structs_first_argument_is_an_address_to_view():
    # FlashInfer, on the resources of cuda.core.
    owner = driver.CUdevResource()
    view = driver.CUdevResource(owner.getPtr())
    owner.sm.smCount = 24
    assert (view.sm.smCount, view.getPtr()) == (24, owner.getPtr())


# ---- Memory ----


def test_runtime_and_host_allocations_are_plain_ints(fake_driver, fake_runtime):
    # Triton's client adds offsets to one, and SGLang gives the other to ctypes.
    with fake_runtime.answering(writing(devPtr=4096)):
        assert ok(runtime.cudaMalloc(16)) + 8 == 4104
    word = ctypes.c_uint32(7)
    with fake_driver.answering(writing(pp=ctypes.addressof(word))):
        address = ok(driver.cuMemHostAlloc(4, driver.CU_MEMHOSTALLOC_PORTABLE | driver.CU_MEMHOSTALLOC_DEVICEMAP))
    assert ctypes.c_uint32.from_address(address).value == 7


def test_arrays_of_any_order_or_record_type_are_copied_as_they_lie(fake_driver):
    # Kernel Tuner copies whatever arrays its user gives.
    for array in np.asfortranarray(np.arange(6).reshape(2, 3)), np.zeros(2, [("Origin", "i4"), ("weight", "f8")]):
        arguments = array, 4096, array.nbytes
        assert seen_during(fake_driver, lambda call: call[0], driver.cuMemcpyDtoH, *arguments) == array.ctypes.data


def test_an_ipc_handle_travels_as_the_bytes_behind_its_address(fake_driver):
    # FlashInfer and Triton's client.
    payload = bytes(range(runtime.CUDA_IPC_HANDLE_SIZE))
    with fake_driver.answering(writing(pHandle=payload)):
        sent = ok(driver.cuIpcGetMemHandle(driver.CUdeviceptr(4096)))
    received = driver.CUipcMemHandle()
    ctypes.memmove(received.getPtr(), ctypes.string_at(sent.getPtr(), 64), 64)
    assert seen_during(fake_driver, lambda call: call.raw("handle"), driver.cuIpcOpenMemHandle, received, 1) == payload


def test_an_exported_file_descriptor_is_an_int_both_ways(fake_driver):
    # FlashInfer and SGLang.
    kind = SHARING.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
    with fake_driver.answering(writing(shareableHandle=struct.pack("i", 9))):
        descriptor = ok(driver.cuMemExportToShareableHandle(1, kind, 0))
    assert (type(descriptor), descriptor) == (int, 9)
    assert seen_during(fake_driver, lambda call: call[1], driver.cuMemImportFromShareableHandle, descriptor, kind) == 9


def test_a_fabric_handle_travels_as_its_data(fake_driver):
    # FlashInfer and SGLang.
    kind, payload = SHARING.CU_MEM_HANDLE_TYPE_FABRIC, bytes(range(0, 256, 4))
    with fake_driver.answering(writing(shareableHandle=payload)):
        data = ok(driver.cuMemExportToShareableHandle(1, kind, 0)).data
    load = driver.cuMemImportFromShareableHandle
    assert data == seen_during(fake_driver, lambda call: ctypes.string_at(call[1], 64), load, data, kind) == payload


def test_a_fabric_handle_takes_all_of_its_data():
    # SGLang.
    handle = driver.CUmemFabricHandle()
    handle.data = bytes(range(0, 256, 4))
    assert ctypes.string_at(handle.getPtr(), 64) == bytes(range(0, 256, 4))


def test_allocation_properties_are_filled_through_their_nested_members(fake_driver):
    # FlashInfer and SGLang, which also pass them by keyword.
    properties = driver.CUmemAllocationProp()
    properties.requestedHandleTypes = SHARING.CU_MEM_HANDLE_TYPE_FABRIC
    properties.location = driver.CUmemLocation()
    properties.location.localized.deviceId, properties.location.localized.localityDomainId = 3, 1
    properties.allocFlags.gpuDirectRDMACapable = 1
    keywords = {"prop": properties, "option": driver.CUmemAllocationGranularity_flags(1)}
    seen = seen_during(fake_driver, lambda call: call.read("prop"), driver.cuMemGetAllocationGranularity, **keywords)
    assert seen == struct.pack("3i2B2xQ2B6x", 0, 8, 0, 3, 1, 0, 0, 1)


def test_a_pools_threshold_is_a_sized_integer(fake_driver):
    # cuda-cccl.
    threshold = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    with fake_driver.answering(writing(value=struct.pack("Q", 1 << 40))):
        assert int(ok(driver.cuMemPoolGetAttribute(1, threshold))) == 1 << 40
    arguments = driver.cuMemPoolSetAttribute, 1, threshold, U64(2**64 - 1)
    assert seen_during(fake_driver, lambda call: ctypes.string_at(call["value"], 8), *arguments) == b"\xff" * 8


def test_a_batch_of_stream_operations_is_a_list_of_unions(fake_driver):
    # SGLang.
    wait, write = driver.CUstreamBatchMemOpParams(), driver.CUstreamBatchMemOpParams()
    wait.operation, write.operation = map(driver.CUstreamBatchMemOpType, (1, 2))
    wait.waitValue.address, wait.waitValue.flags = 4096, driver.CUstreamWaitValue_flags.CU_STREAM_WAIT_VALUE_EQ
    write.writeValue.address, write.writeValue.value = 8192, 5
    seen = seen_during(fake_driver, lambda call: call.read(2, 2), driver.cuStreamBatchMemOp, 0, 2, [wait, write], 0)
    assert list(struct.iter_unpack("iQQI20x", seen)) == [(1, 4096, 0, 1), (2, 8192, 5, 0)]


# ---- Compiling and launching ----


@pytest.mark.filterwarnings("ignore:The chararray class is deprecated")
def test_nvrtc_writes_into_bytes_that_load_as_a_character_array(fake_driver):
    # Kernel Tuner.
    program = ok(nvrtc.nvrtcCreateProgram(b"template <int> __global__ void tile() {}", b"tile.cu", 0, [], []))
    ok(nvrtc.nvrtcAddNameExpression(program, b"tile<3>"))
    ok(nvrtc.nvrtcCompileProgram(program, 1, [b"--gpu-architecture=compute_90"]))
    assert ok(nvrtc.nvrtcGetLoweredName(program, b"tile<3>")) == b"_Z4tileILi3EEvv"
    ptx = b" " * ok(nvrtc.nvrtcGetPTXSize(program))
    ok(nvrtc.nvrtcGetPTX(program, ptx))
    ok(nvrtc.nvrtcDestroyProgram(program))
    image = np.char.array(ptx)
    loaded = seen_during(fake_driver, lambda call: ctypes.string_at(call[1]), driver.cuModuleLoadData, image)
    assert b".entry _Z4tileILi3EEvv" in loaded


def test_nvrtc_writes_its_log_into_bytes():
    # Kernel Tuner and SGLang.
    program = ok(nvrtc.nvrtcCreateProgram(b"#error unfinished", b"draft.cu", 0, [], []))
    assert nvrtc.nvrtcCompileProgram(program, 0, []) == (nvrtc.nvrtcResult.NVRTC_ERROR_COMPILATION,)
    log = b" " * ok(nvrtc.nvrtcGetProgramLogSize(program))
    ok(nvrtc.nvrtcGetProgramLog(program, log))
    ok(nvrtc.nvrtcDestroyProgram(program))
    assert b"unfinished" in log


@pytest.mark.parametrize("nothing", [None, []])
def test_a_library_loads_with_no_options(fake_driver, nothing):
    # CuTe DSL passes None by keyword, and FlashInfer empty lists.
    lists = dict.fromkeys(["jitOptions", "jitOptionsValues", "libraryOptions", "libraryOptionValues"], nothing)
    keywords = {"fileName": b"a.cubin", "numJitOptions": 0, "numLibraryOptions": 0, **lists}
    seen = seen_during(fake_driver, lambda call: ctypes.string_at(call[1]), driver.cuLibraryLoadFromFile, **keywords)
    assert seen == b"a.cubin"


def test_enumerated_kernels_are_a_list_of_handles(fake_driver):
    # CuTe DSL, FlashInfer and SGLang.
    with fake_driver.answering(writing(kernels=[4, 5])):
        assert ok(driver.cuLibraryEnumerateKernels(2, 1)) == [driver.CUkernel(4), driver.CUkernel(5)]


@pytest.mark.parametrize("dtype", "? i1 u1 i2 u2 i4 u4 i8 u8 f4 f8".split())
def test_numpy_scalars_are_kernel_arguments_under_their_ctypes(fake_driver, dtype):
    # Kernel Tuner.
    value = np.dtype(dtype).type(3)
    arguments = (driver.CUdeviceptr(4096), value), (None, np.ctypeslib.as_ctypes_type(value.dtype))
    assert kernel_receives(fake_driver, arguments, [8, value.nbytes]) == [struct.pack("Q", 4096), value.tobytes()]


def test_kernel_arguments_can_be_the_address_of_a_pointer_array(fake_driver):
    # SGLang.
    value = ctypes.c_int(7)
    pointers = (ctypes.c_void_p * 1)(ctypes.addressof(value))
    assert kernel_receives(fake_driver, ctypes.addressof(pointers), [4]) == [struct.pack("i", 7)]


def test_a_tensor_map_reads_as_words_or_bytes_and_is_passed_by_value(fake_driver):
    # FlashInfer and SGLang.
    payload, ones = bytes(range(128, 256)), (U32(1),) * 2
    shape = driver.CUtensorMapDataType(0), U32(2), 4096, [U64(64), U64(8)], (U64(64),), ones, ones
    with fake_driver.answering(writing(tensorMap=payload)):
        tensor_map = ok(driver.cuTensorMapEncodeTiled(*shape, 0, 0, 0, 0))
    assert struct.pack("16Q", *map(int, tensor_map.opaque)) == ctypes.string_at(tensor_map.getPtr(), 128) == payload
    assert kernel_receives(fake_driver, ((tensor_map,), (None,)), [128]) == [payload]


def test_a_launch_configuration_takes_its_count_before_its_attributes(fake_driver):
    # CuTe DSL and FlashInfer, which also assign the union whole and the stream as an int.
    config, attribute, value = driver.CUlaunchConfig(), driver.CUlaunchAttribute(), driver.CUlaunchAttributeValue()
    value.clusterDim.x, value.clusterDim.y, value.clusterDim.z = 4, 2, 1
    attribute.id, attribute.value = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, value
    config.hStream, config.numAttrs = 0x50, 1
    config.attrs = [attribute]

    def look(call):
        stream, attributes, count = struct.unpack_from("QQI", call.read("config"), 32)
        return stream, count, struct.unpack("i4x3I", ctypes.string_at(attributes, 20))

    assert seen_during(fake_driver, look, driver.cuOccupancyMaxActiveClusters, 1, config) == (0x50, 1, (4, 4, 2, 1))


# ---- Graphs ----


def test_a_count_of_zero_asks_how_many_nodes_there_are(fake_driver):
    # SGLang, FlashInfer and CuTe DSL.
    with fake_driver.answering(writing(nodes=[4, 5], numNodes=2)):
        assert ok(driver.cuGraphGetNodes(1, 0)) == ([], 2)
        assert ok(driver.cuGraphGetNodes(1, 2)) == ([driver.CUgraphNode(4), driver.CUgraphNode(5)], 2)


def test_a_captures_dependencies_can_be_handed_to_a_new_node(fake_driver):
    # FlashInfer.
    nodes, edges = (ctypes.c_void_p * 2)(7, 8), (ctypes.c_uint64 * 2)()
    lists = {"dependencies_out": ctypes.addressof(nodes), "edgeData_out": ctypes.addressof(edges)}
    with fake_driver.answering(writing(captureStatus_out=1, id_out=4, graph_out=5, numDependencies_out=2, **lists)):
        status, number, graph, dependencies, _, count = ok(driver.cuStreamGetCaptureInfo(driver.CUstream(1)))
    assert (status.name, int(number)) == ("CU_STREAM_CAPTURE_STATUS_ACTIVE", 4)
    arguments = driver.cuGraphAddChildGraphNode, graph, dependencies, count, 6
    assert seen_during(fake_driver, lambda call: call.numbers("dependencies", 2), *arguments) == [7, 8]


def test_a_kernel_nodes_arguments_are_an_address_to_read_or_pass_on(fake_driver):
    # SGLang reads through it, and FlashInfer moves the node to another context.
    value = ctypes.c_int(7)
    pointers = (ctypes.c_void_p * 1)(ctypes.addressof(value))
    payload = struct.pack("Q7I4Q", 0x10, 1, 1, 1, 1, 1, 1, 0, ctypes.addressof(pointers), 0, 0, 0)
    with fake_driver.answering(writing(nodeParams=payload)):
        old = ok(driver.cuGraphKernelNodeGetParams(1))
    assert (int(old.kernelParams), int(old.extra), int(old.kern)) == (ctypes.addressof(pointers), 0, 0)
    new = driver.CUgraphNodeParams()
    new.kernel.func, new.kernel.kernelParams, new.kernel.extra = old.func, old.kernelParams, old.extra
    new.kernel.ctx = driver.CUcontext(0x20)
    seen = seen_during(fake_driver, lambda call: call.read("nodeParams"), driver.cuGraphNodeSetParams, 1, new)
    assert struct.unpack_from("Q32x4Q", seen, 16) == (0x10, ctypes.addressof(pointers), 0, 0, 0x20)


def test_a_native_destructor_and_its_data_reach_cuda_unwrapped(fake_runtime):
    # FlashInfer.
    arguments = runtime.cudaUserObjectCreate, 0x40, runtime.cudaHostFn_t(0x80), 1, runtime.cudaUserObjectFlags(1)
    assert seen_during(fake_runtime, lambda call: (call["ptr"], call["destroy"]), *arguments) == (0x40, 0x80)


# ---- The packages themselves ----

on_both = pytest.mark.parametrize("side", ["culean", "reference"])


def needs(distribution):
    is_missing = not list(importlib.metadata.distributions(name=distribution))
    return pytest.mark.skipif(is_missing, reason=f"{distribution} is not installed")


@on_both
@needs("rmm-cu13")
def test_rmm_adopts_a_stream_and_copies_on_it(side):
    # RMM's compiled code takes cudaMemcpyAsync from cyruntime.
    code = """
        import ctypes
        from compare.runtime import use_fake
        library = use_fake()
        from cuda.bindings import driver, runtime
        from rmm.pylibrmm.device_buffer import copy_ptr_to_host
        from rmm.pylibrmm.stream import Stream
        for cls in driver.CUstream, runtime.cudaStream_t:
            host = bytearray(4)
            with library.answering(lambda call: ctypes.memmove(call["dst"], b"data", 4) and 0) as calls:
                copy_ptr_to_host(4096, host, Stream(cls(0x50)))
            assert [(call.name, call["src"], call["stream"]) for call in calls] == [("cudaMemcpyAsync", 4096, 0x50)]
            assert host == b"data"
    """
    python(code, side)


@on_both
@needs("nccl4py")
def test_nccl4py_takes_a_stream(side):
    code = """
        from cuda.bindings import driver, runtime
        from nccl.core.cuda import get_stream_ptr
        assert get_stream_ptr(driver.CUstream(0x50)) == get_stream_ptr(runtime.cudaStream_t(0x50)) == 0x50
    """
    python(code, side)


@on_both
def test_nvmath_takes_a_share_of_a_devices_memory(side):
    code = """
        import fake
        from compare.runtime import use_fake
        driver, runtime = fake.load("driver"), use_fake()
        from nvmath.internal.utils import get_memory_limit_from_device_id
        outputs = {"cuDeviceGetCount": [1], "cuDevicePrimaryCtxRetain": [0x70], "cuCtxGetCurrent": [0x70]}
        outputs |= {"cuDeviceGet": [0], "cuCtxGetDevice": [0], "cudaMemGetInfo": [100, 4000]}
        def answer(call):
            for position, value in enumerate(outputs.get(call.name, ())):
                call.write(position, value)
        with driver.answering(answer), runtime.answering(answer):
            assert get_memory_limit_from_device_id("25%", 0) == 1000
    """
    python(code, side)


@on_both
@needs("ml-dtypes")
def test_tritons_client_shares_an_array(side):
    code = """
        import base64, ctypes, fake, numpy
        from compare.runtime import use_fake
        fake.load("driver")
        library = use_fake()
        from tritonclient.utils import cuda_shared_memory as shared
        device = ctypes.create_string_buffer(12)
        def answer(call):
            if call.name == "cudaMemcpyAsync":
                ctypes.memmove(call["dst"], call["src"], call["count"])
            elif call.name == "cudaMalloc":
                call.write("devPtr", ctypes.addressof(device))
            elif call.name == "cudaIpcGetMemHandle":
                call.write("handle", bytes(range(64)))
            elif call.name in ("cudaGetDevice", "cudaDeviceGetAttribute"):
                call.write(0, 1)
        with library.answering(answer):
            region = shared.create_shared_memory_region("input", 12, 0)
            shared.set_shared_memory_region(region, [numpy.int32([1, 2]), numpy.int32([3])])
            assert shared.get_contents_as_numpy(region, numpy.int32, [3]).tolist() == [1, 2, 3]
        assert base64.b64decode(shared.get_raw_handle(region)) == bytes(range(64))
        shared.destroy_shared_memory_region(region)
    """
    python(code, side)
