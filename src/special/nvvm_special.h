/* The hooks that api/nvvm.toml names. */
#ifndef CULEAN_NVVM_SPECIAL_H
#define CULEAN_NVVM_SPECIAL_H

#include "asked_output.h"
#include "registry.h"
#include "sized_source.h"

#endif
