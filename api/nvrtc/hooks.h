/* The hand-written parts of NVRTC, as api/nvrtc/table.toml names them. */
#ifndef CULEAN_NVRTC_HOOKS_H
#define CULEAN_NVRTC_HOOKS_H

#include "call/registry.h"
#include "nvrtc_symbols.h"

void cl_nvrtc_version(char *text, size_t size);
/* The `run` of nvrtcDestroyProgram, which takes an int both as a program and as the address of a handle's cell. */
int cl_nvrtc_destroy(cl_frame *frame, cl_slot program);
/* `explain` hooks: add the compiler's log, or another function's own account, to the message. */
void cl_nvrtc_quote_log(cl_frame *frame, PyObject *error, nvrtcProgram program);
void cl_nvrtc_quote(cl_frame *frame, PyObject *error, const char *text);

#endif
