"""Varied calls through `runtime`, on a GPU, and the time that each package adds to a C loop."""

import argparse
import statistics

from bench import Operation, Suite, turns

from .driver_gpu import BURST, operation

DRAIN = "ok(runtime.cudaStreamSynchronize(stream))"

SETUP = """
from cuda.bindings import runtime
ok(runtime.cudaSetDevice(0))
stream, idle = (ok(runtime.cudaStreamCreateWithFlags(runtime.cudaStreamNonBlocking)) for _ in range(2))
event = ok(runtime.cudaEventCreateWithFlags(runtime.cudaEventDisableTiming))
start, end = ok(runtime.cudaEventCreate()), ok(runtime.cudaEventCreate())
pointer, pinned = ok(runtime.cudaMalloc(1 << 20)), ok(runtime.cudaMallocHost(4096))
pool, threshold = ok(runtime.cudaDeviceGetDefaultMemPool(0)), runtime.cudaMemPoolAttr.cudaMemPoolAttrReleaseThreshold
warp, upload = runtime.cudaDeviceAttr.cudaDevAttrWarpSize, runtime.cudaMemcpyKind.cudaMemcpyHostToDevice
invalid = runtime.cudaError_t.cudaErrorInvalidValue
for marker in (start, end):
    ok(runtime.cudaEventRecord(marker, idle))
ok(runtime.cudaStreamBeginCapture(stream, runtime.cudaStreamCaptureMode(0)))
ok(runtime.cudaMemsetAsync(pointer, 0, 64, stream))
graph = ok(runtime.cudaStreamEndCapture(stream))
executable = ok(runtime.cudaGraphInstantiate(graph, 0))
ok(runtime.cudaDeviceSynchronize())
"""

# The C loops call culean's private cudart, which is the version that cuda-bindings links too.
PRELUDE = """
#include <cuda_runtime_api.h>
#include <dlfcn.h>
static void *find(const char *name) {
    const char *file = CUDART_VERSION < 13000 ? "libculean_cudart12.so" : "libculean_cudart13.so";
    void *archive = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
    return ((void *(*)(const char *, _Bool))dlsym(archive, "cl_runtime_archive_find"))(name, 0);
}
#define CALL(name, ...) { static __typeof__(&name) known; (known ? known : (known = find(#name)))(__VA_ARGS__); }
static union { long long number; char bytes[256]; } room;
#define OUT ((void *)&room)
"""


def call(name: str, arguments: str = "", c: str = "", enqueues: bool = False) -> Operation:
    return operation(name, f"runtime.{name}({arguments})", f"CALL({name}, {c})", DRAIN if enqueues else "")


SUITE = Suite(
    setup=SETUP,
    c_prelude=PRELUDE,
    operations=[
        call("cudaGetLastError"),
        call("cudaGetErrorString", "invalid", "1"),
        call("cudaGetDevice", c="OUT"),
        call("cudaGetDeviceCount", c="OUT"),
        call("cudaSetDevice", "0", "0"),
        call("cudaDeviceGetAttribute", "warp, 0", "OUT, $warp, 0"),
        call("cudaPointerGetAttributes", "pointer", "OUT, @pointer"),
        call("cudaMemPoolGetAttribute", "pool, threshold", "@pool, $threshold, OUT"),
        call("cudaStreamQuery", "idle", "@idle"),
        call("cudaStreamSynchronize", "idle", "@idle"),
        call("cudaStreamIsCapturing", "idle", "@idle, OUT"),
        call("cudaStreamGetPriority", "idle", "@idle, OUT"),
        call("cudaStreamWaitEvent", "stream, end, 0", "@stream, @end, 0", enqueues=True),
        call("cudaEventRecord", "event, stream", "@event, @stream", enqueues=True),
        call("cudaEventQuery", "end", "@end"),
        call("cudaEventElapsedTime", "start, end", "OUT, @start, @end"),
        call("cudaMemsetAsync", "pointer, 0, 64, stream", "@pointer, 0, 64, @stream", enqueues=True),
        call("cudaMemcpyAsync", "pointer, pinned, 64, upload, stream", "@pointer, @pinned, 64, 1, @stream", True),
        call("cudaGraphLaunch", "executable, stream", "@executable, @stream", enqueues=True),
        Operation(
            "runtime.cudaGraphGetNodes(graph, 1)",
            "cudaGraphGetNodes",
            "size_t count = 1; CALL(cudaGraphGetNodes, (void *)$graph, OUT, &count)",
        ),
        Operation(
            "runtime.cudaEventDestroy(runtime.cudaEventCreateWithFlags(2)[1])",
            "create and destroy an event",
            "cudaEvent_t made; CALL(cudaEventCreateWithFlags, &made, 2) CALL(cudaEventDestroy, made)",
        ),
        Operation(
            "runtime.cudaFreeAsync(runtime.cudaMallocAsync(256, stream)[1], stream)",
            "allocate and free in a stream",
            "void *made; CALL(cudaMallocAsync, &made, 256, (void *)$stream) CALL(cudaFreeAsync, made, (void *)$stream)",
            after=DRAIN,
            most_loops=BURST,
        ),
    ],
)


def main(options: argparse.Namespace) -> dict[str, turns.Row]:
    results = turns.run("runtime_gpu", SUITE, options)
    added = [(row["culean"] - row["C"], row["reference"] - row["C"]) for row in results.values()]
    # A difference of two medians that is not positive is noise, and has no ratio.
    shares = [ours / theirs for ours, theirs in added if ours > 0 and theirs > 0]
    if shares:
        mean = statistics.geometric_mean(shares)
        print(f"Time added to the C loop, as a share of the reference's: {mean:.2f} (geometric mean of {len(shares)})")
    return results
