/* Services that parameter kinds and `run` hooks get from a frame. */
#include "call/frame.h"

#include "values/errors.h"
#include "values/values.h"

_Atomic bool cl_any_call_may_wait;

int cl_frame_invoke(cl_frame *frame) { return cl_frame_invoke_inline(frame->function, frame); }

int cl_run_then_any_call_may_wait(cl_frame *frame) {
    cl_any_call_may_wait = true;
    return cl_frame_invoke(frame);
}

int cl_frame_length(cl_frame *frame, const cl_parameter *parameter, uint64_t *length) {
    if (!parameter->query) {
        *length = parameter->length ? parameter->length(frame->values) : 0;
        return 0;
    }
    void *address = cl_symbol_address(parameter->query->symbol);
    if (!address)
        return -1;
    cl_value answer = {};
    const cl_query *query = parameter->query;
    frame->status = frame->function->flags & CL_KEEPS_GIL
                        ? query->call(address, frame->values, &answer)
                        : CL_WITHOUT_GIL(query->call(address, frame->values, &answer));
    *length = answer.u;
    return frame->status != 0;
}

int cl_frame_check_address(const cl_frame *frame, const cl_parameter *parameter, int index) {
    bool is_wild = frame->sizes[index] == CL_UNKNOWN && cl_is_low_address(frame->values[index].p) &&
                   (!parameter->length || parameter->length(frame->values)) &&
                   (!parameter->on_host || parameter->on_host(frame->values));
    return is_wild ? cl_refuse_low_address(frame->values[index].p) : 0;
}

int cl_frame_set_count(cl_frame *frame, const cl_parameter *parameter, uint64_t count) {
    if (!(parameter->flags & CL_SETS_COUNT))
        return 0;
    if (count == CL_UNKNOWN)
        return cl_refuse(PyExc_TypeError, "expected a sequence, since an address does not tell its length");
    const cl_parameter *other = &frame->function->parameters[parameter->other];
    if (count > other->type->maximum)
        return cl_refuse(PyExc_OverflowError, "%llu items are too many", (unsigned long long)count);
    (other->kind ? frame->cells : frame->values)[parameter->other].u = count;
    return 0;
}

static int prepare_outputs(cl_frame *frame) {
    const cl_function *function = frame->function;
    for (int i = 0; i < function->count; i++) {
        const cl_parameter *parameter = &function->parameters[i];
        if (parameter->argument < 0 && parameter->length && parameter->kind->prepare(frame, parameter, i) < 0)
            return cl_frame_failed(frame, i);
    }
    return 0;
}

int cl_run_counted(cl_frame *frame, cl_slot counter) {
    constexpr int ATTEMPTS = 32;
    const cl_function *function = frame->function;
    const cl_type *type = function->parameters[counter.at].type;
    void *count = frame->values[counter.at].p;
    int64_t too_small = function->symbol->library->too_small;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t room = (uint64_t)cl_integer_load(type, count);
        if (cl_frame_invoke(frame) < 0)
            return -1;
        uint64_t wanted = (uint64_t)cl_integer_load(type, count);
        if (frame->status ? frame->status != too_small : wanted <= room)
            return 0;
        /* A library may say that the room was too small without saying how much it needs. */
        cl_value_store(type, count, (cl_value){.u = wanted > room ? wanted : 2 * room + 8});
        if (attempt > 8 && wanted <= room)
            return 0;
        if (prepare_outputs(frame) < 0)
            return -1;
    }
    return frame->status ? 0 : cl_refuse(PyExc_RuntimeError, "%s(): the count keeps growing", function->signature.name);
}

PyObject *cl_frame_failure_output(cl_frame *frame, const cl_parameter *parameter, int index) {
    bool is_defined = parameter->on_failure && parameter->on_failure(frame->values);
    return is_defined ? cl_frame_output(frame, parameter, index) : Py_NewRef(Py_None);
}

cl_arena *cl_frame_lasting_arena(cl_frame *frame) {
    if (!frame->retained && !(frame->retained = cl_hold_new(NULL, NULL)))
        return NULL;
    return &frame->retained->arena;
}

int cl_frame_retain(cl_frame *frame, PyObject *object) {
    cl_arena *arena = cl_frame_lasting_arena(frame);
    return arena ? cl_arena_keep(arena, Py_NewRef(object)) : -1;
}

int cl_frame_failed(const cl_frame *frame, int index) {
    const cl_parameter *parameter = &frame->function->parameters[index];
    return cl_error_at("%s() %s '%s'", frame->function->signature.name, parameter->argument < 0 ? "output" : "argument",
                       parameter->name);
}
