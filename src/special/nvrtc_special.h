/* The hand-written parts of NVRTC, as api/nvrtc.toml names them. */
#ifndef CULEAN_NVRTC_SPECIAL_H
#define CULEAN_NVRTC_SPECIAL_H

#include "nvrtc_symbols.h"

void cl_nvrtc_version(char *text, size_t size);

#endif
