/* A caller's buffer for an output whose size the library tells. Asking and fetching share one release of the GIL,
   where cl_kind_buffer takes two. */
#include "call/kinds/kinds.h"

static int take_output(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    return cl_kind_buffer.take(frame, parameter, index, object);
}

const cl_kind cl_kind_asked_output = {.take = take_output};

static uint64_t ask_and_fetch(cl_frame *frame, const cl_query *query, void *ask, void *fetch, uint64_t room) {
    cl_value needed = {};
    frame->status = query->call(ask, frame->values, &needed);
    if (frame->status == 0 && needed.u <= room)
        frame->status = frame->function->call(fetch, frame->values);
    return frame->status == 0 ? needed.u : 0;
}

int cl_run_asked_output(cl_frame *frame, cl_slot output) {
    const cl_parameter *parameter = &frame->function->parameters[output.at];
    uint64_t room = frame->sizes[output.at];
    if (room == CL_UNKNOWN)
        return cl_frame_check_address(frame, parameter, output.at) < 0 ? cl_frame_failed(frame, output.at)
                                                                       : cl_frame_invoke(frame);
    /* nvJitLink says that an empty log has no bytes, and writes its NUL all the same. */
    if (!room)
        frame->values[output.at].p = &frame->cells[output.at];
    void *ask = cl_symbol_address(parameter->query->symbol);
    void *fetch = ask ? cl_symbol_address(frame->function->symbol) : NULL;
    if (!fetch)
        return -1;
    uint64_t needed = CL_WITHOUT_GIL(ask_and_fetch(frame, parameter->query, ask, fetch, room));
    return cl_check_bytes(room, needed) < 0 ? cl_frame_failed(frame, output.at) : 0;
}
