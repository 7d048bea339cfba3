/* The hand-written parts of cuFile, as api/cufile/table.toml names them. */
#ifndef CULEAN_CUFILE_HOOKS_H
#define CULEAN_CUFILE_HOOKS_H

#include "call/frame.h"
#include "cufile_symbols.h"

/* ---- errors.c ---- */

/* The status of a failed call. Notes the driver's half of it for cl_cufile_explain. Needs no GIL. */
CL_EXPORT CL_COLD int64_t cl_cufile_failure(CUfileError_t error);

static inline int64_t cl_cufile_status(CUfileError_t error) {
    return CL_LIKELY(error.err == CU_FILE_SUCCESS) ? 0 : cl_cufile_failure(error);
}

/* A `run` for the calls that return a number of bytes, -1 with errno, or a negated status. */
CL_EXPORT int cl_run_transfer(cl_frame *frame);
CL_EXPORT void cl_cufile_explain(cl_frame *frame, PyObject *error);
CL_EXPORT extern PyType_Slot cl_cufile_error_slots[];
CL_EXPORT int cl_cufile_finish(PyObject *module);
const char *cl_cufile_describe(int64_t status);
void cl_cufile_version(char *text, size_t size);

/* A `run` for cuFileReadAsync and cuFileWriteAsync. The size that is submitted is the most that the transfer can
   have. It is read only from a buffer, and so only once every argument has been checked. */
static inline int cl_run_queued_transfer(cl_frame *frame) {
    enum { BUFFER = 1, SIZE = 2, OFFSET = 4 };
    if (frame->sizes[BUFFER] != CL_UNKNOWN && frame->sizes[SIZE] != CL_UNKNOWN && frame->sizes[OFFSET] != CL_UNKNOWN) {
        uint64_t bytes, start;
        memcpy(&bytes, frame->values[SIZE].p, sizeof bytes);
        memcpy(&start, frame->values[OFFSET].p, sizeof start);
        if (cl_check_bytes(frame->sizes[BUFFER], cl_plus(bytes, start)) < 0) {
            cl_frame_failed(frame, BUFFER);
            return -1;
        }
    }
    return cl_frame_invoke_inline(frame->function, frame);
}

/* ---- statistics.c ---- */

/* A `run` whose only parameter is a struct of statistics, which differs in length between releases. */
CL_EXPORT int cl_run_statistics(cl_frame *frame);
/* A `run` whose only parameter is a buffer for the driver's properties, which a later release may lengthen. */
CL_EXPORT int cl_run_properties(cl_frame *frame);

#endif
