/* Decides, once for each class, how its objects give a device address. No object has a say in that. */
#ifndef CULEAN_PROTOCOLS_H
#define CULEAN_PROTOCOLS_H

#include "launch/arrays/dlpack.h"

typedef enum {
    CL_FROM_INTEGER,
    CL_FROM_NOTHING,  /* any other NumPy scalar, which has __dlpack__ in newer releases */
    CL_FROM_HANDLE,   /* CUdeviceptr */
    CL_FROM_EXCHANGE, /* DLPack's table of C functions */
    CL_FROM_CUPY,     /* its attributes */
    CL_FROM_NUMPY,    /* __array_interface__, of memory that may be page-locked or managed */
    CL_FROM_BUFFER,   /* cuda.core's Buffer: __dlpack__, but it has no element type and knows no stream */
    CL_FROM_OBJECT,   /* whichever of __cuda_array_interface__, __dlpack__ and __index__ each object has */
} cl_source;

typedef struct {
    PyTypeObject *type;
    cl_source source;
    bool is_torch;
    bool is_writable; /* its table is that of torch.Tensor, which exports nothing as read-only */
    const cl_dlpack_exchange *exchange;
} cl_protocol;

/* Entries are never changed or removed, and each keeps its class alive. A class that finds no room is looked
   at again on each call, so a program that makes classes without end keeps only this many. */
enum { CL_PROTOCOL_SLOTS = 128, CL_PROTOCOL_PROBES = 8 };
extern const cl_protocol *_Atomic cl_protocols[CL_PROTOCOL_SLOTS + CL_PROTOCOL_PROBES];

CL_INLINE size_t cl_protocol_slot(const PyTypeObject *type) {
    return ((uintptr_t)type * UINT64_C(0x9E3779B97F4A7C15) >> 32) % CL_PROTOCOL_SLOTS;
}

CL_COLD int cl_protocol_learn(PyObject *object, cl_protocol *out);

/* The table of torch.Tensor, or NULL if torch has not been imported or has none. Returns 0 or -1. */
int cl_torch_exchange(const cl_dlpack_exchange **out);

/* Returns 0 or -1. */
CL_INLINE int cl_protocol_of(PyObject *object, cl_protocol *out) {
    size_t first = cl_protocol_slot(Py_TYPE(object));
    for (size_t i = first; i < first + CL_PROTOCOL_PROBES; i++) {
        const cl_protocol *known = atomic_load_explicit(&cl_protocols[i], memory_order_acquire);
        if (CL_LIKELY(known && known->type == Py_TYPE(object))) {
            *out = *known;
            return 0;
        }
    }
    return cl_protocol_learn(object, out);
}

#endif
