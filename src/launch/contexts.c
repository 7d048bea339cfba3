/* Chooses the context of a launch: the kernel's own, the stream's, the thread's or that of the arguments' memory. */
#include "launch/launch.h"

/* The first reference to each device's is kept for good, as the CUDA runtime keeps its own. */
static int primary_context(CUdevice device, CUcontext *out) {
    static _Atomic bool is_kept[CL_KNOWN_DEVICES];
    if (CL_DRIVER(cuDevicePrimaryCtxRetain, out, device) < 0)
        return -1;
    if (device >= CL_KNOWN_DEVICES || !atomic_exchange(&is_kept[device], true))
        return 0;
    return CL_DRIVER(cuDevicePrimaryCtxRelease, device);
}

/* Returns 1, 0 if the thread has no context or a destroyed one, or -1. */
static int thread_device(CUdevice *out) {
    int status = CL_DRIVER_STATUS(cuCtxGetDevice, out);
    if (status == CUDA_ERROR_INVALID_CONTEXT || status == CUDA_ERROR_CONTEXT_IS_DESTROYED)
        return 0;
    return cl_driver_check("cuCtxGetDevice", status) < 0 ? -1 : 1;
}

/* Finds the first argument that is in the memory of `device`, which may be CL_ANY_DEVICE. Leaves `out` zeroed if none
   is. Memory from a pool has no context. */
static int find_memory(const cl_kernel *kernel, const cl_launch *launch, int device, cl_memory *out) {
    for (Py_ssize_t i = 0; launch && i < kernel->parameters.count; i++) {
        const cl_value *cell = launch->arguments[i];
        if (kernel->parameters.items[i].passing != CL_PASS_POINTER || !cell || !cell->u)
            continue;
        if (cl_memory_at(cell->u, out) < 0)
            return -1;
        if (out->type == CU_MEMORYTYPE_DEVICE && (device == CL_ANY_DEVICE || device == out->device))
            return 0;
    }
    *out = (cl_memory){};
    return 0;
}

int cl_choose_device(const cl_kernel *kernel, const cl_launch *launch, int *out) {
    *out = kernel->context ? kernel->device : launch ? launch->arrays.device : CL_ANY_DEVICE;
    int found = *out != CL_ANY_DEVICE ? 1 : thread_device(out);
    if (found)
        return found < 0 ? -1 : 0;
    cl_memory memory;
    if (find_memory(kernel, launch, CL_ANY_DEVICE, &memory) < 0)
        return -1;
    *out = memory.type ? memory.device : kernel->device;
    return 0;
}

int cl_choose_context(const cl_kernel *kernel, const cl_launch *launch, CUcontext *out) {
    *out = kernel->context;
    if (*out)
        return 0;
    if (launch && !cl_is_default_stream(launch->arrays.ordering.stream))
        return CL_DRIVER(cuStreamGetCtx, launch->arrays.ordering.stream, out);
    int device = 0, current = 0, found = cl_choose_device(kernel, launch, &device) < 0 ? -1 : thread_device(&current);
    if (found < 0)
        return -1;
    if (found && current == device)
        return CL_DRIVER(cuCtxGetCurrent, out);
    cl_memory memory;
    if (find_memory(kernel, launch, device, &memory) < 0)
        return -1;
    *out = memory.context;
    return *out ? 0 : primary_context(device, out);
}
