/* Structs with pointers on their way to a library: checked, and safe from other threads until the call returns. */
#ifndef CULEAN_READINGS_H
#define CULEAN_READINGS_H

#include "structs/holds.h"

/* Structs as the library gets them. It lies in the frame's arena, which also keeps the holds. */
typedef struct cl_reading {
    struct cl_reading *next;
    char *data;
    size_t size;
    cl_excerpt holds;
    char *origin;       /* where what the library changes goes back to, or NULL */
    const char *before; /* the bytes as they went in, if there is an origin */
    bool has_changed;
} cl_reading;

/* Copies `count` structs to `copy` and checks them there: no count may exceed what its pointer holds. `copy` may be
   place.data. If `is_written`, changes to a copy go back, and frame->readings starts with its reading. */
int cl_read_structs(cl_frame *frame, const cl_type *type, cl_place place, uint64_t count, char *copy, bool is_written);
/* Copies a sequence for a call. Structs are checked as cl_read_structs does. An empty one gives NULL. */
int cl_array_from(cl_frame *frame, const cl_type *type, PyObject *object, unsigned flags, cl_span *span);
/* A count over a pointer that was never assigned has no hold to be checked against. Returns the member that is or
   contains such a pointer, or NULL. */
const cl_member *cl_unset_list(const cl_type *type, const char *data);
/* The hold behind a pointer that lies in the reading's data, borrowed. NULL if it has none. */
const cl_hold *cl_reading_hold(const cl_reading *reading, const void *pointer);
/* Gives back the words that the library has changed, and no others. It may have written them though it failed. */
void cl_readings_return(cl_reading *first);

#endif
