/* Source text that a library takes together with its size. */
#ifndef CULEAN_SIZED_SOURCE_H
#define CULEAN_SIZED_SOURCE_H

#include "call/frame.h"

/* A `run` that leaves a byte order mark out of a buffer. Compilers refuse the mark without naming it, and no binary
   format that they read starts with those bytes. */
static inline int cl_run_without_mark(cl_frame *frame, cl_slot source, cl_slot size) {
    cl_span span = {frame->values[source.at].p, frame->values[size.at].u};
    if (frame->sizes[source.at] != CL_UNKNOWN)
        cl_span_skip_mark(&span);
    frame->values[source.at].p = span.address;
    frame->values[size.at].u = span.size;
    return cl_frame_invoke(frame);
}

#endif
