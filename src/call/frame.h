/* The state of one call, from its arguments to its result. */
#ifndef CULEAN_FRAME_H
#define CULEAN_FRAME_H

#include "call/library.h"
#include "call/readings.h"
#include "values/values.h"

/* The arrays are indexed by parameter, and only the kind of a parameter gives its entries a value. */
struct cl_frame {
    const cl_function *function;
    int64_t status;
    cl_arena arena;       /* released when the call returns */
    cl_hold *retained;    /* what the library goes on using; the function's `run` decides for how long */
    cl_reading *readings; /* the latest first; set only where the function is CL_PREPARES */
    cl_value values[CL_MAX_PARAMETERS];
    cl_value cells[CL_MAX_PARAMETERS]; /* where scalar outputs land */
    uint64_t sizes[CL_MAX_PARAMETERS];
    PyObject *objects[CL_MAX_PARAMETERS]; /* borrowed */
    alignas(16) char scratch[2048];
};

/* A parameter's place in those arrays, as a hook gets it for `@name`. */
typedef struct {
    int at;
} cl_slot;

/* Set for good once any call may wait for something that needs the GIL, such as the callback of a log. */
extern _Atomic bool cl_any_call_may_wait;

CL_INLINE int cl_frame_invoke_inline(const cl_function *function, cl_frame *frame) {
    void *address = cl_symbol_address(function->symbol);
    if (CL_UNLIKELY(!address))
        return -1;
    bool keeps_gil =
        function->flags & CL_KEEPS_GIL && CL_LIKELY(!atomic_load_explicit(&cl_any_call_may_wait, memory_order_relaxed));
    frame->status =
        keeps_gil ? function->call(address, frame->values) : CL_WITHOUT_GIL(function->call(address, frame->values));
    return 0;
}

/* Calls the library and sets frame->status. Returns -1 with an exception if the function is missing. */
int cl_frame_invoke(cl_frame *frame);
/* A `run` for ask-the-count-then-fill: `counter` points at the count of the output arrays. */
int cl_run_counted(cl_frame *frame, cl_slot counter);
/* A `run` that sets cl_any_call_may_wait. */
int cl_run_then_any_call_may_wait(cl_frame *frame);
/* How much of a parameter the call may touch. Returns as cl_kind.prepare does. */
int cl_frame_length(cl_frame *frame, const cl_parameter *parameter, uint64_t *length);
/* Refuses a raw address at which the call would touch host memory that cannot exist. */
int cl_frame_check_address(const cl_frame *frame, const cl_parameter *parameter, int index);
/* Hands a count to the parameter `other`, if this one is CL_SETS_COUNT. */
int cl_frame_set_count(cl_frame *frame, const cl_parameter *parameter, uint64_t count);
/* The arena of frame->retained, or NULL with an exception. */
cl_arena *cl_frame_lasting_arena(cl_frame *frame);
int cl_frame_retain(cl_frame *frame, PyObject *object);
/* Adds the function and the parameter to the pending exception. Returns -1. */
CL_COLD int cl_frame_failed(const cl_frame *frame, int index);

/* A new reference to an output. */
CL_INLINE PyObject *cl_frame_output(cl_frame *frame, const cl_parameter *parameter, int index) {
    return parameter->kind ? parameter->kind->give(frame, parameter, index)
                           : cl_value_to(parameter->type, &frame->cells[index]);
}

/* The same after a failure, which defines few of them: the others are None. */
PyObject *cl_frame_failure_output(cl_frame *frame, const cl_parameter *parameter, int index);

/* The value of a handle parameter, be it passed by value or by pointer. */
static inline void *cl_frame_handle(const cl_frame *frame, cl_slot handle) {
    const cl_parameter *parameter = &frame->function->parameters[handle.at];
    void *value = frame->values[handle.at].p;
    bool by_value = !parameter->kind && parameter->argument >= 0;
    return by_value || !value ? value : *(void **)value;
}

/* What must outlive the call, borrowed, or NULL if that is nothing. */
static inline PyObject *cl_frame_retained(const cl_frame *frame) {
    return frame->retained && cl_arena_has_objects(&frame->retained->arena) ? (PyObject *)frame->retained : NULL;
}

#endif
