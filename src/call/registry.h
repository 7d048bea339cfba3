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

cl_registry_state cl_registry_find(const cl_library *library, const void *handle);
/* Returns the earlier state. Mark CL_LIVE after a creation has succeeded, but CL_DESTROYED before a destruction
   starts: once it has run, another thread may be given a new handle at the same address. */
cl_registry_state cl_registry_mark(const cl_library *library, const void *handle, cl_registry_state state);
/* Takes back a mark of CL_DESTROYED after the library refused. `earlier` is what cl_registry_mark returned. */
void cl_registry_restore(const cl_library *library, const void *handle, cl_registry_state earlier);
/* A copy that outlasts the handle, or NULL for lack of memory. It goes when the address is next marked CL_LIVE: that
   is the first moment at which every route knows that the destruction is over. */
const char *cl_registry_copy_text(const cl_library *library, const void *handle, const char *characters);

/* `run` hooks. The second raises ValueError for a handle that is destroyed already,
   and otherwise does what cl_run_and_release does. */
int cl_run_create(cl_frame *frame, cl_slot slot);
int cl_run_destroy(cl_frame *frame, cl_slot slot);

#endif
