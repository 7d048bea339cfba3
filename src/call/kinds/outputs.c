/* Kinds for outputs that need more room than a cell. */
#include "call/kinds/kinds.h"

#include "structs/arrays.h"
#include "structs/members.h"
#include "values/errors.h"
#include "values/values.h"

/* No CUDA result comes near this, while a list of so many objects would take gigabytes. */
enum { MOST_ITEMS = 1 << 26, FEW_ITEMS = 1 << 16 };

/* Asks for all that a long result will take in one piece, and touches none of it. Where memory is limited that fails
   at once, and not after the call, with the last of it used up by small objects. */
static int check_memory(const cl_type *type, uint64_t count) {
    const cl_type *item = type->form == CL_ARRAY ? type->item : NULL;
    bool is_list = item && !(type->flags & (CL_AS_NUMPY | CL_AS_MEMORYVIEW | CL_AS_STRUCTS));
    size_t each = !is_list ? 0 : item->form == CL_STRUCT ? 2 * sizeof(cl_struct) : sizeof(cl_handle);
    uint64_t bytes = item ? cl_plus(cl_room(item, count), cl_times(count, item->size + each)) : count;
    void *trial = PyMem_RawCalloc(1, bytes);
    PyMem_RawFree(trial);
    return trial ? 0
                 : cl_refuse(PyExc_MemoryError, "a count of %llu needs about %llu MiB, which are not to be had",
                             (unsigned long long)count, (unsigned long long)(bytes >> 20));
}

/* Works out how much room the output needs. Returns as cl_kind.prepare does. */
static int measure(cl_frame *frame, const cl_parameter *parameter, int index) {
    int outcome = cl_frame_length(frame, parameter, &frame->sizes[index]);
    if (outcome)
        return outcome;
    if (!parameter->query && frame->sizes[index] > MOST_ITEMS)
        return cl_refuse(PyExc_ValueError, "expected a count from 0 to %d, got %lld", MOST_ITEMS,
                         (long long)frame->sizes[index]);
    if (frame->sizes[index] > FEW_ITEMS && check_memory(parameter->type, frame->sizes[index]) < 0)
        return -1;
    return cl_frame_set_count(frame, parameter, frame->sizes[index]);
}

static uint64_t filled(const cl_frame *frame, const cl_parameter *parameter, int index) {
    uint64_t room = frame->sizes[index];
    return parameter->filled ? Py_MIN(parameter->filled(frame->values), room) : room;
}

/* ---- One struct ---- */

static int take_struct(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *Py_UNUSED(object)) {
    const cl_type *type = parameter->detail && cl_major == 12 ? parameter->detail : parameter->type;
    cl_struct *output = cl_struct_new(&type->cls->type, 1);
    if (cl_arena_keep(&frame->arena, (PyObject *)output) < 0)
        return -1;
    frame->objects[index] = (PyObject *)output;
    frame->values[index].p = output->data;
    cl_struct_initialise(type, output->data, true);
    return 0;
}

static PyObject *give_struct(cl_frame *frame, const cl_parameter *parameter, int index) {
    PyObject *output = frame->objects[index];
    if (parameter->type->flags & CL_HAS_LISTS && cl_struct_adopt_lists((cl_struct *)output, true) < 0)
        return NULL;
    return Py_NewRef(output);
}

const cl_kind cl_kind_struct_out = {.take = take_struct, .give = give_struct};

/* ---- Arrays ---- */

static int prepare_array(cl_frame *frame, const cl_parameter *parameter, int index) {
    int outcome = measure(frame, parameter, index);
    if (outcome)
        return outcome;
    const cl_type *item = parameter->type->item;
    uint64_t count = frame->sizes[index];
    char *items = NULL;
    /* A null array is how CUDA is asked for the count alone. A library that wants one even then may write to it. */
    uint64_t room = count ? count : (parameter->flags & CL_REQUIRED) != 0;
    if (room && !(items = cl_arena_zeroed(&frame->arena, cl_room(item, room))))
        return -1;
    for (uint64_t i = 0; item->flags & CL_VERSIONED && i < count; i++)
        cl_struct_initialise(item, items + i * item->size, true);
    frame->values[index].p = items;
    return 0;
}

static PyObject *give_array(cl_frame *frame, const cl_parameter *parameter, int index) {
    return cl_array_to(parameter->type, frame->values[index].p, filled(frame, parameter, index));
}

const cl_kind cl_kind_array_out = {.prepare = prepare_array, .give = give_array};

/* ---- Bytes and strings ---- */

static int prepare_bytes(cl_frame *frame, const cl_parameter *parameter, int index) {
    int outcome = measure(frame, parameter, index);
    if (outcome)
        return outcome;
    uint64_t size = frame->sizes[index];
    frame->objects[index] = NULL;
    if (parameter->type->form == CL_STRING || parameter->filled || !size) {
        frame->values[index].p = cl_arena_zeroed(&frame->arena, cl_plus(size, 1));
        return frame->values[index].p ? 0 : -1;
    }
    /* All of it comes out, so the library writes straight into the result. */
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    if (cl_arena_keep(&frame->arena, bytes) < 0)
        return -1;
    frame->objects[index] = bytes;
    frame->values[index].p = memset(PyBytes_AS_STRING(bytes), parameter->fallback, size);
    return 0;
}

static PyObject *give_bytes(cl_frame *frame, const cl_parameter *parameter, int index) {
    if (frame->objects[index])
        return Py_NewRef(frame->objects[index]);
    const char *text = frame->values[index].p;
    uint64_t size = filled(frame, parameter, index);
    return cl_text_to(parameter->type, text, parameter->type->form == CL_STRING ? strnlen(text, size) : size);
}

const cl_kind cl_kind_bytes_out = {.prepare = prepare_bytes, .give = give_bytes};

/* ---- Memory that the library owns ---- */

static int take_borrowed(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index,
                         PyObject *Py_UNUSED(object)) {
    frame->cells[index].p = NULL;
    frame->values[index].p = &frame->cells[index];
    return 0;
}

static PyObject *give_borrowed(cl_frame *frame, const cl_parameter *parameter, int index) {
    const void *items = frame->cells[index].p;
    uint64_t count = items ? parameter->filled(frame->values) : 0;
    return parameter->type->form == CL_ARRAY ? cl_array_to(parameter->type, items, count)
                                             : cl_text_to(parameter->type, items, count);
}

const cl_kind cl_kind_borrowed_out = {.take = take_borrowed, .give = give_borrowed};
