/* The hand-written parts of cuFile, as api/cufile/table.toml names them. */
#ifndef CULEAN_CUFILE_HOOKS_H
#define CULEAN_CUFILE_HOOKS_H

#include "call/frame.h"
#include "cufile_symbols.h"

/* ---- errors.c ---- */

/* The status of a failed call. Notes the driver's half of it for cl_cufile_explain. Needs no GIL. */
CL_COLD int64_t cl_cufile_failure(CUfileError_t error);

static inline int64_t cl_cufile_status(CUfileError_t error) {
    return CL_LIKELY(error.err == CU_FILE_SUCCESS) ? 0 : cl_cufile_failure(error);
}

/* A `run` for the calls that return a number of bytes, -1 with errno, or a negated status. */
int cl_cufile_transfer(cl_frame *frame, cl_slot returned);
void cl_cufile_explain(cl_frame *frame, PyObject *error);
extern PyType_Slot cl_cufile_error_slots[];
int cl_cufile_finish(PyObject *module);
const char *cl_cufile_describe(int64_t status);
void cl_cufile_version(char *text, size_t size);

/* A `run` for cuFileReadAsync and cuFileWriteAsync. The size that is submitted is the most that the transfer can
   have. It is read only from a buffer, and so only once every argument has been checked. */
static inline int cl_cufile_queue_transfer(cl_frame *frame, cl_slot buffer, cl_slot size, cl_slot offset) {
    const uint64_t *sizes = frame->sizes;
    if (sizes[buffer.at] != CL_UNKNOWN && sizes[size.at] != CL_UNKNOWN && sizes[offset.at] != CL_UNKNOWN) {
        uint64_t bytes, start;
        memcpy(&bytes, frame->values[size.at].p, sizeof bytes);
        memcpy(&start, frame->values[offset.at].p, sizeof start);
        if (cl_check_bytes(sizes[buffer.at], cl_plus(bytes, start)) < 0)
            return cl_frame_failed(frame, buffer.at);
    }
    return cl_frame_invoke_inline(frame->function, frame);
}

/* ---- statistics.c ---- */

/* A `run` for a struct of statistics, which differs in length between releases. */
int cl_cufile_get_statistics(cl_frame *frame, cl_slot output);
/* A `run` for a buffer for the driver's properties, which a later release may lengthen. */
int cl_cufile_get_properties(cl_frame *frame, cl_slot output);

#endif
