/* Kinds for pointers that the caller supplies. */
#include "call/kinds/kinds.h"

#include "structs/arrays.h"
#include "structs/members.h"
#include "values/errors.h"
#include "values/values.h"

int cl_take_later(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index, PyObject *object) {
    frame->objects[index] = object;
    return 0;
}

static void set_span(cl_frame *frame, int index, cl_span span) {
    frame->values[index].p = span.address;
    frame->sizes[index] = span.size;
}

/* ---- Cells ---- */

static int take_cell(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    bool is_null = object == Py_None && parameter->flags & CL_OPTIONAL;
    frame->values[index].p = is_null ? NULL : &frame->cells[index];
    frame->cells[index].i = parameter->fallback;
    return object && !is_null ? cl_value_from(parameter->type, object, &frame->cells[index]) : 0;
}

static PyObject *give_cell(cl_frame *frame, const cl_parameter *parameter, int index) {
    return frame->values[index].p ? cl_value_to(parameter->type, &frame->cells[index]) : Py_NewRef(Py_None);
}

const cl_kind cl_kind_cell = {.take = take_cell, .give = give_cell};

/* ---- Bytes and text ---- */

static int take_buffer(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    cl_span span;
    cl_arena *arena = &frame->arena;
    if (parameter->flags & CL_RETAINED && cl_is_buffer(object) &&
        (cl_frame_retain(frame, object) < 0 || !(arena = cl_frame_lasting_arena(frame))))
        return -1;
    if (cl_span_from(arena, object, parameter->flags, &span) < 0)
        return -1;
    set_span(frame, index, span);
    return parameter->flags & CL_SETS_COUNT ? cl_frame_set_count(frame, parameter, span.size) : 0;
}

static int prepare_buffer(cl_frame *frame, const cl_parameter *parameter, int index) {
    if (frame->sizes[index] == CL_UNKNOWN) {
        bool is_followed = parameter->length || parameter->query || parameter->kind == &cl_kind_image;
        return is_followed ? cl_frame_check_address(frame, parameter, index) : 0;
    }
    uint64_t needed;
    int outcome = cl_frame_length(frame, parameter, &needed);
    return outcome ? outcome : cl_check_bytes(frame->sizes[index], needed);
}

static PyObject *give_address(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index) {
    return PyLong_FromVoidPtr(frame->values[index].p);
}

const cl_kind cl_kind_buffer = {.take = take_buffer, .prepare = prepare_buffer, .give = give_address};

static int take_text(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    cl_span span;
    if (cl_text_from(&frame->arena, object, parameter->flags, &span) < 0)
        return -1;
    set_span(frame, index, span);
    return 0;
}

const cl_kind cl_kind_text = {.take = take_text, .prepare = prepare_buffer};

/* A binary image has a NUL among its first bytes; a buffer with none is text, which must end with one. */
static int take_whole_image(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    if (!PyUnicode_Check(object)) {
        if (take_buffer(frame, parameter, index, object) < 0)
            return -1;
        uint64_t size = frame->sizes[index];
        if (size == CL_UNKNOWN || PyBytes_Check(object) || (size && memchr(frame->values[index].p, 0, size)))
            return 0;
    }
    cl_span span;
    bool lasts = parameter->flags & CL_RETAINED;
    cl_arena *arena = lasts ? cl_frame_lasting_arena(frame) : &frame->arena;
    if (!arena || (lasts && cl_frame_retain(frame, object) < 0) || cl_text_from(arena, object, 0, &span) < 0)
        return -1;
    set_span(frame, index, (cl_span){span.address, span.size + 1});
    return 0;
}

static int take_image(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    frame->objects[index] = object;
    if (take_whole_image(frame, parameter, index, object) < 0)
        return -1;
    cl_span span = {frame->values[index].p, frame->sizes[index]};
    if (parameter->flags & CL_SKIPS_MARK)
        cl_span_skip_mark(&span);
    set_span(frame, index, span);
    return 0;
}

/* As in C, the size of a text may count the NUL that follows a bytes object. */
static int prepare_image(cl_frame *frame, const cl_parameter *parameter, int index) {
    uint64_t size = frame->sizes[index];
    bool counts_end = size != CL_UNKNOWN && parameter->length && parameter->length(frame->values) == size + 1;
    return counts_end && PyBytes_Check(frame->objects[index]) ? 0 : prepare_buffer(frame, parameter, index);
}

const cl_kind cl_kind_image = {.take = take_image, .prepare = prepare_image};

/* ---- Structs and arrays ---- */

static int take_raw_address(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    cl_span span;
    if (cl_span_from(&frame->arena, object, parameter->flags & (CL_REQUIRED | CL_WRITTEN), &span) < 0)
        return -1;
    const cl_type *item = parameter->type->form == CL_ARRAY ? parameter->type->item : parameter->type;
    set_span(frame, index, (cl_span){span.address, span.size == CL_UNKNOWN ? span.size : span.size / item->size});
    return 0;
}

static int take_structs(cl_frame *frame, const cl_parameter *parameter, int index, const cl_type *type,
                        PyObject *object) {
    cl_struct *given = cl_struct_from(type, object);
    if (!given || (parameter->flags & CL_WRITTEN && cl_struct_check_writable(given) < 0))
        return -1;
    cl_place place = cl_struct_place(given);
    uint64_t count = (uint64_t)given->count;
    /* The check holds for a private copy even if another thread changes the struct during the call. */
    bool is_written = parameter->flags & CL_WRITTEN;
    bool is_read = type->flags & CL_HAS_POINTERS || (type->flags & CL_VERSIONED && !is_written);
    bool copies = is_read && given->memory && !(is_written && type != parameter->type);
    char *data = copies ? cl_arena_allocate(&frame->arena, cl_room(type, count)) : place.data;
    if (copies && !data)
        return -1;
    frame->objects[index] = object;
    set_span(frame, index, (cl_span){data, given->memory ? count : CL_UNKNOWN});
    if (is_read && cl_read_structs(frame, type, place, count, data, is_written) < 0)
        return -1;
    for (uint64_t i = 0; type->flags & CL_VERSIONED && i < count; i++)
        cl_struct_initialise(type, data + i * type->size, false);
    frame->cells[index].p = copies && is_written ? frame->readings : NULL;
    return 0;
}

