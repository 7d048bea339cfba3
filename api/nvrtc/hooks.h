/* The hand-written parts of NVRTC, as api/nvrtc/table.toml names them. */
#ifndef CULEAN_NVRTC_HOOKS_H
#define CULEAN_NVRTC_HOOKS_H

#include "call/registry.h"
#include "nvrtc_symbols.h"

void cl_nvrtc_version(char *text, size_t size);
/* The `run` of nvrtcDestroyProgram, which takes an int both as a program and as the address of a handle's cell. */
CL_EXPORT int cl_nvrtc_destroy(cl_frame *frame);
/* An `explain` hook: adds the compiler's log, or another function's own account, to the message. */
CL_EXPORT void cl_nvrtc_explain(cl_frame *frame, PyObject *error);

#endif
