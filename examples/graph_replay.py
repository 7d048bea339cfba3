"""Captures a hundred launches into a CUDA graph once, and replays them with one call each time."""

import sys

import culean
import numpy as np
from cuda.bindings import driver

SOURCE = 'extern "C" __global__ void add(int *totals, int amount) { totals[threadIdx.x] += amount; }'
THREADS, STEPS, REPLAYS = 256, 100, 10


def check(status: driver.CUresult) -> None:
    if status != 0:
        sys.exit(f"CUDA reported {status!r}")


def main() -> None:
    add = culean.compile(SOURCE).kernel("add", "totals: *i32, amount: i32")
    totals = np.zeros(THREADS, dtype=np.int32)
    status, stream = driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
    check(status)
    status, memory = driver.cuMemAlloc(totals.nbytes)
    check(status)
    check(*driver.cuMemsetD32Async(memory, 0, THREADS, stream))

    check(*driver.cuStreamBeginCapture(stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    for step in range(STEPS):
        add(1, THREADS, memory, step, stream=stream)
    status, graph = driver.cuStreamEndCapture(stream)
    check(status)
    status, executable = driver.cuGraphInstantiate(graph, 0)
    check(status)

    for _ in range(REPLAYS):
        check(*driver.cuGraphLaunch(executable, stream))
    check(*driver.cuStreamSynchronize(stream))
    check(*driver.cuMemcpyDtoH(totals, memory, totals.nbytes))

    check(*driver.cuGraphExecDestroy(executable))
    check(*driver.cuGraphDestroy(graph))
    check(*driver.cuMemFree(memory))
    check(*driver.cuStreamDestroy(stream))
    if set(totals) != {REPLAYS * sum(range(STEPS))}:
        sys.exit("The result is wrong.")
    print(f"{REPLAYS} replays of {STEPS} launches: each total is {totals[0]}.")


if __name__ == "__main__":
    main()
