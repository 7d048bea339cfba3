# cython: language_level=3
"""Uses each Cython-level module as a compiled dependant does, without the GIL."""

from libc.stdint cimport uintptr_t

from cuda.bindings cimport cycufile, cydriver, cynvfatbin, cynvjitlink, cynvml, cynvrtc, cynvvm, cyruntime


def allocate(size_t size):
    cdef cydriver.CUdeviceptr pointer = 0
    cdef cydriver.CUresult status
    with nogil:
        status = cydriver.cuMemAlloc(&pointer, size)
    return int(status), pointer


def register_buffer(cydriver.GLuint name):
    cdef cydriver.CUgraphicsResource resource
    return cydriver.cuGraphicsGLRegisterBuffer(&resource, name, 0) == cydriver.CUresult.CUDA_SUCCESS


def launch(unsigned int blocks):
    cdef cydriver.CUlaunchAttribute attribute
    attribute.id = cydriver.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    attribute.value.clusterDim.x = 2
    cdef cydriver.CUlaunchConfig config
    config.gridDimX, config.attrs, config.numAttrs = blocks, &attribute, 1
    config.hStream = <cydriver.CUstream>cydriver.CU_STREAM_PER_THREAD
    cydriver.cuLaunchKernelEx(&config, NULL, NULL, NULL)


def compile_source(const char *source):
    cdef cynvrtc.nvrtcProgram program
    cdef const char *option = "--gpu-architecture=compute_90"
    cdef size_t size = 0
    with nogil:
        cynvrtc.nvrtcCreateProgram(&program, source, "test.cu", 0, NULL, NULL)
        cynvrtc.nvrtcCompileProgram(program, 1, &option)
        cynvrtc.nvrtcGetPTXSize(program, &size)
    ptx = bytearray(size)
    cynvrtc.nvrtcGetPTX(program, ptx)
    cynvrtc.nvrtcDestroyProgram(&program)
    return bytes(ptx)


def runtime_facts():
    cdef cyruntime.cudaExtent extent = cyruntime.make_cudaExtent(3, 4, 5)
    cdef cyruntime.cudaChannelFormatDesc channel = cyruntime.cudaCreateChannelDesc(
        8, 16, 0, 0, cyruntime.cudaChannelFormatKindSigned
    )
    cdef int version = 0
    cyruntime.getLocalRuntimeVersion(&version)
    return extent.depth, channel.y, version // 1000, cyruntime.cudaGetErrorName(cyruntime.cudaErrorMemoryAllocation)


def memory_in_use():
    cdef cynvml.nvmlMemory_v2_t memory
    with nogil:
        cynvml.nvmlDeviceGetMemoryInfo_v2(<cynvml.nvmlDevice_t>NULL, &memory)
    return memory.used


def open_cufile():
    cdef cycufile.CUfileError_t status
    with nogil:
        status = cycufile.cuFileDriverOpen()
    return int(status.err), int(status.cu_err)


def create_program():
    cdef cynvvm.nvvmProgram program
    assert cynvvm.nvvmCreateProgram(&program) == cynvvm.NVVM_SUCCESS
    return <uintptr_t>program


def linker_major():
    cdef unsigned int major, minor
    cynvjitlink.nvJitLinkVersion(&major, &minor)
    return major


def fatbin_major():
    cdef unsigned int major, minor
    cynvfatbin.nvFatbinVersion(&major, &minor)
    return major
