/* The hand-written parts of nvJitLink, as api/nvjitlink.toml names them. */
#ifndef CULEAN_NVJITLINK_SPECIAL_H
#define CULEAN_NVJITLINK_SPECIAL_H

#include "asked_output.h"
#include "nvjitlink_symbols.h"
#include "registry.h"
#include "sized_source.h"

void cl_nvjitlink_version(char *text, size_t size);

#endif
