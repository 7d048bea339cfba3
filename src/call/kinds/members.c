/* Kinds for a struct that Python sees as some of its members. */
#include "call/kinds/kinds.h"

#include "structs/arrays.h"
#include "structs/structs.h"
#include "values/errors.h"
#include "values/values.h"

static int take_request(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *Py_UNUSED(object)) {
    char *data = frame->values[index].p = cl_arena_zeroed(&frame->arena, cl_room(parameter->type, 1));
    if (data)
        cl_struct_initialise(parameter->type, data, true);
    return data ? 0 : -1;
}

const cl_kind cl_kind_request = {.take = take_request};

/* The struct is zeroed, so what is shorter than the member ends up padded. */
static int store_bytes(cl_frame *frame, const cl_member *member, char *parent, PyObject *object) {
    bool is_text = member->type->form == CL_STRING;
    cl_span span;
    if (!is_text && !cl_is_buffer(object))
        return cl_refuse_type("bytes", object);
    if ((is_text ? cl_text_from : cl_span_from)(&frame->arena, object, 0, &span) < 0)
        return -1;
    unsigned most = member->type->size - is_text;
    if (span.size > most)
        return cl_refuse(PyExc_ValueError, "expected at most %u bytes, got %llu", most, (unsigned long long)span.size);
    if (span.size)
        memcpy(parent + member->offset, span.address, span.size);
    if (member->flags & CL_SETS_COUNT)
        cl_value_store(member->other->type, parent + member->other->offset, (cl_value){.u = span.size});
    return 0;
}

static int take_member(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    const cl_member *member = parameter->detail;
    char *parent = frame->values[parameter->other].p;
    frame->values[index].p = parent + member->offset;
    if (!object)
        return 0;
    if (member->type->form > CL_FLOAT)
        return store_bytes(frame, member, parent, object);
    cl_value value;
    if (cl_value_from(member->type, object, &value) < 0)
        return -1;
    cl_value_store(member->type, parent + member->offset, value);
    return 0;
}

static PyObject *give_member(cl_frame *frame, const cl_parameter *parameter, int index) {
    const cl_member *member = parameter->detail;
    if (member->type->form != CL_BYTES || !member->length)
        return cl_copy_to(member->type, frame->values[index].p);
    uint64_t length = member->length(frame->values[parameter->other].p);
    return cl_text_to(member->type, frame->values[index].p, Py_MIN(length, member->type->size));
}

const cl_kind cl_kind_member = {.take = take_member, .give = give_member};

static const cl_kind *list_kind(const cl_parameter *parameter) {
    return parameter->type->form == CL_ARRAY ? &cl_kind_array_out : &cl_kind_bytes_out;
}

/* The items lie in the arena. A struct that is itself the result adopts a copy of them. */
static int prepare_list(cl_frame *frame, const cl_parameter *parameter, int index) {
    const cl_member *member = parameter->detail;
    int outcome = list_kind(parameter)->prepare(frame, parameter, index);
    if (outcome)
        return outcome;
    void *items = frame->sizes[index] ? frame->values[index].p : NULL;
    memcpy((char *)frame->values[parameter->other].p + member->offset, (void *)&items, sizeof items);
    return 0;
}

static PyObject *give_list(cl_frame *frame, const cl_parameter *parameter, int index) {
    return list_kind(parameter)->give(frame, parameter, index);
}

const cl_kind cl_kind_member_list = {.prepare = prepare_list, .give = give_list};
