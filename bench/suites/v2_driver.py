"""Calls and struct operations of `_v2.driver` and `_v2.nvrtc`, on the fake libraries."""

from bench import Operation, Suite

NONE = "Py_NewRef(Py_None)"
STREAM, EVENT = "(CUstream)$stream", "(CUevent)$event"


def call(statement: str, c: str, result: str = NONE, name: str = "") -> Operation:
    return Operation(statement, name, c=c, floor=result)


def launch(arguments: str, count: int) -> Operation:
    return call(
        f"driver.launch_kernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, {arguments}, 0)",
        f"uintptr_t p = $pointer; void *a[] = {{{'&p, ' * count}}};"
        f"cuLaunchKernel((CUfunction)$kernel, 1, 1, 1, 1, 1, 1, 0, {STREAM}, a, NULL)",
        name=f"launch_kernel, {count} pointers",
    )


SUITE = Suite(
    fakes=["driver", "nvrtc"],
    c_prelude="#include <cuda.h>\n#include <nvrtc.h>",
    setup="""
import ctypes, numpy
from cuda.bindings._v2 import driver, nvrtc
stream, event, kernel, graph, program = (0x55AA00001000 + 0x1000 * index for index in range(5))
pointer, host = 0x7F0000000000, numpy.zeros(1024, numpy.uint8)
four, sixteen = (((pointer,) * count, (ctypes.c_void_p,) * count) for count in (4, 16))
nodes = [0x55AA00009000 + index for index in range(8)]
sm_count, memory_type = driver.DeviceAttribute.MULTIPROCESSOR_COUNT, driver.PointerAttribute.MEMORY_TYPE
config, prop, copy = driver.LaunchConfig(), driver.MemAllocationProp_v1(), driver.MemCpy2d_v2()
edges, row = driver.GraphEdgeData(8), numpy.arange(8, dtype=numpy.uint64)
shape = numpy.array([64, 64], numpy.uint64)
dims, options = shape.ctypes.data, [b"-arch=sm_90", b"-std=c++17", b"-lineinfo"]
""",
    operations=[
        call("driver.ctx_get_current()", "CUcontext c; cuCtxGetCurrent(&c)", "PyLong_FromVoidPtr(c)"),
        call("driver.ctx_set_current(graph)", "cuCtxSetCurrent((CUcontext)$graph)"),
        call(
            "driver.device_get_attribute(sm_count, 0)",
            "int n; cuDeviceGetAttribute(&n, $sm_count, 0)",
            "PyLong_FromLong(n)",
        ),
        call(
            "driver.pointer_get_attribute(memory_type, pointer)",
            "int n = 0; cuPointerGetAttribute(&n, $memory_type, $pointer)",
            "PyLong_FromLong(n)",
        ),
        call("driver.stream_query(stream)", f"cuStreamQuery({STREAM})"),
        call("driver.stream_synchronize(stream)", f"cuStreamSynchronize({STREAM})"),
        call("driver.stream_create(0)", "CUstream s; cuStreamCreate(&s, 0)", "PyLong_FromVoidPtr(s)"),
        call(
            "driver.stream_wait_event(h_stream=stream, h_event=event, flags=0)",
            f"cuStreamWaitEvent({STREAM}, {EVENT}, 0)",
        ),
        call("driver.event_record(event, stream)", f"cuEventRecord({EVENT}, {STREAM})"),
        call(
            "driver.event_elapsed_time_v2(event, event)",
            f"float t; cuEventElapsedTime(&t, {EVENT}, {EVENT})",
            "PyFloat_FromDouble(t)",
        ),
        call("driver.mem_alloc_v2(1024)", "CUdeviceptr p; cuMemAlloc(&p, 1024)", "PyLong_FromUnsignedLong(p)"),
        call("driver.mem_free_async(pointer, stream)", f"cuMemFreeAsync($pointer, {STREAM})"),
        call(
            "driver.mem_get_info_v2()",
            "size_t a, b; cuMemGetInfo(&a, &b)",
            "({ PyObject *t = PyTuple_New(2); PyTuple_SET_ITEM(t, 0, PyLong_FromSize_t(a));"
            "PyTuple_SET_ITEM(t, 1, PyLong_FromSize_t(b)); t; })",
        ),
        call(
            "driver.memcpy_htod_async_v2(pointer, host, 1024, stream)",
            f"cuMemcpyHtoDAsync($pointer, (void *)$dims, 1024, {STREAM})",
        ),
        call(
            "driver.memcpy_dtoh_async_v2(dims, pointer, 16, stream)",
            f"cuMemcpyDtoHAsync((void *)$dims, $pointer, 16, {STREAM})",
        ),
        call(
            "driver.memcpy_dtod_async_v2(pointer, pointer, 1024, stream)",
            f"cuMemcpyDtoDAsync($pointer, $pointer, 1024, {STREAM})",
        ),
        call("driver.memset_d32_async(pointer, 0, 256, stream)", f"cuMemsetD32Async($pointer, 0, 256, {STREAM})"),
        call("driver.memcpy_2d_async_v2(copy, stream)", f"cuMemcpy2DAsync((void *)$copy, {STREAM})"),
        call(
            "driver.mem_create(1 << 21, prop, 0)",
            "unsigned long long h; cuMemCreate(&h, 1 << 21, (void *)$prop, 0)",
            "PyLong_FromUnsignedLong(h)",
        ),
        call(
            "driver.module_get_function(graph, b'saxpy')",
            'CUfunction f; cuModuleGetFunction(&f, (CUmodule)$graph, "saxpy")',
            "PyLong_FromVoidPtr(f)",
        ),
        call("driver.graph_launch(graph, stream)", f"cuGraphLaunch((CUgraphExec)$graph, {STREAM})"),
        launch("four", 4),
        launch("sixteen", 16),
        Operation("driver.launch_kernel_ex(config, kernel, four, 0)"),
        call(
            "driver.tensor_map_encode_tiled(7, 2, pointer, dims, dims, dims, dims, 0, 0, 0, 0)",
            "CUtensorMap m; void *d = (void *)$dims; cuTensorMapEncodeTiled(&m, 7, 2, d, d, d, d, d, 0, 0, 0, 0)",
            "PyBytes_FromStringAndSize((char *)&m, sizeof m)",
            "tensor_map_encode_tiled, addresses",
        ),
        call(
            "driver.memcpy_batch_async(row, row, row, None, None, stream)",
            f"void *d = (void *)$dims; cuMemcpyBatchAsync(d, d, d, 2, NULL, NULL, 0, {STREAM})",
        ),
        call(
            "driver.graph_add_empty_node(graph, nodes, 8)",
            "CUgraphNode n; cuGraphAddEmptyNode(&n, (CUgraph)$graph, (void *)$dims, 2)",
            "PyLong_FromVoidPtr(n)",
        ),
        Operation("driver.graph_get_nodes(graph)"),
        Operation("driver.graph_get_edges(graph)"),
        Operation("driver.stream_get_capture_info_v3(stream)"),
        Operation("driver.device_get_uuid_v2(0)"),
        call("nvrtc.compile_program(program, options)", "nvrtcCompileProgram((void *)$program, 0, NULL)"),
        call("nvrtc.get_ptx_size(program)", "size_t n; nvrtcGetPTXSize((void *)$program, &n)", "PyLong_FromSize_t(n)"),
        Operation("driver.LaunchConfig()"),
        Operation("driver.GraphEdgeData(8)"),
        Operation("driver.LaunchConfig.from_ptr(config.ptr)"),
        Operation("config.grid_dim_x = 128"),
        Operation("config.grid_dim_x"),
        Operation("prop.location.id = 1"),
        Operation("edges[3].type"),
        Operation("driver.Result(600)"),
    ],
)
