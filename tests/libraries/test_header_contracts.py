"""What the headers, or the real libraries, say about single parameters and members beyond their C types."""

import ctypes
import struct

import fake
import numpy as np
import pytest
from cuda.bindings import driver, nvml, runtime
from cuda.bindings._v2 import driver as driver_v2
from cuda.bindings._v2 import runtime as runtime_v2
from served import cufile
from support import ok, python, shared_library

DEVICE_NODE = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
BOTH = pytest.mark.parametrize(
    ("module", "prefix"), [(driver, "cu"), (runtime, "cuda")], ids=lambda item: getattr(item, "__name__", "")
)


def library_of(module):
    return fake.load(module.__name__.rpartition(".")[2])


def poke(address, value):
    ctypes.c_uint64.from_address(address).value = value


# Driver 580 and cudart 13.5 crash on each of these.
@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (driver.cuMemcpy3DPeer, [None]),
        (driver.cuMemcpy3DPeerAsync, [None, 1]),
        (driver.cuStreamSetAttribute, [1, 8, None]),
        (driver.cuGraphKernelNodeSetAttribute, [1, 8, None]),
        (driver.cuTensorMapReplaceAddress, [None, 4096]),
        (runtime.cudaStreamSetAttribute, [1, 8, None]),
        (runtime.cudaGraphKernelNodeSetAttribute, [1, 8, None]),
        (runtime.cudaGraphExecKernelNodeSetParams, [1, 1, None]),
        (runtime.cudaOccupancyMaxPotentialClusterSize, [1, None]),
        (runtime.cudaOccupancyMaxActiveClusters, [1, None]),
        (driver_v2.stream_set_attribute, [1, 8, 0]),
        (runtime_v2.stream_set_attribute, [1, 8, 0]),
    ],
)
def test_a_null_pointer_that_the_library_would_follow_is_refused(fake_driver, function, arguments):
    refused = pytest.raises(TypeError if None in arguments else ValueError, match=r"\(\) argument ")
    with fake_driver.answering() as calls, fake.load("runtime").answering() as more, refused:
        function(*arguments)
    assert calls + more == []


@BOTH
def test_a_device_updatable_node_gives_its_handle_back(module, prefix):
    value = (driver.CUkernelNodeAttrValue if module is driver else runtime.cudaKernelNodeAttrValue)()
    with library_of(module).answering(lambda call: poke(call["value"] + 8, 77)):
        ok(getattr(module, f"{prefix}GraphKernelNodeSetAttribute")(1, int(DEVICE_NODE), value))
    assert int(value.deviceUpdatableKernelNode.devNode) == 77


def test_a_captured_launch_gives_the_handle_back_in_its_configuration(fake_driver):
    def answer(call):
        attributes = call["config"] + offset
        poke(ctypes.c_uint64.from_address(attributes).value + 16, 77)

    offset = fake_driver.numbers["offsetof(struct CUlaunchConfig_st, attrs)"]
    config = driver.CUlaunchConfig(attrs=[driver.CUlaunchAttribute(id=DEVICE_NODE)], numAttrs=1)
    with fake_driver.answering(answer):
        ok(driver.cuLaunchKernelEx(config, 1, None, None))
    assert int(config.attrs[0].value.deviceUpdatableKernelNode.devNode) == 77


@BOTH
def test_parameters_of_a_conditional_node_serve_again_for_more_bodies(module, prefix):
    params = (driver.CUgraphNodeParams if module is driver else runtime.cudaGraphNodeParams)(type=13)
    bodies, offset = (ctypes.c_uint64 * 3)(5, 6, 7), params.conditional.getPtr() - params.getPtr() + 16
    with library_of(module).answering(lambda call: poke(call["nodeParams"] + offset, ctypes.addressof(bodies))):
        for size in (1, 3):
            params.conditional.size = size
            ok(getattr(module, f"{prefix}GraphAddNode")(1, [], None, 0, params))
            assert list(map(int, params.conditional.phGraph_out)) == [5, 6, 7][:size]


@BOTH
def test_a_count_cannot_outgrow_a_list_that_was_read_from_a_node(module, prefix):
    lists, kind = np.arange(2, dtype=np.uint64), driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_MEMCPY_BATCH
    stored = struct.pack("i12x4Q", kind, 2, *[lists.ctypes.data] * 3)
    with library_of(module).answering(lambda call: call.write("nodeParams", stored)):
        params = ok(getattr(module, f"{prefix}GraphNodeGetParams")(1))
    add, batch = getattr(module, f"{prefix}GraphAddNode"), params.memcpyBatch
    assert batch.sizes == lists.ctypes.data
    ok(add(1, [], None, 0, params))
    batch.dsts, batch.srcs, batch.count = [1, 2, 3], [4, 5, 6], 3
    with pytest.raises(ValueError, match="'sizes': expected at least 3 items, got 2"):
        add(1, [], None, 0, params)


