/* A launch whose arguments have been read and checked, and the steps that take it to the driver. */
#ifndef CULEAN_LAUNCH_H
#define CULEAN_LAUNCH_H

#include "launch/arrays/device_arrays.h"
#include "launch/kernel.h"

typedef struct {
    unsigned grid[3], block[3], cluster[3]; /* cluster[0] is 0 when none was asked for */
    unsigned shared;
    bool is_cooperative, is_programmatic;
    void **arguments; /* while they are being read, NULL for each that has been left for later */
    cl_launch_arrays arrays;
} cl_launch;

/* Launches it in the right context, ordered with its arrays' streams. Returns 0 or -1. */
int cl_submit(cl_kernel *kernel, const cl_launch *launch);

/* The context in which the kernel runs. `launch` is NULL for one with no arguments or stream. Returns 0 or -1. */
int cl_choose_context(const cl_kernel *kernel, const cl_launch *launch, CUcontext *out);
/* That context's device. */
int cl_choose_device(const cl_kernel *kernel, const cl_launch *launch, int *out);

/* Raises the kernel's limits on this device to what the launch needs. Its context is current. Returns 0 or -1. */
int cl_raise_limits(cl_kernel *kernel, const cl_launch *launch, CUdevice device);

/* work_on_array(array, is_written, stream, work) calls work(address, bytes or -1, stream) in the context and in the
   order of streams that a launch on the array would have. */
PyObject *cl_work_on_array(PyObject *module, PyObject *args);

/* Raises CudaError for a launch that the driver refused, with the limit that it broke if one can be found.
   The launch's context, of this device, is current. Returns -1. */
CL_COLD int cl_launch_failed(const cl_kernel *kernel, const cl_launch *launch, CUdevice device, int status);

#endif
