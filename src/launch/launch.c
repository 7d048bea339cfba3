/* One call of a Kernel: reads its configuration and arguments, and launches it. */
#include "launch/launch.h"

#include "launch/arrays/torch_tensors.h"
#include "launch/by_value.h"
#include "launch/libraries.h"
#include "launch/objects.h"
#include "launch/signatures/lengths.h"
#include "values/arguments.h"
#include "values/errors.h"
#include "values/pointers.h"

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

int cl_read_setting(cl_shape *shape, cl_setting which, PyObject *object) {
    if (which == CL_SHARED)
        return count_from(object, &shape->shared) < 0 ? cl_error_at("shared") : 0;
    if (which != CL_CLUSTER)
        return which == CL_GRID ? dimensions_from("grid", object, shape->grid)
                                : dimensions_from("block", object, shape->block);
    memset(shape->cluster, 0, sizeof shape->cluster);
    if (object == Py_None)
        return 0;
    if (dimensions_from("cluster", object, shape->cluster) < 0)
        return -1;
    return shape->cluster[0] && shape->cluster[1] && shape->cluster[2]
               ? 0
               : cl_refuse(PyExc_ValueError, "cluster: expected sizes of at least 1");
}

static int flag_from(const char *name, PyObject *object, bool *out) {
    *out = object == Py_True;
    if (!object || PyBool_Check(object))
        return 0;
    cl_refuse_type("a bool", object);
    return cl_error_at(name);
}

CL_INLINE int read_stream(cl_ordering *ordering, PyObject *object) {
    ordering->is_given = ordering->is_settled = ordering->is_unvouched = object != Py_None;
    return object != Py_None && cl_stream_from(object, &ordering->stream) < 0 ? cl_error_at("stream") : 0;
}

[[gnu::noinline]] static int read_any_keywords(cl_launch *self, PyObject *const *values, PyObject *kwnames) {
    enum { STREAM, SHARED, CLUSTER, COOPERATIVE, PROGRAMMATIC, KEYWORDS };
    CL_SIGNATURE(signature, "launch", 0, "stream", "shared", "cluster", "cooperative", "programmatic");
    PyObject *given[KEYWORDS];
    if (cl_bind(&signature, values, 0, kwnames, given) < 0)
        return -1;
    if (given[STREAM] && read_stream(&self->arrays.ordering, given[STREAM]) < 0)
        return -1;
    if ((given[SHARED] && cl_read_setting(&self->shape, CL_SHARED, given[SHARED]) < 0) ||
        (given[CLUSTER] && cl_read_setting(&self->shape, CL_CLUSTER, given[CLUSTER]) < 0))
        return -1;
    if (flag_from("cooperative", given[COOPERATIVE], &self->shape.is_cooperative) < 0)
        return -1;
    return flag_from("programmatic", given[PROGRAMMATIC], &self->shape.is_programmatic);
}

CL_INLINE int read_keywords(cl_launch *self, PyObject *const *values, PyObject *kwnames) {
    PyObject *stream = CL_NAME("stream");
    if (PyTuple_GET_SIZE(kwnames) == 1 && PyTuple_GET_ITEM(kwnames, 0) == stream)
        return read_stream(&self->arrays.ordering, values[0]);
    return stream ? read_any_keywords(self, values, kwnames) : -1;
}

/* ---- The arguments ---- */

int cl_argument_failed(const cl_kernel *kernel, Py_ssize_t index) {
    return cl_error_at("argument %zd (%U)", index + 1, kernel->parameters.items[index].label);
}

/* Returns as cl_pointer_from does. */
CL_INLINE int read_argument(cl_launch *self, const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell) {
    if (parameter->passing != CL_PASS_POINTER)
        return CL_LIKELY(cl_by_value_quickly(parameter, object, cell)) ? 0 : cl_by_value(parameter, object, cell);
    if (parameter->length)
        *cl_extent_of(cell) = (cl_extent){CL_UNKNOWN};
    if (PyLong_CheckExact(object) && cl_long_read(object, &cell->i) && cell->i >= 0 &&
        cl_is_aligned(parameter, cell->u))
        return 0;
    return cl_pointer_from(&self->arrays, parameter, object, cell);
}

