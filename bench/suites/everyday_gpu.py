"""The calls of `driver` that libraries make all day, on a GPU. The C loop shows how much of each is CUDA's own time."""

import argparse
import statistics

from bench import Operation, Suite, turns

from . import driver_gpu
from .driver_gpu import DRAIN, operation

# Where CUDA itself takes longer than this, no bindings can matter.
SLOW_NS = 10_000

SETUP = """
import numpy
context, idle = ok(driver.cuCtxGetCurrent()), ok(driver.cuStreamCreate(1))
start, end = ok(driver.cuEventCreate(0)), ok(driver.cuEventCreate(0))
for marker in start, end:
    ok(driver.cuEventRecord(marker, idle))
pool, host = ok(driver.cuDeviceGetDefaultMemPool(device)), numpy.zeros(64, numpy.uint8)
address, raw_stream, second, array = int(pointer), int(stream), int(pointer) + 4096, host.ctypes.data
library = ok(driver.cuLibraryLoadData(cubin, [], [], 0, [], [], 0))
kernel = ok(driver.cuLibraryGetKernel(library, b"take4"))
warp = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE
registers = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NUM_REGS
shared = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
threshold = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
ordinal = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
facts = [driver.CUpointer_attribute(number) for number in (2, 8, 9)]
stack, invalid = driver.CUlimit.CU_LIMIT_STACK_SIZE, driver.CUresult.CUDA_ERROR_INVALID_VALUE
four = (address,) * 4, (ctypes.c_void_p,) * 4
config = driver.CUlaunchConfig()
config.gridDimX = config.gridDimY = config.gridDimZ = config.blockDimX = config.blockDimY = config.blockDimZ = 1
config.hStream = stream
ok(driver.cuStreamBeginCapture(stream, driver.CUstreamCaptureMode(0)))
ok(driver.cuLaunchKernelEx(config, take4, four, 0))
graph = ok(driver.cuStreamEndCapture(stream))
executable, node = ok(driver.cuGraphInstantiate(graph, 0)), ok(driver.cuGraphGetNodes(graph, 1))[0][0]
params = ok(driver.cuGraphKernelNodeGetParams(node))
ok(driver.cuCtxSynchronize())
"""
PRELUDE = """
#include <cuda.h>
static union { long long number; char bytes[256]; } room[4];
#define OUT (void *)room
#define OUT2 (void *)(room + 1)
#define FOUR (void *[]){room, room, room, room}
"""


def call(name: str, arguments: str = "", c: str = "", enqueues: bool = False) -> Operation:
    return operation(name, f"driver.{name}({arguments})", f"{name}({c})", DRAIN if enqueues else "")


