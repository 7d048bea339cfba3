"""_v2.driver and _v2.nvrtc on a GPU, with checked results."""

import contextlib
import ctypes
import threading

import numpy
import pytest
from cuda.bindings import driver as legacy
from cuda.bindings._v2 import driver, nvrtc

COUNT = 1024
BYTES = 4 * COUNT
SOURCE = r"""
extern "C" __global__ void add(int *x, int amount) { x[blockIdx.x * blockDim.x + threadIdx.x] += amount; }

extern "C" __global__ void note_sm(int *x) {
    asm volatile("mov.u32 %0, %%smid;" : "=r"(x[blockIdx.x]));
    __nanosleep(20000);
}

extern "C" __global__ void wait_for(volatile int *flag) {
    for (int i = 0; i < 5000 && !*flag; i++)
        __nanosleep(1000000);
}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void note_rank(int *x) { asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(x[blockIdx.x])); }

struct __align__(64) Map { char bytes[128]; };

extern "C" __global__ void load_tile(const __grid_constant__ Map map, int column, int row, int *out) {
    __shared__ __align__(128) int tile[64];
    __shared__ __align__(8) unsigned long long barrier;
    unsigned at = __cvta_generic_to_shared(&barrier), to = __cvta_generic_to_shared(tile), done = 0;
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" ::"r"(at) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 256;" ::"r"(at) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];" ::"r"(to), "l"(&map), "r"(column), "r"(row), "r"(at) : "memory");
    for (int i = 0; i < 100000 && !done; i++)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(at) : "memory");
    for (int i = 0; i < 64; i++)
        out[i] = tile[i];
}
#endif
"""
ON_DEVICE = driver.MemLocation_v1(type=driver.MemLocationType.DEVICE, id=0)


def compiled(architecture):
    program = nvrtc.create_program(SOURCE, "kernels.cu")
    nvrtc.compile_program(program, [f"-arch={architecture}"])
    cubin = nvrtc.get_cubin(program)
    nvrtc.destroy_program(program)
    return cubin


@pytest.fixture(scope="module")
def cubin(architecture):
    return compiled(architecture)


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack.callback


@pytest.fixture
def library(cubin, cleanup):
    loaded = driver.library_load_data(cubin, 0, 0, 0, 0, 0, 0)
    cleanup(driver.library_unload, loaded)
    return loaded


@pytest.fixture
def kernel(library):
    return lambda name: driver.library_get_kernel(library, name)


@pytest.fixture
def stream(cleanup):
    created = driver.stream_create(driver.StreamFlags.NON_BLOCKING)
    cleanup(driver.stream_destroy_v2, created)
    return created


@pytest.fixture
def numbers(cleanup):
    """Device memory that holds 0, 1, 2 and so on."""
    pointer = driver.mem_alloc_v2(BYTES)
    cleanup(driver.mem_free_v2, pointer)
    driver.memcpy_htod_v2(pointer, numpy.arange(COUNT, dtype="i4"), BYTES)
    driver.ctx_synchronize()
    return pointer


@pytest.fixture
def hopper(architecture):
    if int(architecture.removeprefix("sm_")) < 90:
        pytest.skip("needs compute capability 9.0")


def needs_driver(version):
    if driver.driver_get_version() < version:
        pytest.skip(f"needs driver version {version}")


def read(pointer, stream, count=COUNT):
    driver.stream_synchronize(stream)
    host = numpy.empty(count, "i4")
    driver.memcpy_dtoh_v2(host, pointer, host.nbytes)
    return host.tolist()


