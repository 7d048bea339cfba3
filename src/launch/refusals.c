/* Says which limit a launch broke. The driver is the judge, and this runs only after it has refused. */
#include "launch/launch.h"

typedef struct {
    const cl_shape *shape;
    CUfunction function;
    CUdevice device;
} refusal;

/* These give 0 where the driver has no answer, and no check takes that for a limit. */
static unsigned device_fact(const refusal *self, int attribute) {
    int value = 0;
    if (CL_DRIVER(cuDeviceGetAttribute, &value, (CUdevice_attribute)attribute, self->device) < 0)
        PyErr_Clear();
    return (unsigned)value;
}

static unsigned function_fact(const refusal *self, int attribute) {
    int value = 0;
    if (CL_DRIVER(cuFuncGetAttribute, &value, (CUfunction_attribute)attribute, self->function) < 0)
        PyErr_Clear();
    return (unsigned)value;
}

static bool exceeds(uint64_t value, uint64_t limit) { return limit && value > limit; }

static unsigned long long volume(const unsigned *sizes) { return cl_times(cl_times(sizes[0], sizes[1]), sizes[2]); }

#define SIZES(sizes) (sizes)[0], (sizes)[1], (sizes)[2]

/* Each check returns the words for what it found. NULL without an exception means that it found nothing. */

/* The device's attributes for y and z follow that for x. */
static PyObject *check_axes(const refusal *self, const char *name, const unsigned *sizes, int attribute) {
    for (int axis = 0; axis < 3; axis++) {
        unsigned most = device_fact(self, attribute + axis);
        if (!sizes[axis] || exceeds(sizes[axis], most))
            return PyUnicode_FromFormat("%s: the device takes 1 to %u along %c, got (%u, %u, %u)", name, most,
                                        'x' + axis, SIZES(sizes));
    }
    return NULL;
}

static PyObject *check_grid(const refusal *self) {
    return check_axes(self, "grid", self->shape->grid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
}

static PyObject *check_block(const refusal *self) {
    const unsigned *block = self->shape->block;
    unsigned most = device_fact(self, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    if (exceeds(volume(block), most))
        return PyUnicode_FromFormat("block: the device takes at most %u threads, got %llu as (%u, %u, %u)", most,
                                    volume(block), SIZES(block));
    return check_axes(self, "block", block, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
}

/* The driver reports the lesser of two limits. It was the registers' if four more warps, one for each quarter of a
   multiprocessor, would find none; a thread gets its registers eight at a time. */
static PyObject *check_bounds(const refusal *self) {
    unsigned most = function_fact(self, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    const unsigned *block = self->shape->block;
    if (!exceeds(volume(block), most))
        return NULL;
    unsigned registers = function_fact(self, CU_FUNC_ATTRIBUTE_NUM_REGS);
    if (most % 128 == 0 && exceeds((uint64_t)(most + 128) * ((registers + 7) & ~7U),
                                   device_fact(self, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)))
        return PyUnicode_FromFormat(
            "block: the kernel's %u registers for each thread, and any __launch_bounds__, allow "
            "at most %u threads, got %llu as (%u, %u, %u)",
            registers, most, volume(block), SIZES(block));
    return PyUnicode_FromFormat(
        "block: the kernel's __launch_bounds__ allow at most %u threads, got %llu as (%u, %u, %u)", most, volume(block),
        SIZES(block));
}

static PyObject *check_shared(const refusal *self) {
    unsigned most = function_fact(self, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    if (!exceeds(self->shape->shared, most))
        return NULL;
    return PyUnicode_FromFormat("shared: the function's limit has been set to %u bytes, got %u", most,
                                self->shape->shared);
}

static PyObject *check_cluster(const refusal *self) {
    const cl_shape *shape = self->shape;
    unsigned required[3];
    for (int axis = 0; axis < 3; axis++)
        required[axis] = function_fact(self, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis);
    if (shape->cluster[0] && required[0] && memcmp(required, shape->cluster, sizeof required) != 0)
        return PyUnicode_FromFormat("cluster: the kernel's __cluster_dims__ are (%u, %u, %u), got (%u, %u, %u)",
                                    SIZES(required), SIZES(shape->cluster));
    const unsigned *cluster = shape->cluster[0] ? shape->cluster : required;
    for (int axis = 0; axis < 3; axis++)
        if (cluster[axis] && shape->grid[axis] % cluster[axis])
            return PyUnicode_FromFormat("grid: expected a multiple of the cluster (%u, %u, %u), got (%u, %u, %u)",
                                        SIZES(cluster), SIZES(shape->grid));
    CUlaunchConfig config = {SIZES(shape->grid), SIZES(shape->block), shape->shared};
    int most = 0;
    if (cluster[0] && CL_DRIVER(cuOccupancyMaxPotentialClusterSize, &most, self->function, &config) < 0)
        PyErr_Clear();
    if (!exceeds(volume(cluster), (unsigned)most))
        return NULL;
    return PyUnicode_FromFormat("cluster: the device takes at most %d of these blocks, got %llu as (%u, %u, %u)", most,
                                volume(cluster), SIZES(cluster));
}

static PyObject *check_cooperative(const refusal *self) {
    const cl_shape *shape = self->shape;
    int each = 0;
    if (shape->is_cooperative && CL_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, &each, self->function,
                                           (int)volume(shape->block), shape->shared) < 0)
        PyErr_Clear();
    unsigned most = (unsigned)each * device_fact(self, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    if (!exceeds(volume(shape->grid), most))
        return NULL;
    return PyUnicode_FromFormat("grid: the device holds at most %u of these blocks at once, as a cooperative launch "
                                "needs, got %llu as (%u, %u, %u)",
                                most, volume(shape->grid), SIZES(shape->grid));
}

static PyObject *find_reason(const cl_kernel *kernel, refusal *self, int status) {
    static PyObject *(*const checks[])(const refusal *) = {check_grid,   check_block,   check_bounds,
                                                           check_shared, check_cluster, check_cooperative};
    if (status == CUDA_ERROR_NO_BINARY_FOR_GPU)
        return PyUnicode_FromFormat("the code was not compiled for device %d, which is sm_%u%u", self->device,
                                    device_fact(self, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                    device_fact(self, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
    if (status != CUDA_ERROR_INVALID_VALUE && status != CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES &&
        status != CUDA_ERROR_INVALID_CLUSTER_SIZE && status != CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
        return NULL;
    if (cl_kernel_function(kernel, &self->function) < 0) {
        PyErr_Clear();
        return NULL;
    }
    PyObject *reason = NULL;
    for (size_t i = 0; !reason && !PyErr_Occurred() && i < sizeof checks / sizeof *checks; i++)
        reason = checks[i](self);
    return reason;
}

int cl_launch_failed(const cl_kernel *kernel, const cl_shape *shape, CUdevice device, int status) {
    refusal self = {shape, NULL, device};
    PyObject *reason = find_reason(kernel, &self, status);
    if (!PyErr_Occurred())
        cl_driver_failed_because("cuLaunchKernelEx", status, reason);
    Py_XDECREF(reason);
    return -1;
}
