"""Calls and struct, handle and enum operations of `driver`, on the fake driver."""

from bench import Operation, Suite

# What the GPU suite shares: the arguments of launches and of a tensor map.
ARGUMENTS = """
def arguments(count):
    return (int(pointer),) * count, (ctypes.c_void_p,) * count
four, sixteen = arguments(4), arguments(16)
mixed = (pointer, pointer, 2.0, 1 << 20), (None, None, ctypes.c_float, ctypes.c_size_t)
sm_count = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
memory_type = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE
u32, u64 = driver.cuuint32_t, driver.cuuint64_t
tiled = (
    driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, int(pointer),
    [u64(64), u64(64)], [u64(256)], [u32(16), u32(16)], [u32(1), u32(1)],
    driver.CUtensorMapInterleave(0), driver.CUtensorMapSwizzle(0), driver.CUtensorMapL2promotion(0),
    driver.CUtensorMapFloatOOBfill(0),
)
dtype, rank, address, dims, strides, box, steps, interleave, swizzle, l2, fill = tiled
"""
ENCODE = Operation(
    "driver.cuTensorMapEncodeTiled(dtype, rank, address, dims, strides, box, steps, interleave, swizzle, l2, fill)",
    "cuTensorMapEncodeTiled",
    "CUtensorMap map; cuTensorMapEncodeTiled(&map, 7, 2, (void *)$pointer, (cuuint64_t[]){64, 64}, (cuuint64_t[]){256},"
    "(cuuint32_t[]){16, 16}, (cuuint32_t[]){1, 1}, 0, 0, 0, 0)",
)
QUERIES = [
    Operation("driver.cuCtxGetCurrent()", c="CUcontext context; cuCtxGetCurrent(&context)"),
    Operation("driver.cuDeviceGetAttribute(sm_count, device)", c="int n; cuDeviceGetAttribute(&n, $sm_count, $device)"),
    Operation(
        "driver.cuPointerGetAttribute(memory_type, pointer)",
        c="int n; cuPointerGetAttribute(&n, $memory_type, $pointer)",
    ),
    Operation("driver.cuStreamQuery(stream)", c="cuStreamQuery((CUstream)$stream)"),
    Operation("driver.cuEventRecord(event, stream)", c="cuEventRecord((CUevent)$event, (CUstream)$stream)"),
    ENCODE,
]


def launch(kernel: str, arguments: str, count: int, after: str = "", most_loops: int = 1 << 30) -> Operation:
    return Operation(
        f"driver.cuLaunchKernel({kernel}, 1, 1, 1, 1, 1, 1, 0, stream, {arguments}, 0)",
        f"cuLaunchKernel, {count} pointers",
        f"uintptr_t p = $pointer; void *a[] = {{{'&p, ' * count}}};"
        f"cuLaunchKernel((CUfunction)${kernel}, 1, 1, 1, 1, 1, 1, 0, (CUstream)$stream, a, NULL)",
        after=after,
        most_loops=most_loops,
    )


SUITE = Suite(
    fakes=["driver"],
    c_prelude="#include <cuda.h>",
    setup="""
import ctypes, numpy
from cuda.bindings import driver
device, stream, event = driver.CUdevice(0), driver.CUstream(0x55AA00001000), driver.CUevent(0x55AA00002000)
kernel, graph = driver.CUfunction(0x55AA00003000), driver.CUgraph(0x55AA00004000)
pointer = driver.CUdeviceptr(0x7F0000000000)
raw_stream, host = int(stream), numpy.zeros(1024, numpy.uint8)
nodes = [driver.CUgraphNode(0x55AA00005000 + i) for i in range(8)]
config, attribute, prop = driver.CUlaunchConfig(), driver.CUlaunchAttribute(), driver.CUmemAllocationProp()
plain_config, copy = driver.CUlaunchConfig(), driver.CUDA_MEMCPY2D()
success = driver.CUresult.CUDA_SUCCESS
"""
    + ARGUMENTS,
    operations=[
        *QUERIES,
        launch("kernel", "four", 4),
        launch("kernel", "sixteen", 16),
        Operation("driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, mixed, 0)", "cuLaunchKernel, 4 mixed"),
        Operation("driver.cuLaunchKernelEx(plain_config, kernel, four, 0)"),
        Operation("driver.cuStreamSynchronize(raw_stream)", c="cuStreamSynchronize((CUstream)$stream)"),
        Operation("driver.cuStreamWaitEvent(hStream=stream, hEvent=event, Flags=0)"),
        Operation("driver.cuStreamCreate(0)", c="CUstream s; cuStreamCreate(&s, 0)"),
        Operation("driver.cuMemAlloc(1024)", c="CUdeviceptr p; cuMemAlloc(&p, 1024)"),
        Operation("driver.cuMemFreeAsync(pointer, stream)", c="cuMemFreeAsync($pointer, (CUstream)$stream)"),
        Operation("driver.cuMemGetInfo()", c="size_t a, b; cuMemGetInfo(&a, &b)"),
        Operation("driver.cuMemcpyHtoDAsync(pointer, host, 1024, stream)"),
        Operation("driver.cuMemcpyDtoDAsync(pointer, pointer, 1024, stream)"),
        Operation("driver.cuMemcpy2DAsync(copy, stream)"),
        Operation("driver.cuMemCreate(1 << 21, prop, 0)"),
        Operation("driver.cuModuleGetFunction(0, b'saxpy')"),
        Operation("driver.cuDeviceGetName(64, device)"),
        Operation("driver.cuGraphAddEmptyNode(graph, nodes, 8)"),
        Operation("driver.cuGraphGetNodes(graph, 8)"),
        Operation("driver.CUlaunchConfig()"),
        Operation("driver.CUDA_MEMCPY3D()"),
        Operation("driver.CUextent3D()"),
        Operation("config.gridDimX = 128"),
        Operation("config.gridDimX"),
        Operation("config.hStream = stream"),
        Operation("config.hStream"),
        Operation("config.attrs = [attribute]"),
        Operation("prop.location.id = 1"),
        Operation("prop.type"),
        Operation("driver.CUstream(raw_stream)"),
        Operation("int(stream)"),
        Operation("stream.getPtr()"),
        Operation("stream == stream"),
        Operation("driver.CUresult.CUDA_SUCCESS"),
        Operation("driver.CUresult(0)"),
        Operation("success.name"),
    ],
)
