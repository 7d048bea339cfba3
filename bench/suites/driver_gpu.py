"""Launches, queries and two whole tasks through `driver`, on a GPU."""

from bench import Operation, Suite

from .driver import ARGUMENTS, ENCODE, QUERIES, launch

DRAIN = "ok(driver.cuStreamSynchronize(stream))"
# More launches than this in a row would wait for room in the stream's queue.
BURST = 400


def operation(name: str, statement: str, c: str, drain: str = "") -> Operation:
    """In `c`, `@name` is a handle. One that enqueues work needs `drain`, which waits for its stream."""
    c = c.replace("@", "(void *)$")
    return Operation(statement, name, c, after=drain, most_loops=BURST) if drain else Operation(statement, name, c)


SETUP = """
import ctypes
from cuda.bindings import driver, nvrtc
ok(driver.cuInit(0))
device = ok(driver.cuDeviceGet(0))
ok(driver.cuCtxSetCurrent(ok(driver.cuDevicePrimaryCtxRetain(device))))
source = "".join(
    f'extern "C" __global__ void take{count}({", ".join(["void *"] * count)}) {{}}' for count in (4, 16)
) + 'struct __align__(64) Map { char bytes[128]; }; extern "C" __global__ void maps(Map, Map) {}'
program = ok(nvrtc.nvrtcCreateProgram(source.encode(), b"bench.cu", 0, [], []))
ok(nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=sm_%d%d" % ok(driver.cuDeviceComputeCapability(device))]))
cubin = bytearray(ok(nvrtc.nvrtcGetCUBINSize(program)))
ok(nvrtc.nvrtcGetCUBIN(program, cubin))
module = ok(driver.cuModuleLoadData(cubin))
take4, take16, maps = (ok(driver.cuModuleGetFunction(module, name)) for name in (b"take4", b"take16", b"maps"))
stream, event, pointer = ok(driver.cuStreamCreate(1)), ok(driver.cuEventCreate(2)), ok(driver.cuMemAlloc(1 << 20))
pinned = ok(driver.cuMemAllocHost(4096))
"""
TASKS = """
def tiled_launch():
    config = driver.CUlaunchConfig()
    config.gridDimX = config.gridDimY = config.gridDimZ = 1
    config.blockDimX = config.blockDimY = config.blockDimZ = 1
    config.sharedMemBytes, config.hStream = 0, stream
    first, second = driver.cuTensorMapEncodeTiled(*tiled)[1], driver.cuTensorMapEncodeTiled(*tiled)[1]
    return driver.cuLaunchKernelEx(config, maps, ((first, second), (None, None)), 0)

ok(tiled_launch())
for kernel, given in ((take4, four), (take16, sixteen)):
    ok(driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, given, 0))
ok(driver.cuStreamBeginCapture(stream, driver.CUstreamCaptureMode(0)))
ok(driver.cuLaunchKernel(take4, 1, 1, 1, 1, 1, 1, 0, stream, four, 0))
executable = ok(driver.cuGraphInstantiate(ok(driver.cuStreamEndCapture(stream)), 0))
"""

SUITE = Suite(
    setup=SETUP + ARGUMENTS + TASKS,
    c_prelude="#include <cuda.h>",
    operations=[
        launch("take4", "four", 4, DRAIN, BURST),
        launch("take16", "sixteen", 16, DRAIN, BURST),
        *QUERIES,
        Operation(
            "tiled_launch()",
            "a config, two tensor maps and cuLaunchKernelEx",
            f"CUtensorMap both[2]; for (int i = 0; i < 2; i++) {{ {ENCODE.c}; both[i] = map; }}"
            "cuLaunchKernelEx(&(CUlaunchConfig){1, 1, 1, 1, 1, 1, 0, (CUstream)$stream}, (CUfunction)$maps,"
            "(void *[]){both, both + 1}, NULL)",
            after=DRAIN,
            most_loops=BURST,
        ),
        Operation(
            "driver.cuMemcpyHtoDAsync(pointer, pinned, 4096, stream); driver.cuGraphLaunch(executable, stream);"
            "driver.cuMemcpyDtoHAsync(pinned, pointer, 4096, stream); driver.cuStreamSynchronize(stream)",
            "copy in, graph launch, copy out, synchronize",
            "CUstream s = (CUstream)$stream; cuMemcpyHtoDAsync($pointer, (void *)$pinned, 4096, s);"
            "cuGraphLaunch((CUgraphExec)$executable, s); cuMemcpyDtoHAsync((void *)$pinned, $pointer, 4096, s);"
            "cuStreamSynchronize(s)",
        ),
    ],
)
