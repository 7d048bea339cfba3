"""Compiles a kernel with NVRTC, runs it on NumPy data, and checks the result. Nothing here is special to culean."""

import ctypes
import sys

import numpy as np
from cuda.bindings import driver, nvrtc

SOURCE = b"""
extern "C" __global__ void saxpy(float a, const float *x, float *y, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}
"""


def check(status: driver.CUresult | nvrtc.nvrtcResult) -> None:
    if status != 0:
        sys.exit(f"CUDA reported {status!r}")


def compile_for(architecture: str) -> bytearray:
    status, program = nvrtc.nvrtcCreateProgram(SOURCE, b"saxpy.cu", 0, [], [])
    check(status)
    check(*nvrtc.nvrtcCompileProgram(program, 1, [f"--gpu-architecture={architecture}".encode()]))
    status, size = nvrtc.nvrtcGetCUBINSize(program)
    check(status)
    # CUBIN, since a driver rejects PTX from an NVRTC that is newer than itself.
    cubin = bytearray(size)
    check(*nvrtc.nvrtcGetCUBIN(program, cubin))
    check(*nvrtc.nvrtcDestroyProgram(program))
    print(f"Compiled saxpy for {architecture}: {size} bytes.")
    return cubin


def why_no_gpu() -> str:
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError as error:
        return str(error)
    return f"cuInit returned {status!r}" if status else ""


def open_device() -> str:
    """Makes the first GPU current and returns its architecture."""
    status, device = driver.cuDeviceGet(0)
    check(status)
    status, context = driver.cuDevicePrimaryCtxRetain(device)
    check(status)
    check(*driver.cuCtxSetCurrent(context))
    status, major, minor = driver.cuDeviceComputeCapability(device)
    check(status)
    return f"sm_{major}{minor}"


def to_device(array: "np.typing.NDArray[np.float32]") -> driver.CUdeviceptr:
    status, pointer = driver.cuMemAlloc(array.nbytes)
    check(status)
    check(*driver.cuMemcpyHtoD(pointer, array, array.nbytes))
    return pointer


def main() -> None:
    if reason := why_no_gpu():
        compile_for("sm_80")
        print(f"Not launched: the launch needs a GPU and NVIDIA's driver.\n{reason}")
        return
    status, module = driver.cuModuleLoadData(compile_for(open_device()))
    check(status)
    status, kernel = driver.cuModuleGetFunction(module, b"saxpy")
    check(status)

    count = 1 << 20
    x, y = np.arange(count, dtype=np.float32), np.ones(count, dtype=np.float32)
    x_device, y_device = to_device(x), to_device(y)
    arguments = (2.0, x_device, y_device, count), (ctypes.c_float, None, None, ctypes.c_size_t)
    check(*driver.cuLaunchKernel(kernel, count // 256, 1, 1, 256, 1, 1, 0, 0, arguments, 0))
    check(*driver.cuMemcpyDtoH(y, y_device, y.nbytes))
    for pointer in (x_device, y_device):
        check(*driver.cuMemFree(pointer))
    check(*driver.cuModuleUnload(module))

    if not np.array_equal(y, 2 * x + 1):
        sys.exit("The result is wrong.")
    print(f"Launched it on {count} floats: the result is right.")


if __name__ == "__main__":
    main()