static bool stands_for_address(const cl_parameter *parameter, PyObject *object) {
    return parameter->flags & CL_TAKES_ADDRESS &&
           (PyLong_CheckExact(object) ||
            (PyIndex_Check(object) && !cl_is_buffer(object) && !PySequence_Check(object) && !cl_is_handle(object)));
}

static int take_struct(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    const cl_type *type = parameter->type;
    frame->objects[index] = NULL;
    frame->cells[index].p = NULL;
    if (!Py_IS_TYPE(object, &type->cls->type) &&
        ((object == Py_None && !(parameter->flags & CL_REQUIRED)) || stands_for_address(parameter, object)))
        return take_raw_address(frame, parameter, index, object) < 0 ? -1
                                                                     : cl_frame_check_address(frame, parameter, index);
    return take_structs(frame, parameter, index, parameter->type, object) < 0 ? -1
                                                                              : cl_check_items(frame->sizes[index], 1);
}

static int finish_struct(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index) {
    cl_struct *given = (cl_struct *)frame->objects[index];
    const cl_reading *reading = frame->cells[index].p;
    return given && (!reading || reading->has_changed) ? cl_struct_adopt_lists(given, false) : 0;
}

const cl_kind cl_kind_struct = {.take = take_struct, .finish = finish_struct};

static int take_cell_of_handle(cl_frame *frame, const cl_type *item, int index, PyObject *object) {
    const cl_handle *handle = (cl_handle *)object;
    if (item->form != CL_HANDLE || handle->type->family != item->family || handle->type->size != item->size)
        return cl_refuse(PyExc_TypeError, "expected a sequence of %s, got %s", cl_short_name(item->name),
                         cl_short_name(handle->type->name));
    set_span(frame, index, (cl_span){handle->cell, cl_handle_is_foreign(handle) ? CL_UNKNOWN : 1});
    return 0;
}

static int take_items(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    const cl_type *item = parameter->type->item;
    cl_span span = {NULL, 0};
    frame->objects[index] = NULL;
    if (!PyList_Check(object) && !PyTuple_Check(object)) {
        if (item->form == CL_STRUCT && cl_is_struct(object))
            return take_structs(frame, parameter, index, item, object);
        if (cl_is_handle(object))
            return take_cell_of_handle(frame, item, index, object);
        if (stands_for_address(parameter, object))
            return take_raw_address(frame, parameter, index, object);
    }
    if (object != Py_None) {
        if (parameter->flags & CL_WRITTEN && item->form == CL_HANDLE)
            return cl_refuse(PyExc_TypeError, "expected a %s to write the result to, got %s", cl_short_name(item->name),
                             Py_TYPE(object)->tp_name);
        /* What the library writes goes back to the very structs that were given. */
        if (parameter->flags & CL_WRITTEN && item->form == CL_STRUCT &&
            !(object = frame->objects[index] = cl_sequence_snapshot(&frame->arena, object)))
            return -1;
        if (cl_array_from(frame, parameter->type, object, parameter->flags, &span) < 0)
            return -1;
    }
    set_span(frame, index, span);
    return 0;
}

static int take_array(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    if (take_items(frame, parameter, index, object) < 0)
        return -1;
    /* A null address is an empty array, whatever the count says. */
    if (!frame->values[index].p)
        frame->sizes[index] = 0;
    return parameter->flags & CL_SETS_COUNT ? cl_frame_set_count(frame, parameter, frame->sizes[index]) : 0;
}

/* Of several arrays that set one count, the last has set it. */
static int check_shared_count(const cl_frame *frame, const cl_parameter *parameter, uint64_t size) {
    const cl_parameter *other = &frame->function->parameters[parameter->other];
    uint64_t count = (other->kind ? frame->cells : frame->values)[parameter->other].u;
    return size == count ? 0
                         : cl_refuse(PyExc_ValueError, "expected %llu items, as the other arrays have, got %llu",
                                     (unsigned long long)count, (unsigned long long)size);
}

static int prepare_array(cl_frame *frame, const cl_parameter *parameter, int index) {
    if (parameter->flags & CL_SETS_COUNT && check_shared_count(frame, parameter, frame->sizes[index]) < 0)
        return -1;
    if (!frame->values[index].p && parameter->flags & CL_OPTIONAL)
        return 0;
    if (cl_frame_check_address(frame, parameter, index) < 0)
        return -1;
    uint64_t needed;
    int outcome = cl_frame_length(frame, parameter, &needed);
    return outcome ? outcome : cl_check_items(frame->sizes[index], needed);
}

static int finish_array(cl_frame *frame, const cl_parameter *parameter, int index) {
    PyObject *given = frame->objects[index];
    size_t size = parameter->type->item->size;
    for (Py_ssize_t i = 0; given && PyTuple_Check(given) && i < PyTuple_GET_SIZE(given); i++) {
        cl_struct *item = (cl_struct *)PyTuple_GET_ITEM(given, i);
        if (!item->readonly)
            memcpy(item->data, (char *)frame->values[index].p + (size_t)i * size, size);
    }
    return 0;
}

const cl_kind cl_kind_array = {.take = take_array, .prepare = prepare_array, .finish = finish_array};