int cl_read_argument(cl_launch *self, const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell) {
    return read_argument(self, parameter, object, cell);
}

int cl_settle_place(const cl_kernel *kernel, cl_launch *self, bool follows, bool needs_device) {
    cl_launch_arrays *arrays = &self->arrays;
    int has_libraries = follows ? cl_has_libraries() : 0, device = 0;
    if (has_libraries < 0)
        return -1;
    if (has_libraries || (needs_device && !arrays->ordering.is_given)) {
        if (cl_choose_device(kernel, self, &device) < 0)
            return -1;
        arrays->device = device;
    }
    return has_libraries ? cl_add_library_streams(&arrays->ordering, device, kernel->context) : 0;
}

int cl_read_late(cl_launch *self, const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell, int round) {
    cl_protocol protocol;
    if (cl_protocol_of(object, &protocol) < 0)
        return -1;
    if (!round && protocol.source != CL_FROM_EXCHANGE)
        return 1;
    return (round ? cl_read_capsule : cl_read_exchange)(&self->arrays, parameter, &protocol, object, cell) < 0 ? -1 : 0;
}

[[gnu::noinline]] static int read_remaining(const cl_kernel *kernel, cl_launch *self, PyObject *const *objects,
                                            char *block) {
    for (int round = 0; round < 2; round++) {
        for (Py_ssize_t i = 0; i < kernel->parameters.count; i++) {
            const cl_kernel_parameter *parameter = &kernel->parameters.items[i];
            void *cell = block + parameter->offset;
            int outcome = self->arguments[i] ? 0 : cl_read_late(self, parameter, objects[i], cell, round);
            if (outcome < 0)
                return cl_argument_failed(kernel, i);
            self->arguments[i] = outcome ? NULL : cell;
        }
    }
    return 0;
}

CL_INLINE int read_arguments(const cl_kernel *kernel, cl_launch *self, PyObject *const *objects) {
    const cl_kernel_parameter *parameters = kernel->parameters.items;
    Py_ssize_t count = kernel->parameters.count;
    size_t slots = 3 * count + CL_LIBRARY_COUNT;
    void **arguments = (void **)cl_arena_allocate(&self->arrays.arena, slots * sizeof(void *) + kernel->block_size);
    if (!arguments)
        return -1;
    self->arguments = arguments;
    self->arrays.written = (PyObject **)(arguments + count);
    self->arrays.ordering.others = (CUstream *)(arguments + 2 * count);
    char *block = (char *)(arguments + slots);
    bool is_complete = true;
    for (Py_ssize_t i = 0; i < count; i++) {
        arguments[i] = block + parameters[i].offset;
        int outcome = read_argument(self, &parameters[i], objects[i], arguments[i]);
        if (CL_UNLIKELY(outcome)) {
            if (outcome < 0)
                return cl_argument_failed(kernel, i);
            arguments[i] = NULL;
            is_complete = false;
        }
    }
    bool follows = cl_follows_libraries(&self->arrays.ordering);
    if ((follows || !is_complete) && (cl_settle_place(kernel, self, follows, !is_complete) < 0 ||
                                      (!is_complete && read_remaining(kernel, self, objects, block) < 0)))
        return -1;
    return kernel->parameters.has_lengths ? cl_lengths_check(&kernel->parameters, arguments) : 0;
}

int cl_read_arguments(const cl_kernel *kernel, cl_launch *self, PyObject *const *objects) {
    return read_arguments(kernel, self, objects);
}

/* ---- The call ---- */

