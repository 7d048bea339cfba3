/* Keeps Python objects alive until a handle is destroyed. `family` is that of the handle's type. */
#ifndef CULEAN_KEPT_H
#define CULEAN_KEPT_H

#include "call/frame.h"

int cl_kept_ready(void);
int cl_keep_with(uint32_t family, const void *handle, PyObject *object);
/* A new reference to the list of what is kept with a handle. NULL if that is nothing, or on an exception. */
PyObject *cl_kept_with(uint32_t family, const void *handle);

static inline uint32_t cl_frame_family(const cl_frame *frame, cl_slot handle) {
    const cl_type *type = frame->function->parameters[handle.at].type;
    return type->form == CL_ARRAY ? type->item->family : type->family;
}

/* `run` hooks. The first keeps what the call retains with the handle; the second lets go of it. */
int cl_run_and_keep(cl_frame *frame, cl_slot handle);
int cl_run_and_release(cl_frame *frame, cl_slot handle);
/* As cl_run_and_keep, for the callback of a log. */
int cl_run_and_listen(cl_frame *frame, cl_slot handle);

#endif
