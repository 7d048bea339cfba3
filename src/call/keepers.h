/* Keeps a Python object alive until a library's thread says that it may go. */
#ifndef CULEAN_KEEPERS_H
#define CULEAN_KEEPERS_H

#include "values/tables.h"

/* A reference to `object` that any thread may give up. NULL with an exception. */
void *cl_keeper_new(PyObject *object);
/* Needs no GIL and runs no Python code: a finalizer may call CUDA, which CUDA's own threads must not do. */
void cl_keeper_release(void *keeper);

/* The same at once, with the GIL. */
void cl_keeper_drop(void *keeper);

extern void *_Atomic cl_released_keepers;
void cl_keepers_drain(void);

/* An `after` hook for calls that wait: what the library has finished with goes now, on whichever thread has waited. */
static inline void cl_release_finished(cl_frame *Py_UNUSED(frame)) {
    if (CL_UNLIKELY(atomic_load_explicit(&cl_released_keepers, memory_order_relaxed)))
        cl_keepers_drain();
}

#endif