@BOTH
def test_an_acquired_frame_goes_to_a_handle_and_never_to_a_copy_of_a_list(module, prefix):
    acquire, resource = getattr(module, f"{prefix}EGLStreamConsumerAcquireFrame"), driver.CUgraphicsResource()
    with library_of(module).answering(lambda call: call.write("pCudaResource", 77)) as calls:
        ok(acquire(None, resource, None, 0))
        for copied in ([resource], np.zeros(1, np.uint64)):
            with pytest.raises(TypeError, match="to write the result to"):
                acquire(None, copied, None, 0)
    assert (int(resource), len(calls)) == (77, 1)


@BOTH
def test_vdpau_gets_the_address_of_its_function(module, prefix):
    with library_of(module).answering() as calls:
        for given in (0x1230, module.VdpGetProcAddress(0x1230), module.VdpGetProcAddress(_ptr=0x1230)):
            ok(getattr(module, f"{prefix}VDPAUGetDevice")(1, given))
    assert [call["vdpGetProcAddress"] for call in calls] == [0x1230] * 3


@pytest.mark.parametrize(
    "use",
    [
        lambda data: setattr(driver.CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS().params.nvSciSync, "fence", data),
        lambda data: setattr(runtime.cudaExternalSemaphoreSignalParams().params.nvSciSync, "fence", data),
    ],
)
def test_a_fence_that_is_signalled_must_be_writable(use):
    use(bytearray(48))
    with pytest.raises(ValueError, match="writable"):
        use(bytes(48))


def test_a_failed_instantiation_says_why_in_its_parameters(fake_driver):
    params = driver.CUDA_GRAPH_INSTANTIATE_PARAMS()
    with fake_driver.answering(lambda call: call.write("instantiateParams", struct.pack("3Qi", 0, 0, 9, 2)) or 1):
        assert driver.cuGraphInstantiateWithParams(1, params) == (1, None)
    assert (int(params.hErrNode_out), params.result_out) == (9, 2)


@pytest.mark.parametrize(
    ("name", "update", "error"),
    [
        ("driver", driver_v2.graph_exec_update_v2, driver_v2.DriverError),
        ("runtime", runtime_v2.graph_exec_update, runtime_v2.CudaError),
    ],
)
def test_a_failed_update_says_why_in_its_exception(name, update, error):
    def answer(call):
        if "Update" in call.name:
            call.write("resultInfo", struct.pack("iQQ", 2, 5, 6))
        return 910 if "Update" in call.name else None

    with fake.load(name).answering(answer), pytest.raises(error) as caught:
        update(1, 2)
    assert caught.value.__notes__ == ["GraphExecUpdateResult(2), error node: 5, error from node: 6"]


@pytest.mark.parametrize(("index", "notes"), [(1, ["error index: 1"]), (-1, [])])
def test_a_failed_decompression_names_its_operation(fake_driver, index, notes):
    def answer(call):
        if "Decompress" in call.name:
            call.write("errorIndex", index)
        return 1

    with fake_driver.answering(answer), pytest.raises(driver_v2.DriverError) as caught:
        driver_v2.mem_batch_decompress_async([driver_v2.MemDecompressParams()] * 2, 2, 0, 0)
    assert getattr(caught.value, "__notes__", []) == notes


def test_a_tensor_of_rank_one_needs_no_strides(fake_driver):
    with fake_driver.answering() as calls:
        ok(driver.cuTensorMapEncodeTiled(7, 1, 4096, [64], [], [16], [1], 0, 0, 0, 0))
    assert calls[0]["globalStrides"] != 0


@pytest.mark.parametrize("data", [b".version", bytearray(b".version\0")])
def test_the_size_of_ptx_may_reach_no_further_than_its_end(data):
    with pytest.raises(ValueError, match="at least 10 bytes"):
        driver.cuLinkAddData(1, 1, data, 10, None, 0, [], [])


def test_the_linker_gets_ptx_whose_size_counts_its_end(fake_driver):
    seen = []
    with fake_driver.answering(lambda call: seen.append(ctypes.string_at(call["data"], call["size"]))):
        for data in (b".version", ".version", bytearray(b".version"), b"\xef\xbb\xbf.version"):
            ok(driver.cuLinkAddData(1, 1, data, len(data) + 1, None, 0, [], []))
    assert seen == [b".version\0"] * 4


