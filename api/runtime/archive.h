/* The interface of the shared object that holds culean's private copy of cudart.

   cudart's symbols are hidden in it, so its last error and its version are ours alone. It is opened by its
   soname at the first call: an object of that name which is loaded already takes its place. */
#ifndef CULEAN_RUNTIME_ARCHIVE_H
#define CULEAN_RUNTIME_ARCHIVE_H

#include "platform/private_library.h"

/* The function of this name, for one of the default streams. NULL if there is none. Needs no GIL. */
CL_EXPORTED void *cl_runtime_archive_find(const char *name, bool per_thread);

typedef struct {
    const char *name;
    const void *function; /* for cl_private_function */
} cl_runtime_entry;

/* A symbol's name, and what the headers' macros make of the name that C code calls it by. */
#define CL_RUNTIME_ENTRY(name, called) {#name, CL_PRIVATE_FUNCTION(called)},

extern const cl_runtime_entry cl_runtime_per_thread_entries[];

#endif
