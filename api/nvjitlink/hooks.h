/* The hand-written parts of nvJitLink, as api/nvjitlink/table.toml names them. */
#ifndef CULEAN_NVJITLINK_HOOKS_H
#define CULEAN_NVJITLINK_HOOKS_H

#include "call/registry.h"
#include "call/sized_source.h"
#include "nvjitlink_symbols.h"

void cl_nvjitlink_version(char *text, size_t size);
int cl_nvjitlink_add_data(cl_frame *frame, nvJitLinkHandle linker, cl_slot name, cl_slot data, cl_slot size);
int cl_nvjitlink_add_file(cl_frame *frame, nvJitLinkHandle linker, cl_slot name);
/* A creation that fails still makes a linker, whose log names the option: quotes and destroys it. */
void cl_nvjitlink_explain_creation(cl_frame *frame, PyObject *error, nvJitLinkHandle linker);

#endif
