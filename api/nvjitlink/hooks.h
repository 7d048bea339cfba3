/* The hand-written parts of nvJitLink, as api/nvjitlink/table.toml names them. */
#ifndef CULEAN_NVJITLINK_HOOKS_H
#define CULEAN_NVJITLINK_HOOKS_H

#include "call/kinds/asked_output.h"
#include "call/registry.h"
#include "call/sized_source.h"
#include "nvjitlink_symbols.h"

void cl_nvjitlink_version(char *text, size_t size);
/* `run` hooks, whose first parameter is the linker and whose last is the input's name. */
CL_EXPORT int cl_nvjitlink_add_data(cl_frame *frame);
CL_EXPORT int cl_nvjitlink_add_file(cl_frame *frame);
/* An `explain` hook. A creation that fails still makes a linker, whose log names the option: quotes and destroys it. */
CL_EXPORT void cl_nvjitlink_explain(cl_frame *frame, PyObject *error);

#endif
