/* The hook of sized_source.h. */
#include "call/sized_source.h"

int cl_run_without_mark(cl_frame *frame) {
    const cl_function *function = frame->function;
    cl_value *source = &frame->values[function->subject];
    cl_value *size = &frame->values[function->parameters[function->subject].other];
    if (frame->sizes[function->subject] != CL_UNKNOWN) {
        cl_span span = {source->p, size->u};
        cl_span_skip_mark(&span);
        source->p = span.address;
        size->u = span.size;
    }
    return cl_frame_invoke(frame);
}
