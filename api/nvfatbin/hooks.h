/* The hand-written parts of nvFatbin, as api/nvfatbin/table.toml names them. */
#ifndef CULEAN_NVFATBIN_HOOKS_H
#define CULEAN_NVFATBIN_HOOKS_H

#include "call/registry.h"
#include "call/sized_source.h"
#include "nvfatbin_symbols.h"

void cl_nvfatbin_version(char *text, size_t size);
const char *cl_nvfatbin_describe(int64_t status);
/* A text output that reads as empty where the library gives a null pointer, as it does for success. */
extern const cl_kind cl_kind_text_or_empty;

#endif
