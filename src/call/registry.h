/* Remembers which int handles a library has handed out and which it has destroyed. */
#ifndef CULEAN_REGISTRY_H
#define CULEAN_REGISTRY_H

#include "call/frame.h"

typedef enum {
    CL_NEVER_SEEN, /* also a null handle, and one that could not be recorded for lack of memory */
    CL_LIVE,
    CL_DESTROYED,
} cl_registry_state;

/* These four need no GIL, take no lock and set no exception. */

CL_EXPORT cl_registry_state cl_registry_find(const cl_library *library, const void *handle);
/* Returns the earlier state. Mark CL_LIVE after a creation has succeeded, but CL_DESTROYED before a destruction
   starts: once it has run, another thread may be given a new handle at the same address. */
CL_EXPORT cl_registry_state cl_registry_mark(const cl_library *library, const void *handle, cl_registry_state state);
/* Takes back a mark of CL_DESTROYED after the library refused. `earlier` is what cl_registry_mark returned. */
CL_EXPORT void cl_registry_restore(const cl_library *library, const void *handle, cl_registry_state earlier);
/* A copy that outlasts the handle, or NULL for lack of memory. It goes when the address is next marked CL_LIVE: that
   is the first moment at which every route knows that the destruction is over. */
CL_EXPORT const char *cl_registry_copy_text(const cl_library *library, const void *handle, const char *characters);

/* `run` hooks, whose `subject` is the handle. The second raises ValueError for one that is destroyed already,
   and otherwise does what cl_run_and_release does. */
CL_EXPORT int cl_run_create(cl_frame *frame);
CL_EXPORT int cl_run_destroy(cl_frame *frame);

#endif
