"""What NVRTC, libNVVM, nvJitLink and nvFatbin make together runs on the GPU."""

import ctypes

import numpy
import pytest
import toolchain
from cuda.bindings import driver
from support import ok


@pytest.mark.parametrize("image", ["cubin", "fatbin"])
def test_a_kernel_linked_from_cuda_and_nvvm_ir_computes(architecture, image):
    module = ok(driver.cuModuleLoadData(toolchain.pipeline(architecture.removeprefix("sm_"))[image]))
    kernel, result = ok(driver.cuModuleGetFunction(module, b"fill")), numpy.zeros(64, numpy.int32)
    memory = ok(driver.cuMemAlloc(result.nbytes))
    ok(driver.cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, 0, ((int(memory),), (ctypes.c_void_p,)), 0))
    ok(driver.cuMemcpyDtoH(result, memory, result.nbytes))
    ok(driver.cuMemFree(memory))
    ok(driver.cuModuleUnload(module))
    assert result.tolist() == [i * i + 7 for i in range(64)]
