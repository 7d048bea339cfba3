/* One call of a Kernel: reads its configuration and arguments, and launches it. */
#include "kernel.h"

#include "arguments.h"
#include "by_value.h"
#include "device_arrays.h"
#include "errors.h"
#include "objects.h"

enum { PORTABLE_CLUSTER_SIZE = 8 };

typedef struct {
    unsigned grid[3], block[3], cluster[3]; /* cluster[0] is 0 when none was asked for */
    unsigned shared;
    bool is_cooperative, is_programmatic;
    void **arguments;
    cl_launch_arrays arrays;
} launch;

/* ---- The configuration ---- */

static const cl_type count_type = {"unsigned int", CL_RANGE(unsigned)};

CL_INLINE int count_from(PyObject *object, unsigned *out) {
    cl_value value;
    if (CL_UNLIKELY(!cl_long_fits(&count_type, object, &value)) && cl_integer_from(&count_type, object, &value) < 0)
        return -1;
    *out = (unsigned)value.u;
    return 0;
}

static int dimensions_from_sequence(PyObject *object, unsigned *out) {
    PyObject *items = PySequence_Tuple(object);
    if (!items)
        return -1;
    Py_ssize_t count = PyTuple_GET_SIZE(items);
    int outcome = count >= 1 && count <= 3 ? 0 : cl_refuse(PyExc_ValueError, "expected 1 to 3 sizes, got %zd", count);
    for (Py_ssize_t i = 0; outcome == 0 && i < count; i++)
        outcome = count_from(PyTuple_GET_ITEM(items, i), &out[i]);
    Py_DECREF(items);
    return outcome;
}

CL_INLINE int dimensions_from(const char *name, PyObject *object, unsigned *out) {
    out[0] = out[1] = out[2] = 1;
    bool is_sequence = PyTuple_Check(object) || PyList_Check(object);
    return (is_sequence ? dimensions_from_sequence(object, out) : count_from(object, out)) < 0 ? cl_error_at(name) : 0;
}

static int flag_from(const char *name, PyObject *object, bool *out) {
    *out = object == Py_True;
    if (!object || PyBool_Check(object))
        return 0;
    cl_refuse_type("a bool", object);
    return cl_error_at(name);
}

CL_INLINE int read_stream(cl_ordering *ordering, PyObject *object) {
    ordering->is_given = ordering->is_settled = object != Py_None;
    return object != Py_None && cl_stream_from(object, &ordering->stream) < 0 ? cl_error_at("stream") : 0;
}

static __attribute__((noinline)) int read_any_keywords(launch *self, PyObject *const *values, PyObject *kwnames) {
    enum { STREAM, SHARED, CLUSTER, COOPERATIVE, PROGRAMMATIC, KEYWORDS };
    CL_SIGNATURE(signature, "launch", 0, "stream", "shared", "cluster", "cooperative", "programmatic");
    PyObject *given[KEYWORDS];
    if (cl_bind(&signature, values, 0, kwnames, given) < 0)
        return -1;
    if (given[STREAM] && read_stream(&self->arrays.ordering, given[STREAM]) < 0)
        return -1;
    if (given[SHARED] && count_from(given[SHARED], &self->shared) < 0)
        return cl_error_at("shared");
    if (given[CLUSTER] && given[CLUSTER] != Py_None) {
        if (dimensions_from("cluster", given[CLUSTER], self->cluster) < 0)
            return -1;
        if (!self->cluster[0] || !self->cluster[1] || !self->cluster[2])
            return cl_refuse(PyExc_ValueError, "cluster: expected sizes of at least 1");
    }
    if (flag_from("cooperative", given[COOPERATIVE], &self->is_cooperative) < 0)
        return -1;
    return flag_from("programmatic", given[PROGRAMMATIC], &self->is_programmatic);
}