def decompress(count):
    return driver.cuMemBatchDecompressAsync(driver.CUmemDecompressParams(dstActBytes=count), 1, 0, 0)


@pytest.mark.parametrize(
    ("call", "size"),
    [
        (decompress, 4),
        (
            lambda b: driver.cuCheckpointProcessCheckpoint(
                1, driver.CUcheckpointCheckpointArgs(customStorageInfo_out=b)
            ),
            8,
        ),
        (lambda b: driver.cuCheckpointProcessRestore(1, driver.CUcheckpointRestoreArgs(customStorageInfo_out=b)), 8),
    ],
)
def test_a_member_that_points_at_an_output_needs_room_for_it(fake_driver, call, size):
    ok(call(bytearray(size)))
    with pytest.raises(ValueError, match=f"at least {size} bytes"):
        call(bytearray(size - 1))
    with pytest.raises(ValueError, match="writable"):
        call(bytes(size))


@pytest.mark.parametrize("name", ["read_async", "write_async"])
def test_a_queued_transfer_must_fit_a_host_buffer(name):
    cells = [np.array([value], np.int64) for value in (48, 0, 16, 0)]
    with fake.load("cufile").answering() as calls:
        getattr(cufile, name)(1, bytearray(64), *cells, 0)
        with pytest.raises(ValueError, match="at least 64 bytes, got one of 63"):
            getattr(cufile, name)(1, bytearray(63), *cells, 0)
    assert len(calls) == 1


def beside_a_gil_probe(folder, code):
    """In the place of a fake's hook, the probe leaves 1 as a call's first output if the caller holds the GIL."""
    source = """int PyGILState_Check(void);
        void hook(int f, void ***arguments, int *status) { *(int *)*arguments[0] = PyGILState_Check(); }"""
    start = f"""
        import ctypes, fake
        from cuda.bindings import driver, runtime
        def probe(name):
            hook = ctypes.cast(ctypes.CDLL({shared_library(folder / "hook.so", source)!r}).hook, ctypes.c_void_p)
            ctypes.c_void_p.in_dll(fake.load(name).library, "fake_hook").value = hook.value
    """
    return python(start + code)


def test_no_call_keeps_the_gil_once_a_process_has_been_locked(tmp_path):
    code = """
        fake.load("driver")
        driver.cuCheckpointProcessLock(1, None)
        probe("driver")
        print(driver.cuDeviceGetCount()[1])
    """
    assert beside_a_gil_probe(tmp_path, code).stdout == "0\n"


def test_only_attributes_that_ask_the_device_release_the_gil(tmp_path):
    code = """
        for name, get in ("driver", driver.cuDeviceGetAttribute), ("runtime", runtime.cudaDeviceGetAttribute):
            probe(name)
            get(1, 0)
            print([attribute for attribute in range(1, 100) if not get(attribute, 0)[1]])
    """
    done = beside_a_gil_probe(tmp_path, code)
    assert done.stdout == "[13, 17, 20, 36]\n" * 2


@pytest.mark.parametrize(
    ("function", "make", "member"),
    [
        (nvml.device_get_accounting_stats_v2, nvml.AccountingStats_v2, "pid"),
        (nvml.device_get_cooler_info, nvml.CoolerInfo_v1, "index"),
        (nvml.device_set_nvlink_bw_mode_async_v1, nvml.NvlinkSetBwModeAsync_v1, "bw_mode"),
        (nvml.device_get_vgpu_scheduler_state_v2, nvml.VgpuSchedulerStateInfo_v2, "engine_id"),
        (nvml.gpu_instance_get_vgpu_scheduler_log_v2, nvml.VgpuSchedulerLogInfo_v2, "engine_id"),
    ],
)
def test_nvml_gets_the_members_of_a_result_that_go_in(function, make, member):
    given, seen = make(**{member: 3}), []
    with fake.load("nvml").answering(lambda call: seen.append(call.read(1))):
        assert function(1, given) is given
        assert type(plain := function(1)) is make
    assert seen == [bytes(given), bytes(plain)]
    assert (getattr(given, member), getattr(plain, member)) == (3, 0)
    # A version holds the struct's size.
    assert {getattr(each, "version", len(seen[0])) & 0xFFFFFF for each in (given, plain)} == {len(seen[0])}