def add(kernel, stream, pointer, amount):
    arguments = (pointer, amount), (ctypes.c_void_p, ctypes.c_int)
    driver.launch_kernel(kernel("add"), COUNT // 128, 1, 1, 128, 1, 1, 0, stream, arguments, 0)


def run_graph(graph, stream, times):
    executable = driver.graph_instantiate(graph, 0)
    for _ in range(times):
        driver.graph_launch(executable, stream)
    driver.stream_synchronize(stream)
    driver.graph_exec_destroy(executable)


def test_a_compiled_kernel_runs(kernel, stream, numbers):
    add(kernel, stream, numbers, 5)
    assert read(numbers, stream) == list(range(5, COUNT + 5))


def test_a_library_lists_its_kernels(library):
    names = {driver.kernel_get_name(item) for item in driver.library_enumerate_kernels(library)}
    assert names - {b"note_rank", b"load_tile"} == {b"add", b"note_sm", b"wait_for"}


def test_the_linker_returns_an_image_that_loads(architecture, cleanup):
    if nvrtc.version() > divmod(driver.driver_get_version() // 10, 100):
        pytest.skip("the driver's linker refuses objects from a newer NVRTC")
    program = nvrtc.create_program('extern "C" __global__ void linked() {}', "linked.cu")
    cleanup(nvrtc.destroy_program, program)
    nvrtc.compile_program(program, [f"-arch={architecture}", "-rdc=true"])
    state, code = driver.link_create_v2(0, 0, 0), nvrtc.get_cubin(program)
    driver.link_add_data_v2(state, driver.JitInputType.INPUT_CUBIN, code, len(code), "linked", 0, 0, 0)
    image = driver.link_complete(state)
    driver.link_destroy(state)
    module = driver.module_load_data(image)
    cleanup(driver.module_unload, module)
    assert [driver.func_get_name(item) for item in driver.module_enumerate_functions(module)] == [b"linked"]


def test_launch_attributes_make_clusters(hopper, kernel, stream, numbers):
    attribute = driver.LaunchAttribute(id=driver.LaunchAttributeID.CLUSTER_DIMENSION)
    shape = attribute.value.cluster_dim
    shape.x, shape.y, shape.z = 4, 1, 1
    config = driver.LaunchConfig(grid_dim_x=8, grid_dim_y=1, grid_dim_z=1, block_dim_x=1, block_dim_y=1, block_dim_z=1)
    config.h_stream, config.attrs, config.num_attrs = stream, [attribute], 1
    driver.launch_kernel_ex(config, kernel("note_rank"), ((numbers,), (ctypes.c_void_p,)), 0)
    assert read(numbers, stream, 9) == [0, 1, 2, 3, 0, 1, 2, 3, 8]


def test_a_built_graph_runs_and_lists_its_edges(kernel, stream, numbers, cleanup):
    graph, seen = driver.graph_create(0), []
    cleanup(driver.graph_destroy, graph)
    assert (len(driver.graph_get_nodes(graph)), [len(part) for part in driver.graph_get_edges(graph)]) == (0, [0] * 3)
    fill = driver.MemSetNodeParams_v1(dst=numbers, value=7, element_size=4, width=COUNT, height=1)
    first = driver.graph_add_memset_node(graph, [], 0, fill, driver.ctx_get_current())
    launch = driver.KernelNodeParams_v2(kern=kernel("add"), grid_dim_x=COUNT // 128, grid_dim_y=1, grid_dim_z=1)
    launch.block_dim_x, launch.block_dim_y, launch.block_dim_z = 128, 1, 1
    launch.kernel_params = (numbers, 3), (ctypes.c_void_p, ctypes.c_int)
    second = driver.graph_add_kernel_node_v2(graph, [first], 1, launch)
    third = driver.graph_add_host_node(graph, [second], 1, driver.HostNodeParams_v1(fn=seen.append, user_data=9))
    run_graph(graph, stream, 2)
    assert (read(numbers, stream), seen) == ([10] * COUNT, [9, 9])
    assert sorted(driver.graph_get_nodes(graph)) == sorted([first, second, third])
    assert list(driver.graph_get_root_nodes(graph)) == [first]
    sources, targets, data = driver.graph_get_edges(graph)
    assert set(zip(sources, targets, strict=True)) == {(first, second), (second, third)}
    assert data.type.tolist() == [0, 0]
    assert list(driver.graph_node_get_dependencies(second)[0]) == [first]
    assert list(driver.graph_node_get_dependent_nodes_v2(second)[0]) == [third]
    assert driver.graph_kernel_node_get_params_v2(second).block_dim_x == 128


def test_a_captured_graph_replays(kernel, stream, numbers, cleanup):
    driver.stream_begin_capture_v2(stream, driver.StreamCaptureMode.GLOBAL)
    add(kernel, stream, numbers, 1)
    add(kernel, stream, numbers, 10)
    older, newer = driver.stream_get_capture_info_v2(stream), driver.stream_get_capture_info_v3(stream)
    graph = driver.stream_end_capture(stream)
    cleanup(driver.graph_destroy, graph)
    assert older[:3] == newer[:3] == (driver.StreamCaptureStatus.ACTIVE, older[1], graph)
    assert older[3].tolist() == newer[3].tolist() == list(driver.graph_get_edges(graph)[1])
    assert newer[4]["type"].tolist() == [0]
    run_graph(graph, stream, 3)
    assert read(numbers, stream) == list(range(33, COUNT + 33))


def test_edge_data_comes_back(hopper, kernel, stream, numbers, cleanup):
    driver.stream_begin_capture_v2(stream, driver.StreamCaptureMode.GLOBAL)
    add(kernel, stream, numbers, 1)
    add(kernel, stream, numbers, 1)
    graph = driver.stream_end_capture(stream)
    cleanup(driver.graph_destroy, graph)
    sources, targets, data = driver.graph_get_edges(graph)
    driver.graph_remove_dependencies_v2(graph, sources, targets, data, 1)
    data.type, data.from_port = driver.GraphDependencyType.PROGRAMMATIC, driver.GraphKernelNodePort.PROGRAMMATIC
    driver.graph_add_dependencies_v2(graph, sources, targets, data, 1)
    _, found = driver.graph_node_get_dependencies(targets[0])
    assert (found.type, found.from_port, found.to_port) == (1, 1, 0)


def test_a_pool_serves_memory_and_counts_it(kernel, stream, cleanup):
    pool = driver.mem_pool_create(
        driver.MemPoolProps_v1(alloc_type=driver.MemAllocationType.PINNED, location=ON_DEVICE)
    )
    cleanup(driver.mem_pool_destroy, pool)
    threshold = ctypes.c_uint64(1 << 33)
    driver.mem_pool_set_attribute(pool, driver.MemPoolAttribute.RELEASE_THRESHOLD, ctypes.addressof(threshold))
    assert driver.mem_pool_get_attribute(pool, driver.MemPoolAttribute.RELEASE_THRESHOLD) == 1 << 33
    pointer = driver.mem_alloc_from_pool_async(BYTES, pool, stream)
    driver.memset_d32_async(pointer, 4, COUNT, stream)
    add(kernel, stream, pointer, 2)
    assert read(pointer, stream) == [6] * COUNT
    assert driver.pointer_get_attribute(driver.PointerAttribute.MEMPOOL_HANDLE, pointer) == pool
    assert driver.mem_pool_get_attribute(pool, driver.MemPoolAttribute.USED_MEM_CURRENT) == BYTES
    driver.mem_free_async(pointer, stream)
    driver.stream_synchronize(stream)


def test_two_mappings_share_one_allocation(kernel, stream, cleanup):
    properties = driver.MemAllocationProp_v1(type=driver.MemAllocationType.PINNED, location=ON_DEVICE)
    size = driver.mem_get_allocation_granularity(properties, driver.MemAllocationGranularityFlags.MINIMUM)
    handle, start = driver.mem_create(size, properties, 0), driver.mem_address_reserve(2 * size, 0, 0, 0)
    cleanup(driver.mem_release, handle)
    cleanup(driver.mem_address_free, start, 2 * size)
    access = driver.MemAccessDesc_v1(location=ON_DEVICE, flags_=driver.MemAccessFlags.READWRITE)
    for address in (start, start + size):
        driver.mem_map(address, size, 0, handle, 0)
        cleanup(driver.mem_unmap, address, size)
        driver.mem_set_access(address, size, access, 1)
    driver.memset_d32_async(start, 40, COUNT, stream)
    add(kernel, stream, start, 2)
    assert read(start + size, stream) == [42] * COUNT
    assert driver.mem_get_allocation_properties_from_handle(handle).location == ON_DEVICE


def test_a_green_context_runs_on_its_own_multiprocessors(kernel, numbers, cleanup):
    needs_driver(12050)
    whole = driver.device_get_dev_resource(0, driver.DevResourceType.SM)
    groups, remainder = driver.dev_sm_resource_split_by_count(whole, 0, 16)
    assert sum(group.sm.sm_count for group in groups) + remainder.sm.sm_count == whole.sm.sm_count
    description = driver.dev_resource_generate_desc(groups[0], 1)
    green = driver.green_ctx_create(description, 0, driver.GreenCtxCreateFlags.DEFAULT_STREAM)
    cleanup(driver.green_ctx_destroy, green)
    stream = driver.green_ctx_stream_create(green, driver.StreamFlags.NON_BLOCKING, 0)
    cleanup(driver.stream_destroy_v2, stream)
    assert driver.stream_get_ctx_v2(stream)[1] == green
    driver.launch_kernel(kernel("note_sm"), COUNT, 1, 1, 1, 1, 1, 0, stream, ((numbers,), (ctypes.c_void_p,)), 0)
    assert len(set(read(numbers, stream))) == groups[0].sm.sm_count < whole.sm.sm_count


def test_a_tensor_map_loads_a_tile(hopper, kernel, stream, numbers, cleanup):
    integers = driver.TensorMapDataType.TENSOR_MAP_DATA_TYPE_INT32
    tensor = driver.tensor_map_encode_tiled(integers, 2, numbers, [32, 32], [128], [16, 4], [1, 1], 0, 0, 0, 0)
    out = driver.mem_alloc_v2(256)
    cleanup(driver.mem_free_v2, out)
    arguments = (tensor, 8, 3, out), (None, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
    driver.launch_kernel(kernel("load_tile"), 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0)
    assert read(out, stream, 64) == [32 * row + column for row in range(3, 7) for column in range(8, 24)]


def test_a_batch_of_copies_runs(stream, numbers):
    needs_driver(13000)
    attributes = driver.MemCpyAttributes_v1(src_access_order=driver.MemCpySrcAccessOrder.STREAM)
    driver.memcpy_batch_async([numbers, numbers + 8], [numbers + 400, numbers + 800], [8, 4], attributes, [0], stream)
    assert read(numbers, stream, 4) == [100, 101, 200, 3]


def test_queries_tell_of_unfinished_work(kernel, stream, cleanup):
    flag, event = driver.mem_alloc_host_v2(4), driver.event_create(0)
    cleanup(driver.mem_free_host, flag)
    cleanup(driver.event_destroy_v2, event)
    ctypes.c_int.from_address(flag).value = 0
    driver.launch_kernel(kernel("wait_for"), 1, 1, 1, 1, 1, 1, 0, stream, ((flag,), (ctypes.c_void_p,)), 0)
    driver.event_record(event, stream)
    before = driver.stream_query_no_raise(stream), driver.event_query_no_raise(event)
    with pytest.raises(driver.NotReadyError) as caught:
        driver.stream_query(stream)
    ctypes.c_int.from_address(flag).value = 1
    driver.stream_synchronize(stream)
    assert (before, driver.stream_query_no_raise(stream), driver.event_query_no_raise(event)) == ((600, 600), 0, 0)
    assert not hasattr(caught.value, "__notes__")


def test_an_explanation_survives_a_log_that_has_overflowed():
    needs_driver(12090)
    for unexplained in (0, 1, 500):
        for _ in range(unexplained):
            assert legacy.cuDeviceGet(-1)[0] == driver.Result.ERROR_INVALID_DEVICE
        with pytest.raises(driver.InvalidValueError) as caught:
            driver.mem_alloc_v2(0)
        (note,) = caught.value.__notes__
        assert "0 byte" in note
        assert "ordinal" not in note


def test_each_threads_error_has_the_drivers_explanation(kernel, numbers):
    needs_driver(12090)
    context, function, errors = driver.ctx_get_current(), kernel("add"), {}

    def fail(threads):
        driver.ctx_set_current(context)
        arguments = (numbers, 1), (ctypes.c_void_p, ctypes.c_int)
        with pytest.raises(driver.InvalidValueError) as caught:
            driver.launch_kernel(function, 1, 1, 1, threads, 1, 1, 0, 0, arguments, 0)
        errors[threads] = caught.value

    workers = [threading.Thread(target=fail, args=(4096 + number,)) for number in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for worker in workers:
            step(worker)
    for threads in range(4096, 4100):
        assert str(errors[threads]) == "launch_kernel(): CUDA_ERROR_INVALID_VALUE (1): invalid argument"
        assert [other for other in errors if f"({other},1,1)" in errors[threads].__notes__[0]] == [threads]
