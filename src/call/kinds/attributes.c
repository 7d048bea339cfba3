/* Kinds for values whose type depends on another argument: attributes, shareable handles and JIT options. */
#include "call/kinds/kinds.h"

#include "platform/rows.h"
#include "structs/arrays.h"
#include "structs/structs.h"
#include "values/errors.h"
#include "values/values.h"

/* Room for any scalar, so that a library which writes a wider one than it documents stays inside. */
enum { LEAST_ROOM = 16, MOST_ROOM = 1 << 20 };

static const cl_attribute *find_attribute(const cl_parameter *parameter, int64_t selector) {
    for (const cl_attribute *attribute = parameter->detail; attribute->type; attribute++)
        if (attribute->selector == selector)
            return attribute;
    cl_refuse(PyExc_TypeError, "no value type is known for attribute %lld", (long long)selector);
    return NULL;
}

static int64_t array_item(const cl_frame *frame, int index, uint64_t position) {
    const cl_type *item = frame->function->parameters[index].type->item;
    return cl_integer_load(item, (const char *)frame->values[index].p + position * item->size);
}

/* Tells the library how many bytes the value has, if it has a size parameter that the caller does not give. */
static void report_size(cl_frame *frame, const cl_parameter *parameter, uint64_t size) {
    if (parameter->second >= 0)
        frame->cells[parameter->second].u = size;
}

/* ---- One value going in ---- */

/* An int is where the value lies, and a buffer holds it. */
static int prepare_attribute_address(cl_frame *frame, const cl_parameter *parameter, int index) {
    cl_span span;
    if (cl_span_from(&frame->arena, frame->objects[index], 0, &span) < 0)
        return -1;
    frame->values[index].p = span.address;
    if (span.size == CL_UNKNOWN)
        return cl_is_low_address(span.address) ? cl_refuse_low_address(span.address) : 0;
    const cl_attribute *attribute = find_attribute(parameter, frame->values[parameter->other].i);
    return attribute ? cl_check_bytes(span.size, attribute->type->size) : -1;
}

static int prepare_attribute(cl_frame *frame, const cl_parameter *parameter, int index) {
    if (parameter->flags & CL_TAKES_ADDRESS)
        return prepare_attribute_address(frame, parameter, index);
    PyObject *object = frame->objects[index];
    const cl_attribute *attribute = find_attribute(parameter, frame->values[parameter->other].i);
    if (!attribute)
        return -1;
    const cl_type *type = attribute->type;
    cl_span span = {&frame->cells[index], type->size};
    if (type->form == CL_STRUCT) {
        const cl_struct *given = cl_struct_from(type, object);
        if (!given)
            return -1;
        span.address = given->data;
    } else if (type->form == CL_STRING) {
        if (cl_text_from(&frame->arena, object, CL_PATH, &span) < 0)
            return -1;
        span.size++;
    } else if (cl_value_from(type, object, &frame->cells[index]) < 0) {
        return -1;
    }
    frame->values[index].p = span.address;
    report_size(frame, parameter, span.size);
    return 0;
}

const cl_kind cl_kind_attribute = {.take = cl_take_later, .prepare = prepare_attribute};

/* ---- Values coming out ---- */

static void *room_for(cl_frame *frame, const cl_type *type, uint64_t size) {
    if (size <= MOST_ROOM)
        return cl_arena_zeroed(&frame->arena, Py_MAX(size, Py_MAX(type->size, LEAST_ROOM)));
    cl_refuse(PyExc_ValueError, "expected a size of at most %d bytes, got %llu", MOST_ROOM, (unsigned long long)size);
    return NULL;
}

static PyObject *attribute_to(const cl_type *type, const void *memory, uint64_t size) {
    return type->form == CL_ARRAY ? cl_array_to(type, memory, size / type->item->size) : cl_copy_to(type, memory);
}