CL_INLINE int read_configuration(cl_kernel *kernel, cl_launch *self, PyObject *const *args, Py_ssize_t nargs,
                                 PyObject *kwnames) {
    if (CL_UNLIKELY(!kernel->handle) && cl_kernel_load(kernel) < 0)
        return -1;
    if (CL_UNLIKELY(nargs != 2 + kernel->parameters.count))
        return cl_refuse(PyExc_TypeError,
                         "expected a grid, a block and %zd arguments by position, got %zd values in all",
                         kernel->parameters.count, nargs);
    if (dimensions_from("grid", args[0], self->shape.grid) < 0 ||
        dimensions_from("block", args[1], self->shape.block) < 0)
        return -1;
    return kwnames ? read_keywords(self, args + nargs, kwnames) : 0;
}

int cl_read_configuration(cl_kernel *kernel, cl_launch *self, PyObject *const *args, Py_ssize_t nargs,
                          PyObject *kwnames) {
    return read_configuration(kernel, self, args, nargs, kwnames);
}

static CL_COLD int note_stream(const cl_launch *self) {
    PyObject *stream = PyLong_FromVoidPtr(self->arrays.ordering.stream);
    int outcome = stream ? PyList_Append(self->arrays.notes, stream) : -1;
    Py_XDECREF(stream);
    return outcome;
}

PyObject *cl_kernel_launch(PyObject *object, PyObject *const *args, size_t nargsf, PyObject *kwnames, PyObject *notes) {
    cl_kernel *kernel = (cl_kernel *)object;
    alignas(16) char scratch[2048];
    cl_launch self;
    cl_launch_start(kernel, &self, (cl_arena){scratch, scratch + sizeof scratch, NULL}, notes);
    bool failed = read_configuration(kernel, &self, args, PyVectorcall_NARGS(nargsf), kwnames) < 0 ||
                  read_arguments(kernel, &self, args + 2) < 0 || (CL_UNLIKELY(notes) && note_stream(&self) < 0) ||
                  (cl_has_blocks(&self.shape) && cl_submit(kernel, &self) < 0);
    if (CL_UNLIKELY(failed))
        cl_error_at("%U()", kernel->name);
    if (self.arrays.arena.entries)
        cl_arena_release(&self.arrays.arena);
    return failed ? NULL : Py_NewRef(Py_None);
}

/* ---- Other work on an array ---- */

static int work_in_context(const cl_launch *self, PyObject *work) {
    cl_value *cell = self->arguments[0];
    if (cl_order_before(&self->arrays.ordering) < 0)
        return -1;
    PyObject *result =
        PyObject_CallFunction(work, "KLK", (unsigned long long)cell[0].u, (long long)cl_extent_of(cell)->bits >> 3,
                              (unsigned long long)(uintptr_t)self->arrays.ordering.stream);
    Py_XDECREF(result);
    return !result || cl_torch_note_writes(&self->arrays) < 0 ? -1 : cl_order_after(&self->arrays.ordering);
}

PyObject *cl_work_on_array(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *array, *stream, *work;
    int is_written;
    if (!PyArg_ParseTuple(args, "OpOO:work_on_array", &array, &is_written, &stream, &work))
        return NULL;
    cl_kernel_parameter parameter = {.is_const = !is_written, .alignment = 1, .length = &(cl_step){CL_STEP_END}};
    if (!(parameter.label = CL_NAME("the array")))
        return NULL;
    const cl_kernel kernel = {.parameters = {&parameter, 1}, .block_size = sizeof(cl_value) + sizeof(cl_extent)};
    cl_launch self;
    CUcontext context;
    cl_launch_start(&kernel, &self, (cl_arena){}, NULL);
    int outcome = -1;
    if (read_stream(&self.arrays.ordering, stream) == 0 && cl_read_arguments(&kernel, &self, &array) == 0 &&
        cl_choose_context(&kernel, &self, &context) == 0 && CL_DRIVER(cuCtxPushCurrent, context) == 0) {
        outcome = work_in_context(&self, work);
        outcome = CL_DRIVER_FINALLY(outcome, cuCtxPopCurrent, &context);
    }
    cl_arena_release(&self.arrays.arena);
    return outcome < 0 ? NULL : Py_NewRef(Py_None);
}
