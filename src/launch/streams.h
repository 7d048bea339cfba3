/* Which stream a launch goes to, and how it is ordered with the streams of its arrays. */
#ifndef CULEAN_STREAMS_H
#define CULEAN_STREAMS_H

#include "launch/driver_calls.h"

typedef struct {
    CUstream stream; /* the launch's own */
    bool is_given;   /* the caller chose it, and with that took over the ordering */
    bool is_settled; /* it was given, or is that of the first array to state one */
    /* It may be on another device than the arrays: no library has named it as its own for that device. */
    bool is_unvouched;
    /* Some array's owner works on streams that it does not name, so only the host can wait in its place. */
    bool waits_before, waits_after;
    size_t count;
    CUstream *others; /* the arrays' other streams; the caller leaves room for each parameter's and library's */
} cl_ordering;

int cl_stream_from_any(PyObject *object, cl_value *out);

/* Converts a handle, an int or an object with __cuda_stream__. Returns 0, or -1 with an exception. */
CL_INLINE int cl_stream_from(PyObject *object, CUstream *out) {
    cl_value bits = {};
    bool is_read = PyLong_CheckExact(object) && cl_long_read(object, &bits.i) && bits.i >= 0;
    int outcome = is_read ? 0 : cl_stream_from_any(object, &bits);
    *out = bits.p;
    return outcome;
}

/* Whether the handle stands for a stream of whichever context is current. */
CL_INLINE bool cl_is_default_stream(CUstream stream) {
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/* Notes the stream on which an array's owner works. To an owner, NULL is the legacy stream in either mode. */
CL_INLINE void cl_ordering_add(cl_ordering *ordering, CUstream stream) {
    if (!stream)
        stream = CU_STREAM_LEGACY;
    if (!ordering->is_settled) {
        ordering->stream = stream;
        ordering->is_settled = true;
    }
    if (stream == ordering->stream || ordering->is_given)
        return;
    for (size_t i = 0; i < ordering->count; i++)
        if (ordering->others[i] == stream)
            return;
    ordering->others[ordering->count++] = stream;
}

CL_INLINE bool cl_ordering_is_needed(const cl_ordering *ordering) { return ordering->count || ordering->waits_after; }

/* Refuses a stream that is being captured, for a launch that would have to wait for it or with it. */
int cl_refuse_if_captured(CUstream stream);

/* The two halves of the ordering, around the launch, in its context. Each returns 0 or -1. */
int cl_order_before(const cl_ordering *ordering);
int cl_order_after(const cl_ordering *ordering);

#endif