static int prepare_attribute_out(cl_frame *frame, const cl_parameter *parameter, int index) {
    const cl_attribute *attribute = find_attribute(parameter, frame->values[parameter->other].i);
    if (!attribute)
        return -1;
    frame->cells[index].p = (void *)attribute->type;
    frame->sizes[index] = parameter->length ? parameter->length(frame->values) : attribute->type->size;
    report_size(frame, parameter, frame->sizes[index]);
    return (frame->values[index].p = room_for(frame, attribute->type, frame->sizes[index])) ? 0 : -1;
}

static PyObject *give_attribute(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index) {
    return attribute_to(frame->cells[index].p, frame->values[index].p, frame->sizes[index]);
}

const cl_kind cl_kind_attribute_out = {.prepare = prepare_attribute_out, .give = give_attribute};

typedef struct {
    const cl_type *type;
    uint64_t size;
} described;

/* The arrays that describe the values may come later among the parameters, so are not yet checked. */
static int check_describing_array(const cl_frame *frame, int index, uint64_t count) {
    if (index < 0 || cl_check_items(frame->sizes[index], count) == 0)
        return 0;
    return cl_error_at("'%s'", frame->function->parameters[index].name);
}

static int prepare_attributes_out(cl_frame *frame, const cl_parameter *parameter, int index) {
    uint64_t count = frame->sizes[index] = parameter->length(frame->values);
    if (check_describing_array(frame, parameter->other, count) < 0 ||
        check_describing_array(frame, parameter->second, count) < 0)
        return -1;
    void **values = (void **)cl_arena_allocate(&frame->arena, cl_times(count, sizeof(void *) + sizeof(described)));
    if (!values)
        return -1;
    described *descriptions = (described *)(values + count);
    for (uint64_t i = 0; i < count; i++) {
        const cl_attribute *attribute = find_attribute(parameter, array_item(frame, parameter->other, i));
        if (!attribute)
            return -1;
        uint64_t size = parameter->second < 0 ? 0 : (uint64_t)array_item(frame, parameter->second, i);
        descriptions[i] = (described){attribute->type, size};
        if (!(values[i] = room_for(frame, attribute->type, size)))
            return -1;
    }
    frame->values[index].p = (void *)values;
    return 0;
}

static PyObject *give_attributes(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index) {
    Py_ssize_t count = (Py_ssize_t)frame->sizes[index];
    void **values = (void **)frame->values[index].p;
    const described *descriptions = (described *)(values + count);
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *value = attribute_to(descriptions[i].type, values[i], descriptions[i].size);
        if (value)
            PyList_SET_ITEM(list, i, value);
        else
            Py_CLEAR(list);
    }
    return list;
}

const cl_kind cl_kind_attributes_out = {.prepare = prepare_attributes_out, .give = give_attributes};

/* ---- Options: an array of void *, where a number is stored in place of the pointer ---- */

/* Whether the object is the C array itself, in which the library can leave its outputs. */
static bool is_array_of_words(PyObject *object) {
    Py_buffer view;
    cl_row row = cl_row_of(object, &view);
    PyBuffer_Release(&view);
    return cl_row_has_integers(row) && row.item_size == sizeof(void *) && row.step == row.item_size && row.is_writable;
}

static int take_options(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    frame->objects[index] = NULL;
    frame->values[index].p = NULL;
    frame->sizes[index] = 0;
    if (parameter->flags & CL_TAKES_ADDRESS && PyIndex_Check(object) && !PySequence_Check(object)) {
        if (cl_value_from(&cl_type_address, object, &frame->values[index]) < 0)
            return -1;
        frame->sizes[index] = frame->values[index].p ? CL_UNKNOWN : 0;
    } else if (parameter->flags & CL_TAKES_ADDRESS && is_array_of_words(object)) {
        cl_span span;
        if (cl_frame_retain(frame, object) < 0 || cl_span_from(cl_frame_lasting_arena(frame), object, 0, &span) < 0)
            return -1;
        frame->values[index].p = span.address;
        frame->sizes[index] = span.size / sizeof(void *);
    } else if (object != Py_None) {
        if (!(frame->objects[index] = cl_sequence_snapshot(&frame->arena, object)))
            return -1;
        frame->sizes[index] = (uint64_t)PyTuple_GET_SIZE(frame->objects[index]);
    }
    return 0;
}

