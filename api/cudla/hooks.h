/* The hand-written parts of cuDLA, as api/cudla/table.toml names them. */
#ifndef CULEAN_CUDLA_HOOKS_H
#define CULEAN_CUDLA_HOOKS_H

#include "call/registry.h"
#include "cudla_symbols.h"

extern cl_module cl_module_cudla;
extern PyMethodDef cl_cudla_methods[];

/* As in cuda-bindings, the standalone mode is refused: its memory would have to come through NvSci, which is not bound.
 */
static inline int cl_cudla_create(cl_frame *frame, cl_slot device, uint32_t flags) {
    frame->status = cudlaErrorUnsupportedOperation;
    return flags & CUDLA_STANDALONE ? 0 : cl_run_create(frame, device);
}

/* A module's attribute, whose `type` is that of a descriptor. The `run` fills it in. */
extern const cl_kind cl_kind_cudla_attribute;
int cl_cudla_get_attribute(cl_frame *frame, cl_slot selector, cl_slot attribute);

#endif