OPERATIONS = [
    call("cuDriverGetVersion", c="OUT"),
    call("cuGetErrorName", "invalid", "1, OUT"),
    call("cuDeviceGetCount", c="OUT"),
    call("cuDeviceGet", "0", "OUT, 0"),
    call("cuDeviceGetName", "64, device", "OUT, 64, $device"),
    call("cuDeviceGetUuid", "device", "OUT, $device"),
    call("cuDeviceGetAttribute", "warp, 0", "OUT, $warp, 0"),
    call("cuDeviceTotalMem", "device", "OUT, $device"),
    call("cuDevicePrimaryCtxGetState", "device", "$device, OUT, OUT2"),
    call("cuCtxGetCurrent", c="OUT"),
    call("cuCtxSetCurrent", "context", "@context"),
    call("cuCtxGetDevice", c="OUT"),
    call("cuCtxGetLimit", "stack", "OUT, $stack"),
    call("cuCtxSynchronize"),
    call("cuStreamQuery", "idle", "@idle"),
    call("cuStreamSynchronize", "idle", "@idle"),
    call("cuStreamIsCapturing", "raw_stream", "@stream, OUT"),
    call("cuStreamGetCtx", "stream", "@stream, OUT"),
    call("cuStreamGetPriority", "stream", "@stream, OUT"),
    call("cuStreamWaitEvent", "stream, end, 0", "@stream, @end, 0", enqueues=True),
    call("cuEventRecord", "event, raw_stream", "@event, @stream", enqueues=True),
    call("cuEventQuery", "end", "@end"),
    call("cuEventSynchronize", "end", "@end"),
    call("cuEventElapsedTime", "start, end", "OUT, @start, @end"),
    call("cuMemGetInfo", c="OUT, OUT2"),
    call("cuMemGetAddressRange", "second", "OUT, OUT2, $second"),
    call("cuMemHostGetDevicePointer", "pinned, 0", "OUT, @pinned, 0"),
    call("cuMemPoolGetAttribute", "pool, threshold", "@pool, $threshold, OUT"),
    call("cuPointerGetAttribute", "ordinal, address", "OUT, $ordinal, $address"),
    call("cuPointerGetAttributes", "3, facts, address", "3, (CUpointer_attribute[]){2, 8, 9}, FOUR, $address"),
    call("cuMemsetD8Async", "address, 0, 64, stream", "$address, 0, 64, @stream", enqueues=True),
    call("cuMemcpyHtoDAsync", "address, pinned, 64, stream", "$address, @pinned, 64, @stream", enqueues=True),
    call("cuMemcpyDtoHAsync", "pinned, address, 64, stream", "@pinned, $address, 64, @stream", enqueues=True),
    call("cuMemcpyDtoDAsync", "second, address, 64, stream", "$second, $address, 64, @stream", enqueues=True),
    call("cuMemcpyHtoD", "pointer, host, 64", "$pointer, @array, 64"),
    call("cuMemcpyDtoH", "host, pointer, 64", "@array, $pointer, 64"),
    call("cuModuleGetFunction", "module, b'take4'", 'OUT, @module, "take4"'),
    call("cuKernelGetFunction", "kernel", "OUT, @kernel"),
    call("cuFuncGetAttribute", "registers, take4", "OUT, $registers, @take4"),
    call("cuFuncSetAttribute", "take4, shared, 65536", "@take4, $shared, 65536"),
    call("cuOccupancyMaxActiveBlocksPerMultiprocessor", "take4, 256, 0", "OUT, @take4, 256, 0"),
    call(
        "cuLaunchKernel",
        "take4, 1, 1, 1, 1, 1, 1, 0, raw_stream, four, 0",
        "@take4, 1, 1, 1, 1, 1, 1, 0, @stream, FOUR, 0",
        enqueues=True,
    ),
    call(
        "cuLaunchKernelEx",
        "config, take4, four, 0",
        "&(CUlaunchConfig){1, 1, 1, 1, 1, 1, 0, @stream}, @take4, FOUR, 0",
        enqueues=True,
    ),
    call("cuGraphLaunch", "executable, stream", "@executable, @stream", enqueues=True),
    call(
        "cuGraphExecKernelNodeSetParams",
        "executable, node, params",
        "@executable, @node, &(CUDA_KERNEL_NODE_PARAMS){@take4, 1, 1, 1, 1, 1, 1, 0, FOUR}",
    ),
    operation(
        "push and pop a context",
        "driver.cuCtxPushCurrent(context); driver.cuCtxPopCurrent()",
        "cuCtxPushCurrent(@context); cuCtxPopCurrent(OUT)",
        DRAIN,
    ),
    operation(
        "create and destroy an event",
        "driver.cuEventDestroy(driver.cuEventCreate(2)[1])",
        "CUevent made; cuEventCreate(&made, 2); cuEventDestroy(made)",
        DRAIN,
    ),
    operation(
        "allocate and free in a stream",
        "driver.cuMemFreeAsync(driver.cuMemAllocAsync(256, stream)[1], stream)",
        "CUdeviceptr made; cuMemAllocAsync(&made, 256, @stream); cuMemFreeAsync(made, @stream)",
        DRAIN,
    ),
]
# A call that fails would be timed on the driver's shortest path.
CHECKS = "".join(f"ok({statement})\n" for item in OPERATIONS for statement in item.statement.split("; "))
SUITE = Suite(driver_gpu.SETUP + SETUP + CHECKS + DRAIN, OPERATIONS, c_prelude=PRELUDE)


def main(options: argparse.Namespace) -> dict[str, turns.Row]:
    results = turns.run("everyday_gpu", SUITE, options)
    if quick := [row for row in results.values() if row["C"] <= SLOW_NS]:
        ours, most = (
            statistics.geometric_mean(row["reference"] / row[name] for row in quick) for name in ("culean", "C")
        )
        print(f"The {len(quick)} that take CUDA 10 us or less: geometric mean {ours:.2f}x, where C is {most:.2f}x")
    return results
