/* Where torch's C++ objects keep the few members that a launch needs. Asking torch for any one of them costs more than
   all the rest of reading a tensor.

   The places are not assumed. They are found once, by looking for the values that torch reports for a sample. If one
   is not found, nothing is known, and torch is asked each time. */
#ifndef CULEAN_TORCH_LAYOUT_H
#define CULEAN_TORCH_LAYOUT_H

#include "platform/cpython.h"

typedef struct {
    bool is_known;
    int keys, storage, counter; /* which words of a TensorImpl */
    int data, size;             /* of a StorageImpl */
    int version;                /* and of a version counter: the word's first half is an atomic uint32_t */
    uint64_t lazy_keys, versioned_key;
} cl_torch_layout;

extern const cl_torch_layout *_Atomic cl_known_torch_layout;
CL_COLD const cl_torch_layout *cl_torch_layout_learn(void);

/* It lasts as long as the process. NULL with an exception. */
CL_INLINE const cl_torch_layout *cl_torch_layout_get(void) {
    const cl_torch_layout *known = atomic_load_explicit(&cl_known_torch_layout, memory_order_acquire);
    return CL_LIKELY(known) ? known : cl_torch_layout_learn();
}

/* The TensorImpl, if the layout is known: a Python tensor's first member is an at::Tensor, which points at it. */
CL_INLINE const uint64_t *cl_torch_words(PyObject *tensor) { return *(const uint64_t **)(tensor + 1); }

/* The memory that a tensor has. `resize_`, `set_` and assigning `.data` can replace it, and free the old. */
typedef struct {
    uint64_t data, size;
} cl_torch_memory;

CL_INLINE cl_torch_memory cl_torch_memory_of(const cl_torch_layout *where, PyObject *tensor) {
    const uint64_t *storage = (const uint64_t *)cl_torch_words(tensor)[where->storage];
    return storage ? (cl_torch_memory){storage[where->data], storage[where->size]} : (cl_torch_memory){};
}

#endif
