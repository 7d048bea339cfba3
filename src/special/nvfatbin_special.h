/* The hand-written parts of nvFatbin, as api/nvfatbin.toml names them. */
#ifndef CULEAN_NVFATBIN_SPECIAL_H
#define CULEAN_NVFATBIN_SPECIAL_H

#include "asked_output.h"
#include "nvfatbin_symbols.h"
#include "registry.h"
#include "sized_source.h"

void cl_nvfatbin_version(char *text, size_t size);
const char *cl_nvfatbin_describe(int64_t status);
/* A text output that reads as empty where the library gives a null pointer, as it does for success. */
CL_EXPORT extern const cl_kind cl_kind_text_or_empty;

#endif
