/* The hooks that api/nvvm/table.toml names. */
#ifndef CULEAN_NVVM_HOOKS_H
#define CULEAN_NVVM_HOOKS_H

#include "call/registry.h"
#include "call/sized_source.h"

#endif