CL_INLINE int read_keywords(launch *self, PyObject *const *values, PyObject *kwnames) {
    PyObject *stream = CL_NAME("stream");
    if (PyTuple_GET_SIZE(kwnames) == 1 && PyTuple_GET_ITEM(kwnames, 0) == stream)
        return read_stream(&self->arrays.ordering, values[0]);
    return stream ? read_any_keywords(self, values, kwnames) : -1;
}

/* ---- The arguments ---- */

static CL_COLD int argument_failed(const cl_kernel *kernel, Py_ssize_t index) {
    return cl_error_at("argument %zd (%U)", index + 1, kernel->parameters.items[index].label);
}

/* Returns as cl_pointer_from does. */
CL_INLINE int read_argument(launch *self, const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell) {
    if (parameter->passing != CL_PASS_POINTER)
        return CL_LIKELY(cl_by_value_quickly(parameter, object, cell)) ? 0 : cl_by_value(parameter, object, cell);
    if (PyLong_CheckExact(object) && cl_long_read(object, &cell->i) && cell->i >= 0 &&
        cl_is_aligned(parameter, cell->u))
        return 0;
    return cl_pointer_from(&self->arrays, parameter, object, cell, false);
}

CL_INLINE int read_arguments(const cl_kernel *kernel, launch *self, PyObject *const *objects) {
    const cl_kernel_parameter *parameters = kernel->parameters.items;
    Py_ssize_t count = kernel->parameters.count;
    void **arguments = (void **)cl_arena_allocate(&self->arrays.arena, 2 * count * sizeof(void *) + kernel->block_size);
    if (!arguments)
        return -1;
    self->arguments = arguments;
    self->arrays.ordering.others = (CUstream *)(arguments + count);
    char *block = (char *)(arguments + 2 * count);
    bool is_complete = true;
    for (Py_ssize_t i = 0; i < count; i++) {
        arguments[i] = block + parameters[i].offset;
        int outcome = read_argument(self, &parameters[i], objects[i], arguments[i]);
        if (CL_UNLIKELY(outcome)) {
            if (outcome < 0)
                return argument_failed(kernel, i);
            arguments[i] = NULL;
            is_complete = false;
        }
    }
    for (Py_ssize_t i = 0; CL_UNLIKELY(!is_complete) && i < count; i++) {
        if (arguments[i])
            continue;
        arguments[i] = block + parameters[i].offset;
        if (cl_pointer_from(&self->arrays, &parameters[i], objects[i], arguments[i], true) < 0)
            return argument_failed(kernel, i);
    }
    return 0;
}

/* ---- The launch ---- */

/* Returns the driver's status. */
CL_INLINE int submit(const cl_kernel *kernel, const launch *self) {
    CUlaunchAttribute attributes[3], *next = attributes;
    if (self->cluster[0])
        *next++ = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                      .value.clusterDim = {self->cluster[0], self->cluster[1], self->cluster[2]}};
    if (self->is_cooperative)
        *next++ = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    if (self->is_programmatic)
        *next++ = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                      .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {self->grid[0],  self->grid[1],
                             self->grid[2],  self->block[0],
                             self->block[1], self->block[2],
                             self->shared,   self->arrays.ordering.stream,
                             attributes,     (unsigned)(next - attributes)};
    return CL_DRIVER_STATUS(cuLaunchKernelEx, &config, kernel->function, self->arguments, NULL);
}

/* Always to the most that the device allows, so that threads which race cannot lower it for each other. */
static int raise_shared_limit(cl_kernel *kernel, unsigned needed) {
    int most = 0, fixed = 0;
    if (CL_DRIVER(cuDeviceGetAttribute, &most, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kernel->device) <
            0 ||
        CL_DRIVER(cuFuncGetAttribute, &fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel->function) < 0)
        return -1;
    int limit = most - fixed;
    if ((int64_t)needed > limit)
        return cl_refuse(PyExc_ValueError, "shared: the device has %d bytes for this kernel, not %u", limit, needed);
    if (CL_DRIVER(cuFuncSetAttribute, kernel->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, limit) < 0)
        return -1;
    kernel->shared_limit = (unsigned)limit;
    return 0;
}

