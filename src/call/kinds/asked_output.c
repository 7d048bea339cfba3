/* The kind and the hook of asked_output.h. */
#include "call/kinds/asked_output.h"

#include "call/kinds/kinds.h"

static int take_output(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    return cl_kind_buffer.take(frame, parameter, index, object);
}

const cl_kind cl_kind_asked_output = {.take = take_output};

int cl_run_asked_output(cl_frame *frame) {
    const cl_function *function = frame->function;
    int index = function->count - 1;
    uint64_t room = frame->sizes[index];
    if (room == CL_UNKNOWN) {
        if (cl_frame_check_address(frame, &function->parameters[index], index) == 0)
            return cl_frame_invoke(frame);
        cl_frame_failed(frame, index);
        return -1;
    }
    /* nvJitLink says that an empty log has no bytes, and writes its NUL all the same. */
    if (!room)
        frame->values[index].p = &frame->cells[index];
    const cl_query *query = function->parameters[index].query;
    void *ask = cl_symbol_address(query->symbol), *fetch = ask ? cl_symbol_address(function->symbol) : NULL;
    if (!fetch)
        return -1;
    cl_value needed = {0};
    PyThreadState *thread = PyEval_SaveThread();
    frame->status = query->call(ask, frame->values, &needed);
    if (frame->status == 0 && needed.u <= room)
        frame->status = function->call(fetch, frame->values);
    PyEval_RestoreThread(thread);
    if (CL_LIKELY(frame->status != 0 || needed.u <= room))
        return 0;
    cl_check_bytes(room, needed.u);
    cl_frame_failed(frame, index);
    return -1;
}