/* An option's pointer may be kept by what the call creates, so its object goes to the lasting arena. */
static int option_pointer(cl_frame *frame, const cl_type *type, PyObject *object, cl_span *span) {
    if (object == Py_None || PyLong_Check(object)) {
        int outcome = cl_span_from(&frame->arena, object, 0, span);
        return outcome == 0 && cl_is_low_address(span->address) ? cl_refuse_low_address(span->address) : outcome;
    }
    if (cl_frame_retain(frame, object) < 0)
        return -1;
    if (type->form == CL_STRUCT && !cl_struct_from(type, object))
        return -1;
    if (type->form != CL_ARRAY || cl_is_buffer(object)) {
        if (cl_span_from(cl_frame_lasting_arena(frame), object,
                         type->form == CL_BYTES ? CL_WRITTEN | CL_TAKES_BYTES : 0, span) < 0)
            return -1;
        if (type->form == CL_ARRAY)
            span->size /= type->item->size;
        return 0;
    }
    cl_hold *hold = cl_hold_new(NULL, NULL);
    if (cl_arena_keep(cl_frame_lasting_arena(frame), (PyObject *)hold) < 0 || cl_array_hold(hold, type, object) < 0)
        return -1;
    *span = hold->span;
    return 0;
}

static int check_option_size(const cl_frame *frame, const cl_parameter *parameter, const cl_attribute *attribute,
                             cl_span given, const cl_value *values, uint64_t count) {
    for (uint64_t i = 0; attribute->sized && i < count; i++)
        if (array_item(frame, parameter->other, i) == attribute->size_option &&
            (attribute->type->form == CL_ARRAY ? cl_check_items : cl_check_bytes)(given.address ? given.size : 0,
                                                                                  values[i].u) < 0)
            return -1;
    return 0;
}

static bool is_scalar(const cl_type *type) { return type->form <= CL_FLOAT; }

/* Scalars go first, since they hold the sizes that the pointers are checked against. */
static int store_options(cl_frame *frame, const cl_parameter *parameter, PyObject *objects, cl_value *values,
                         uint64_t count, bool scalars) {
    for (uint64_t i = 0; i < count; i++) {
        PyObject *object = PyTuple_GET_ITEM(objects, (Py_ssize_t)i);
        const cl_attribute *attribute = find_attribute(parameter, array_item(frame, parameter->other, i));
        int outcome = attribute ? 0 : -1;
        if (attribute && scalars && is_scalar(attribute->type) && object != Py_None) {
            outcome = cl_value_from(attribute->type, object, &values[i]);
        } else if (attribute && !scalars && !is_scalar(attribute->type)) {
            cl_span span = {};
            outcome = option_pointer(frame, attribute->type, object, &span);
            values[i].p = span.address;
            if (outcome == 0)
                outcome = check_option_size(frame, parameter, attribute, span, values, count);
        }
        if (outcome < 0)
            return cl_error_at("item %llu", (unsigned long long)i);
    }
    return 0;
}

static int prepare_options(cl_frame *frame, const cl_parameter *parameter, int index) {
    uint64_t count = parameter->length(frame->values);
    PyObject *objects = frame->objects[index];
    if (cl_frame_check_address(frame, parameter, index) < 0 || cl_check_items(frame->sizes[index], count) < 0 ||
        check_describing_array(frame, parameter->other, count) < 0)
        return -1;
    if (!objects || !count)
        return 0;
    /* A linker writes its results back into this array until it is destroyed. */
    cl_arena *arena = cl_frame_lasting_arena(frame);
    cl_value *values = arena ? cl_arena_zeroed(arena, count * sizeof *values) : NULL;
    if (!values || cl_frame_retain(frame, objects) < 0 ||
        store_options(frame, parameter, objects, values, count, true) < 0)
        return -1;
    frame->values[index].p = values;
    return store_options(frame, parameter, objects, values, count, false);
}

const cl_kind cl_kind_option_values = {.take = take_options, .prepare = prepare_options};
