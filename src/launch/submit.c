/* Hands a launch to the driver: straight away, or after entering its context, raising limits and ordering streams. */
#include "launch/send.h"

#include "launch/arrays/torch_tensors.h"

/* Returns the driver's status. With `ask`, that may be CL_NOT_PREPARED. */
CL_INLINE int send(const cl_kernel *kernel, const cl_launch *launch, const cl_questions *ask) {
    auto launch_kernel = CL_FUNCTION(driver, cuLaunchKernelEx);
    if (CL_UNLIKELY(!launch_kernel))
        return CL_NOT_LOADED;
    CUdevice device = 0;
    return CL_WITHOUT_GIL(
        ask && !(cl_is_placed_here(ask, &launch->arrays, &device) &&
                 cl_is_within_limits(kernel, &launch->shape, device))
            ? CL_NOT_PREPARED
            : cl_send(launch_kernel, kernel, &launch->shape, launch->arguments, launch->arrays.ordering.stream));
}

/* ---- Preparing ---- */

/* A CUkernel's attributes hold in every context of the device, later ones too. */
static int get_attribute(const cl_kernel *kernel, CUdevice device, CUfunction_attribute attribute, int *out) {
    return kernel->context ? CL_DRIVER(cuFuncGetAttribute, out, attribute, kernel->handle)
                           : CL_DRIVER(cuKernelGetAttribute, out, attribute, kernel->handle, device);
}

static int set_attribute(const cl_kernel *kernel, CUdevice device, CUfunction_attribute attribute, int value) {
    return kernel->context ? CL_DRIVER(cuFuncSetAttribute, kernel->handle, attribute, value)
                           : CL_DRIVER(cuKernelSetAttribute, attribute, value, kernel->handle, device);
}

/* Always to the most that the device allows, so that threads which race cannot lower it for each other. */
static int raise_shared_limit(const cl_kernel *kernel, CUdevice device, unsigned needed, int *limit) {
    int most = 0, fixed = 0;
    if (get_attribute(kernel, device, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, limit) < 0)
        return -1;
    if ((int64_t)needed <= *limit)
        return 0;
    if (CL_DRIVER(cuDeviceGetAttribute, &most, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device) < 0 ||
        get_attribute(kernel, device, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &fixed) < 0)
        return -1;
    *limit = most - fixed;
    if ((int64_t)needed > *limit)
        return cl_refuse(PyExc_ValueError, "shared: the device has %d bytes for this kernel, not %u", *limit, needed);
    return set_attribute(kernel, device, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, *limit);
}

int cl_raise_limits(cl_kernel *kernel, const cl_shape *shape, CUdevice device) {
    cl_kernel_limits unknown = {0}, *limits = device < CL_KNOWN_DEVICES ? &kernel->limits[device] : &unknown;
    if (shape->shared > limits->shared) {
        int limit = 0;
        if (raise_shared_limit(kernel, device, shape->shared, &limit) < 0)
            return -1;
        limits->shared = (unsigned)limit;
    }
    if (cl_has_large_clusters(shape) && !limits->allows_large_clusters) {
        if (set_attribute(kernel, device, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1) < 0)
            return -1;
        limits->allows_large_clusters = true;
    }
    return 0;
}

int cl_check_device(const cl_kernel *kernel, const cl_launch_arrays *arrays, CUdevice *device) {
    *device = kernel->device;
    if (!kernel->context && CL_DRIVER(cuCtxGetDevice, device) < 0)
        return -1;
    if (arrays->device == *device || arrays->device == CL_ANY_DEVICE)
        return 0;
    return cl_refuse(PyExc_ValueError, "the arrays are on device %d, but the stream is on device %d", arrays->device,
                     *device);
}

/* `status` is CL_NOT_PREPARED, or the driver's refusal, which is then only explained. */
static int finish_in_context(cl_kernel *kernel, const cl_launch *launch, int status) {
    const cl_launch_arrays *arrays = &launch->arrays;
    CUdevice device;
    if (cl_check_device(kernel, arrays, &device) < 0)
        return -1;
    if (status == CL_NOT_PREPARED) {
        if (cl_raise_limits(kernel, &launch->shape, device) < 0 || cl_order_before(&arrays->ordering) < 0)
            return -1;
        status = send(kernel, launch, NULL);
    }
    if (status != CUDA_SUCCESS)
        return cl_launch_failed(kernel, &launch->shape, device, status);
    return cl_torch_note_writes(arrays) < 0 ? -1 : cl_order_after(&arrays->ordering);
}

static CL_COLD int finish(cl_kernel *kernel, const cl_launch *launch, int status) {
    CUcontext context;
    if (status == CL_NOT_LOADED || cl_choose_context(kernel, launch, &context) < 0 ||
        CL_DRIVER(cuCtxPushCurrent, context) < 0)
        return -1;
    int outcome = finish_in_context(kernel, launch, status);
    return CL_DRIVER_FINALLY(outcome, cuCtxPopCurrent, &context);
}

CL_INLINE int send_if_prepared(const cl_kernel *kernel, const cl_launch *launch) {
    const cl_ordering *ordering = &launch->arrays.ordering;
    CUdevice device = launch->arrays.device;
    bool is_placed = kernel->context ||
                     (device != CL_ANY_DEVICE && !ordering->is_unvouched && !cl_is_default_stream(ordering->stream));
    if (CL_UNLIKELY(cl_ordering_is_needed(ordering) ||
                    (is_placed && !cl_is_within_limits(kernel, &launch->shape, device))))
        return CL_NOT_PREPARED;
    bool must_ask =
        !is_placed && (device != CL_ANY_DEVICE || launch->shape.shared || cl_has_large_clusters(&launch->shape));
    cl_questions ask;
    if (must_ask && !cl_questions_load(&ask))
        return CL_NOT_LOADED;
    return send(kernel, launch, must_ask ? &ask : NULL);
}

int cl_submit(cl_kernel *kernel, const cl_launch *launch) {
    int status = send_if_prepared(kernel, launch);
    if (CL_LIKELY(status == CUDA_SUCCESS))
        return cl_torch_note_writes(&launch->arrays);
    /* A default stream is that of the thread's context. If that is none, or not a bound kernel's own, the driver
       launches nothing and says so, which spares every other launch the question. */
    bool is_misplaced = status == CUDA_ERROR_INVALID_CONTEXT || status == CUDA_ERROR_INVALID_HANDLE ||
                        status == CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return finish(kernel, launch, is_misplaced ? CL_NOT_PREPARED : status);
}
