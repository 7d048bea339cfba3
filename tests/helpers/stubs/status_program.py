"""Read by the type checkers and never run. Each `type: ignore` marks a mistake that they must find."""

import ctypes
import pathlib
from typing import Final, assert_type

import numpy
from cuda import bindings
from cuda.bindings import driver, nvrtc, runtime
from cuda.bindings._internal._fast_enum import FastEnum


def results() -> None:
    assert_type(bindings.__version__, str)
    assert_type(driver.CUDA_VERSION, int)
    assert_type(driver.cuInit(0), tuple[driver.CUresult])
    assert_type(driver.cuMemAlloc(16), tuple[driver.CUresult, driver.CUdeviceptr])
    assert_type(driver.cuMemGetInfo(), tuple[driver.CUresult, int, int])
    assert_type(driver.cuEventElapsedTime(1, 2), tuple[driver.CUresult, float])
    assert_type(driver.cuDeviceGetName(64, 0), tuple[driver.CUresult, bytes])
    assert_type(driver.cuGraphGetNodes(1), tuple[driver.CUresult, list[driver.CUgraphNode], int])
    assert_type(nvrtc.nvrtcGetSupportedArchs(), tuple[nvrtc.nvrtcResult, list[int]])
    assert_type(driver.sizeof(driver.CUlaunchConfig), int)


def arguments(stream: driver.CUstream, event: driver.CUevent, kernel: driver.CUkernel) -> None:
    _, pointer = driver.cuMemAlloc(numpy.int64(16))
    driver.cuMemAlloc(bytesize=1e6)
    driver.cuMemAlloc(driver.cuuint64_t(16))
    driver.cuMemFree(int(pointer) + 16)
    for any_stream in (stream, 0, None):
        driver.cuStreamSynchronize(any_stream)
    for host in (numpy.zeros(4), bytearray(4), ctypes.c_int(), driver.CUuuid(), 4096, None):
        driver.cuMemcpyHtoDAsync(pointer, host, 4, stream)
    driver.cuModuleLoad(pathlib.Path("a.cubin"))
    driver.cuFuncGetName(kernel)
    driver.cuGraphAddEmptyNode(1, [driver.CUgraphNode(), 2], 2)
    driver.cuGraphAddEmptyNode(1, None, 0)
    driver.cuTexRefSetBorderColor(1, numpy.zeros(4))
    nvrtc.nvrtcCompileProgram(1, 2, [b"-G", "-O3"])

    driver.cuStreamSynchronize(event)  # type: ignore[arg-type]
    driver.cuMemsetD8Async(pointer, 0, stream, 4)  # type: ignore[arg-type]
    driver.cuMemAlloc("16")  # type: ignore[arg-type]
    driver.cuMemcpy2D(driver.CUDA_MEMCPY3D())  # type: ignore[arg-type]
    driver.cuGraphAddEmptyNode(1, [stream], 1)  # type: ignore[list-item]
    nvrtc.nvrtcCompileProgram(1, 1, "-G")  # type: ignore[arg-type]


def launches(function: driver.CUfunction, pointer: driver.CUdeviceptr) -> None:
    values, types = [pointer, 2.0], [ctypes.c_void_p, ctypes.c_float]
    driver.cuLaunchKernel(function, 1024 / 256, 1, 1, 256, 1, 1, 0, 0, (values, types), 0)
    driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, ((pointer, 3), (None, ctypes.c_int)), None)
    driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, numpy.zeros(2, numpy.uint64), 0)
    driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, (pointer, 3, 4), 0)  # type: ignore[arg-type]


def members(stream: driver.CUstream) -> None:
    attribute = driver.CUlaunchAttribute(id=driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
    attribute.value.clusterDim.x = 2
    config = driver.CUlaunchConfig(gridDimX=4, hStream=stream)
    config.hStream = 0
    config.attrs = (attribute,)
    assert_type(config.hStream, driver.CUstream)
    assert_type(config.attrs, list[driver.CUlaunchAttribute])
    assert_type(driver.CUuuid().bytes, bytes)
    assert_type(driver.CUDA_MEMCPY2D().srcHost, int)
    assert_type(driver.CUipcMemHandle.from_buffer(bytes(driver.CUipcMemHandle())), driver.CUipcMemHandle)

    config.gridDimX = "4"  # type: ignore[assignment]
    config.gridDim = 4  # type: ignore[attr-defined]
    driver.CUlaunchConfig(stream=stream)  # type: ignore[call-arg]


def enums(status: driver.CUresult) -> None:
    assert_type(status.value, int)
    assert_type(driver.CUresult(1), driver.CUresult)
    assert_type(driver.CUresult["CUDA_SUCCESS"], driver.CUresult)
    assert_type(list(driver.CUresult), list[driver.CUresult])
    assert_type(driver.CUevent_flags.CU_EVENT_BLOCKING_SYNC | driver.CUevent_flags.CU_EVENT_DISABLE_TIMING, int)
    print(driver.CUresult.CUDA_SUCESS)  # type: ignore[attr-defined]


class Colour(FastEnum):
    RED = 1
    GREEN = (2, "With a docstring.")


def attribute_values(pointer: driver.CUdeviceptr) -> None:
    of = driver.CUpointer_attribute
    assert_type(driver.cuPointerGetAttribute(of.CU_POINTER_ATTRIBUTE_CONTEXT, pointer)[1], driver.CUcontext)
    assert_type(driver.cuPointerGetAttribute(of.CU_POINTER_ATTRIBUTE_IS_MANAGED, pointer)[1], bool)
    assert_type(driver.cuPointerGetAttribute(of.CU_POINTER_ATTRIBUTE_RANGE_SIZE, pointer)[1], int)
    fabric: Final = driver.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_FABRIC
    assert_type(driver.cuMemExportToShareableHandle(1, fabric, 0)[1], driver.CUmemFabricHandle)
    threshold: Final = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    assert_type(driver.cuMemPoolGetAttribute(1, threshold)[1], driver.cuuint64_t)
    driver.cuMemPoolSetAttribute(1, threshold, driver.cuuint64_t(8))
    driver.cuMemPoolSetAttribute(1, threshold, "8")  # type: ignore[arg-type]


def callbacks(stream: driver.CUstream) -> None:
    def done(stream: driver.CUstream, status: driver.CUresult, name: str) -> None: ...

    driver.cuStreamAddCallback(stream, done, "name", 0)
    driver.cuLaunchHostFunc(stream, driver.CUhostFn(4096), 0)
    driver.cuLaunchHostFunc(stream, ctypes.CFUNCTYPE(None, ctypes.c_void_p)(print), None)
    driver.cuLaunchHostFunc(stream, done, "name")  # type: ignore[arg-type]


def twins(ours: runtime.cudaArray_t, theirs: driver.CUstream) -> None:
    status, address = runtime.cudaMalloc(16)
    assert_type(status, runtime.cudaError_t)
    runtime.cudaMemcpyAsync(address, b"data", 4, runtime.cudaMemcpyKind.cudaMemcpyHostToDevice, theirs)
    driver.cuStreamSynchronize(runtime.cudaStreamCreate()[1])
    driver.cuArrayDestroy(ours)
    driver.cuStreamDestroy(ours)  # type: ignore[arg-type]
    assert_type(runtime.make_cudaExtent(1, 2, 3), runtime.cudaExtent)
    high: Final = runtime.cudaMemPoolAttr.cudaMemPoolAttrUsedMemHigh
    assert_type(runtime.cudaMemPoolGetAttribute(1, high)[1], driver.cuuint64_t)