def test_nvml_fills_a_record_buffer_only_if_it_is_large_enough():
    def answer(call):
        request = nvml.GetCPER_v1.from_ptr(call["cper"], owner=call)
        ctypes.memmove(request.buffer, b"abc", 3)
        request.buffer_size = 3

    buffer = bytearray(8)
    with fake.load("nvml").answering(answer):
        assert nvml.system_get_cper_v1(nvml.GetCPER_v1(buffer=buffer, buffer_size=8)).buffer_size == 3
        with pytest.raises(ValueError, match="at least 9 bytes"):
            nvml.system_get_cper_v1(nvml.GetCPER_v1(buffer=buffer, buffer_size=9))
    assert buffer[:3] == b"abc"


def test_nvml_tells_the_size_that_a_record_needs_though_the_call_fails():
    def answer(call):
        if "CPER" in call.name:
            nvml.GetCPER_v1.from_ptr(call["cper"], owner=call).buffer_size = 40
            return int(nvml.Return.ERROR_INSUFFICIENT_SIZE)
        return None

    query = nvml.GetCPER_v1()
    with fake.load("nvml").answering(answer), pytest.raises(nvml.InsufficientSizeError):
        nvml.system_get_cper_v1(query)
    assert query.buffer_size == 40


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        (nvml.system_get_hic_version, [], "hwbcEntries"),
        (nvml.unit_get_devices, [1], "devices"),
        (nvml.device_get_retired_pages, [1, 0], "addresses"),
    ],
)
def test_nvml_gets_a_list_even_where_only_its_count_is_wanted(function, arguments, name):
    with fake.load("nvml").answering() as calls:
        function(*arguments)
    assert calls[0][name] != 0


def test_nvml_gets_no_more_telemetry_samples_than_fit():
    request = nvml.NvlinkTelemetrySamples_v1()
    with fake.load("nvml").answering():
        request.telemetry_samples = nvml.NvlinkTelemetrySample_v1(sample_count=2, samples=bytearray(16))
        nvml.device_get_nv_link_telemetry_samples_v1(1, request)
        request.telemetry_samples = nvml.NvlinkTelemetrySample_v1(sample_count=3, samples=bytearray(16))
        with pytest.raises(ValueError, match="at least 24 bytes"):
            nvml.device_get_nv_link_telemetry_samples_v1(1, request)


# The format of each attribute's value: the header's type, in the width that driver 580 writes.
POINTER_FORMATS = dict(enumerate("Q I Q Q - ? Q ? i ? Q Q ? I ? I Q Q Q Q ? i".split(), 1))
POOL_FORMATS = dict(enumerate("iiiQQQQQiiiiQii", 1))
ATTRIBUTE_READERS = [
    (driver, lambda item: driver.cuPointerGetAttribute(item, 0), "data", POINTER_FORMATS),
    (driver, lambda item: driver.cuMemPoolGetAttribute(1, item), "value", POOL_FORMATS),
    (runtime, lambda item: runtime.cudaMemPoolGetAttribute(1, item), "value", POOL_FORMATS),
    (driver, lambda item: driver.cuDeviceGetGraphMemAttribute(0, item), "value", dict(enumerate("QQQQ"))),
    (runtime, lambda item: runtime.cudaDeviceGetGraphMemAttribute(0, item), "value", dict(enumerate("QQQQ"))),
    (driver, lambda item: driver.cuMemRangeGetAttribute(4, item, 0, 0), "data", dict(enumerate("ii-iiiii", 1))),
    (runtime, lambda item: runtime.cudaMemRangeGetAttribute(4, item, 0, 0), "data", dict(enumerate("ii-iiiii", 1))),
]


@pytest.mark.parametrize(("module", "read", "output", "formats"), ATTRIBUTE_READERS, ids=range(len(ATTRIBUTE_READERS)))
def test_each_attribute_has_its_width_and_sign(module, read, output, formats):
    values = {"?": True, "i": -2, "I": 2**32 - 2, "Q": 2**64 - 2}
    expected = {item: values[code] for item, code in formats.items() if code in values}

    def answer(call):
        data = struct.pack(formats[item].replace("?", "I"), expected[item])
        ctypes.memmove(call[output], data, len(data))

    found = {}
    with library_of(module).answering(answer):
        for item in expected:
            found[item] = int(ok(read(item)))
    assert found == expected


def test_a_table_of_file_operations_must_be_whole():
    size = fake.load("cufile").numbers["sizeof(struct CUfileFSOps)"]
    cufile.handle_register(cufile.Descr(fs_ops=bytes(size)))
    with pytest.raises(ValueError, match=f"at least {size} bytes"):
        cufile.handle_register(cufile.Descr(fs_ops=bytes(size - 1)))
