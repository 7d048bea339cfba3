/* The parts of DLPack's ABI, major version 1, that a consumer reads. */
#ifndef CULEAN_DLPACK_H
#define CULEAN_DLPACK_H

#include "platform/cpython.h"

enum { CL_DLPACK_MAJOR = 1, CL_DLPACK_READ_ONLY = 1 << 0, CL_DLPACK_COPIED = 1 << 1, CL_DLPACK_PADDED = 1 << 2 };

enum { CL_DLPACK_CPU = 1, CL_DLPACK_CUDA = 2, CL_DLPACK_CUDA_HOST = 3, CL_DLPACK_CUDA_MANAGED = 13 };

enum {
    CL_DLPACK_INT = 0,
    CL_DLPACK_UINT = 1,
    CL_DLPACK_FLOAT = 2,
    CL_DLPACK_BFLOAT = 4,
    CL_DLPACK_COMPLEX = 5,
    CL_DLPACK_BOOL = 6,
    CL_DLPACK_E4M3FN = 10,
    CL_DLPACK_E5M2 = 12,
    CL_DLPACK_E8M0FNU = 14,
    CL_DLPACK_E2M1FN = 17,
};

typedef struct {
    void *data;
    int32_t device_type, device;
    int32_t dimensions;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape;
    const int64_t *strides; /* in elements; before version 1.2, NULL stood for C order */
    uint64_t byte_offset;
} cl_dlpack_tensor;

/* What a "dltensor_versioned" capsule points at. A "dltensor" one starts with the tensor itself. */
typedef struct cl_dlpack_managed {
    uint32_t major, minor;
    void *manager;
    void (*release)(struct cl_dlpack_managed *self); /* may be NULL */
    uint64_t flags;
    cl_dlpack_tensor tensor;
} cl_dlpack_managed;

/* What a "dlpack_exchange_api" capsule points at. It lives as long as the process. Its functions need the GIL,
   synchronise nothing, and return 0, or -1 with an exception. Only the first three members hold in every version. */
typedef struct cl_dlpack_exchange {
    uint32_t major, minor;
    const struct cl_dlpack_exchange *older;
    void *allocate;
    int (*export_managed)(void *object, cl_dlpack_managed **out);
    void *import_managed;
    int (*describe)(void *object, cl_dlpack_tensor *out); /* may be NULL */
    int (*current_stream)(int32_t device_type, int32_t device, void **out);
} cl_dlpack_exchange;

#endif
