/* Keeps Python objects alive after a call, for as long as a library may use them. */
#ifndef CULEAN_LIFETIMES_H
#define CULEAN_LIFETIMES_H

#include "frame.h"

int cl_lifetimes_ready(void);

/* ---- Until a library's thread says so ---- */

/* A reference to `object` that any thread may give up. NULL with an exception. */
CL_EXPORT void *cl_keeper_new(PyObject *object);
/* Needs no GIL and runs no Python code: a finalizer may call CUDA, which CUDA's own threads must not do. */
CL_EXPORT void cl_keeper_release(void *keeper);

/* The same at once, with the GIL. */
CL_EXPORT void cl_keeper_drop(void *keeper);

CL_EXPORT extern void *_Atomic cl_released_keepers;
CL_EXPORT void cl_keepers_drain(void);

/* An `after` hook for calls that wait: what the library has finished with goes now, on whichever thread has waited. */
static inline void cl_release_finished(cl_frame *Py_UNUSED(frame)) {
    if (CL_UNLIKELY(atomic_load_explicit(&cl_released_keepers, memory_order_relaxed)))
        cl_keepers_drain();
}

/* Brackets the use of Python from a library's thread. False once the interpreter has begun to exit. */
CL_EXPORT bool cl_python_enter(void);
CL_EXPORT void cl_python_leave(void);
/* Must have succeeded, with the GIL held, before a library is given a way to reach cl_python_enter. */
CL_EXPORT int cl_python_watch_exit(void);

/* ---- Until a handle is destroyed. `family` is that of the handle's type. ---- */

CL_EXPORT int cl_keep_with(uint32_t family, const void *handle, PyObject *object);
/* A new reference to the list of what is kept with a handle. NULL if that is nothing, or on an exception. */
CL_EXPORT PyObject *cl_kept_with(uint32_t family, const void *handle);
/* The family of the frame's `subject`. */
static inline uint32_t cl_subject_family(const cl_frame *frame) {
    const cl_type *type = frame->function->parameters[frame->function->subject].type;
    return type->form == CL_ARRAY ? type->item->family : type->family;
}

/* `run` hooks. The first keeps what the call retains with the handle `subject`; the second lets go of it. */
CL_EXPORT int cl_run_and_keep(cl_frame *frame);
CL_EXPORT int cl_run_and_release(cl_frame *frame);
/* As cl_run_and_keep, for the callback of a log. */
CL_EXPORT int cl_run_and_listen(cl_frame *frame);

#endif
