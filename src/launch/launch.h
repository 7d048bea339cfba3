/* A launch whose arguments have been read and checked, and the steps that take it to the driver. */
#ifndef CULEAN_LAUNCH_H
#define CULEAN_LAUNCH_H

#include "launch/arrays/device_arrays.h"
#include "launch/kernel.h"

typedef struct {
    unsigned grid[3], block[3], cluster[3]; /* the cluster is zeros when none was asked for */
    unsigned shared;
    bool is_cooperative, is_programmatic;
} cl_shape;

typedef struct {
    cl_shape shape;
    void **arguments; /* while they are being read, NULL for each that has been left for later */
    cl_launch_arrays arrays;
} cl_launch;

CL_INLINE bool cl_has_blocks(const cl_shape *shape) { return shape->grid[0] && shape->grid[1] && shape->grid[2]; }

/* ---- Binding: from Python's objects to bytes. Each function returns 0 or -1. ---- */

/* Member by member: GCC zeroes the whole struct with a string instruction, which is slow to start. */
CL_INLINE void cl_launch_start(const cl_kernel *kernel, cl_launch *self, cl_arena arena, PyObject *notes) {
    self->shape = (cl_shape){};
    self->arrays.is_bound = kernel->context != NULL;
    self->arrays.device = kernel->context ? kernel->device : CL_ANY_DEVICE;
    self->arrays.written_count = 0;
    self->arrays.ordering = (cl_ordering){};
    self->arrays.arena = arena;
    self->arrays.asked = NULL;
    self->arrays.notes = notes;
}

/* The two halves of a call: all but the kernel's own arguments, and then those, which start at args[2]. */
int cl_read_configuration(cl_kernel *kernel, cl_launch *self, PyObject *const *args, Py_ssize_t nargs,
                          PyObject *kwnames);
int cl_read_arguments(const cl_kernel *kernel, cl_launch *self, PyObject *const *objects);

/* The parts of a shape. They are negative, so that one number can name either such a part or a parameter. */
typedef enum { CL_GRID = -1, CL_BLOCK = -2, CL_CLUSTER = -3, CL_SHARED = -4 } cl_setting;
int cl_read_setting(cl_shape *shape, cl_setting which, PyObject *object);

/* One argument. Returns 1 for an array that has to wait for cl_settle_place, and then for cl_read_late. */
int cl_read_argument(cl_launch *self, const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell);
/* Adds to the pending exception which argument it was. Returns -1. */
CL_COLD int cl_argument_failed(const cl_kernel *kernel, Py_ssize_t index);
/* Gives the launch its device if `needs_device`, and its libraries' streams if it `follows` those. */
int cl_settle_place(const cl_kernel *kernel, cl_launch *self, bool follows, bool needs_device);
/* In two rounds, since an array with a table may yet give the launch its stream, which __dlpack__ is then told.
   Returns 1 for one that waits for the second. */
int cl_read_late(cl_launch *self, const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell, int round);

/* A kernel may reach arrays through addresses, structs or tensor maps, so with no stream from an array it follows the
   libraries that the process uses. So it does with an array in host memory, which any of them may be copying to. */
CL_INLINE bool cl_follows_libraries(const cl_ordering *ordering) {
    return !ordering->is_settled || ordering->waits_after;
}

/* ---- Submitting ---- */

/* Launches it in the right context, ordered with its arrays' streams. Returns 0 or -1. */
int cl_submit(cl_kernel *kernel, const cl_launch *launch);

/* The context in which the kernel runs. `launch` is NULL for one with no arguments or stream. Returns 0 or -1. */
int cl_choose_context(const cl_kernel *kernel, const cl_launch *launch, CUcontext *out);
/* That context's device. */
int cl_choose_device(const cl_kernel *kernel, const cl_launch *launch, int *out);

/* Raises the kernel's limits on this device to what the launch needs. Its context is current. Returns 0 or -1. */
int cl_raise_limits(cl_kernel *kernel, const cl_shape *shape, CUdevice device);

/* work_on_array(array, is_written, stream, work) calls work(address, bytes or -1, stream) in the context and in the
   order of streams that a launch on the array would have. */
PyObject *cl_work_on_array(PyObject *module, PyObject *args);

/* Raises CudaError for a launch that the driver refused, with the limit that it broke if one can be found.
   The launch's context, of this device, is current. Returns -1. */
CL_COLD int cl_launch_failed(const cl_kernel *kernel, const cl_shape *shape, CUdevice device, int status);

#endif
