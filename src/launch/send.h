/* The last steps to the driver, which a launch and a batch share. None needs the GIL. */
#ifndef CULEAN_SEND_H
#define CULEAN_SEND_H

#include "launch/launch.h"

constexpr int CL_PORTABLE_CLUSTER_SIZE = 8;

/* In place of a status: nothing was launched, since the launch has to be prepared first. */
constexpr int CL_NOT_PREPARED = -2;

CL_INLINE bool cl_has_large_clusters(const cl_shape *shape) {
    return shape->cluster[0] &&
           cl_times(cl_times(shape->cluster[0], shape->cluster[1]), shape->cluster[2]) > CL_PORTABLE_CLUSTER_SIZE;
}

CL_INLINE bool cl_is_within_limits(const cl_kernel *kernel, const cl_shape *shape, CUdevice device) {
    return (unsigned)device < CL_KNOWN_DEVICES && shape->shared <= kernel->limits[device].shared &&
           (!cl_has_large_clusters(shape) || kernel->limits[device].allows_large_clusters);
}

/* The questions that tell where a CUkernel would run. They are asked while the GIL is released for the launch. */
typedef struct {
    typeof(&cuCtxGetDevice) get_device;
    typeof(&cuCtxGetCurrent) get_context;
    typeof(&cuStreamGetCtx) get_stream_context;
} cl_questions;

/* This one does need the GIL. False with an exception. */
CL_INLINE bool cl_questions_load(cl_questions *ask) {
    return (ask->get_device = CL_FUNCTION(driver, cuCtxGetDevice)) &&
           (ask->get_context = CL_FUNCTION(driver, cuCtxGetCurrent)) &&
           (ask->get_stream_context = CL_FUNCTION(driver, cuStreamGetCtx));
}

/* Whether the thread's context is that of the arrays' stream and on their device, which `device` gets. */
CL_INLINE bool cl_is_placed_here(const cl_questions *ask, const cl_launch_arrays *arrays, CUdevice *device) {
    CUstream stream = arrays->ordering.stream;
    CUcontext context = NULL, stream_context = NULL;
    if (ask->get_device(device) || (arrays->device != *device && arrays->device != CL_ANY_DEVICE))
        return false;
    return cl_is_default_stream(stream) ||
           (!ask->get_context(&context) && !ask->get_stream_context(stream, &stream_context) &&
            context == stream_context);
}

/* Fills in at most three. Returns how many. */
CL_INLINE unsigned cl_attributes_of(const cl_shape *shape, CUlaunchAttribute *attributes) {
    CUlaunchAttribute *next = attributes;
    if (shape->cluster[0])
        *next++ = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                      .value.clusterDim = {shape->cluster[0], shape->cluster[1], shape->cluster[2]}};
    if (shape->is_cooperative)
        *next++ = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    if (shape->is_programmatic)
        *next++ = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                      .value.programmaticStreamSerializationAllowed = 1};
    return (unsigned)(next - attributes);
}

/* Returns the driver's status. */
CL_INLINE int cl_send(typeof(&cuLaunchKernelEx) launch_kernel, const cl_kernel *kernel, const cl_shape *shape,
                      void **arguments, CUstream stream) {
    CUlaunchAttribute attributes[3];
    CUlaunchConfig config = {
        shape->grid[0],  shape->grid[1], shape->grid[2], shape->block[0], shape->block[1],
        shape->block[2], shape->shared,  stream,         attributes,      cl_attributes_of(shape, attributes)};
    return (int)launch_kernel(&config, kernel->handle, arguments, NULL);
}

/* With the GIL, once the launch's context is current: finds its device, and refuses arrays that are on another. */
int cl_check_device(const cl_kernel *kernel, const cl_launch_arrays *arrays, CUdevice *device);

#endif