CL_INLINE bool needs_large_clusters(const cl_kernel *kernel, const launch *self) {
    return self->cluster[0] && !kernel->allows_large_clusters &&
           cl_times(cl_times(self->cluster[0], self->cluster[1]), self->cluster[2]) > PORTABLE_CLUSTER_SIZE;
}

static int prepare_and_submit(cl_kernel *kernel, const launch *self) {
    if (self->shared > kernel->shared_limit && raise_shared_limit(kernel, self->shared) < 0)
        return -1;
    if (needs_large_clusters(kernel, self)) {
        if (CL_DRIVER(cuFuncSetAttribute, kernel->function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1) < 0)
            return -1;
        kernel->allows_large_clusters = true;
    }
    if (cl_order_before(&self->arrays.ordering) < 0 || cl_driver_check("cuLaunchKernelEx", submit(kernel, self)) < 0)
        return -1;
    return cl_order_after(&self->arrays.ordering);
}

static CL_COLD int run_in_context(cl_kernel *kernel, const launch *self) {
    if (CL_DRIVER(cuCtxPushCurrent, kernel->context) < 0)
        return -1;
    int outcome = prepare_and_submit(kernel, self);
    CUcontext popped;
    return CL_DRIVER_FINALLY(outcome, cuCtxPopCurrent, &popped);
}

CL_INLINE int run(cl_kernel *kernel, const launch *self) {
    if (CL_UNLIKELY(!self->grid[0] || !self->grid[1] || !self->grid[2]))
        return 0;
    if (CL_UNLIKELY(cl_ordering_is_needed(&self->arrays.ordering) || self->shared > kernel->shared_limit ||
                    needs_large_clusters(kernel, self)))
        return run_in_context(kernel, self);
    /* A default stream is that of the thread's context. If that is none or another, the driver launches nothing
       and says so, which spares every other launch the question. */
    int status = submit(kernel, self);
    if (CL_UNLIKELY(status == CUDA_ERROR_INVALID_CONTEXT || status == CUDA_ERROR_INVALID_HANDLE))
        return run_in_context(kernel, self);
    return cl_driver_check("cuLaunchKernelEx", status);
}

CL_INLINE int read_call(const cl_kernel *kernel, launch *self, PyObject *const *args, Py_ssize_t nargs,
                        PyObject *kwnames) {
    if (CL_UNLIKELY(nargs != 2 + kernel->parameters.count))
        return cl_refuse(PyExc_TypeError,
                         "expected a grid, a block and %zd arguments by position, got %zd values in all",
                         kernel->parameters.count, nargs);
    if (dimensions_from("grid", args[0], self->grid) < 0 || dimensions_from("block", args[1], self->block) < 0 ||
        (kwnames && read_keywords(self, args + nargs, kwnames) < 0))
        return -1;
    return read_arguments(kernel, self, args + 2);
}

PyObject *cl_kernel_launch(PyObject *object, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    cl_kernel *kernel = (cl_kernel *)object;
    _Alignas(16) char scratch[2048];
    /* Member by member: GCC zeroes the whole struct with a string instruction, which is slow to start. */
    launch self;
    self.cluster[0] = self.shared = 0;
    self.is_cooperative = self.is_programmatic = false;
    self.arrays.device = kernel->device;
    self.arrays.ordering = (cl_ordering){0};
    self.arrays.arena = (cl_arena){scratch, scratch + sizeof scratch, NULL};
    self.arrays.asked = NULL;
    bool failed = read_call(kernel, &self, args, PyVectorcall_NARGS(nargsf), kwnames) < 0 || run(kernel, &self) < 0;
    if (CL_UNLIKELY(failed))
        cl_error_at("%U()", kernel->name);
    if (self.arrays.arena.entries)
        cl_arena_release(&self.arrays.arena);
    return failed ? NULL : Py_NewRef(Py_None);
}
