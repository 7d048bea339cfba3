/* Fills and copies. Both are launches of one kernel of ours, whose node, unlike a memset's or a memcpy's, can be
   set to any size and any memory. */
#ifndef CULEAN_MOVES_H
#define CULEAN_MOVES_H

#include "launch/batch/recording.h"

/* Borrowed, or NULL with an exception. */
cl_kernel *cl_move_kernel(void);

/* Checks an entry's arrays, which have been read, and works out the rest of its launch. Only a fill reads `value`.
   Returns 0 or -1. */
int cl_move_settle(cl_recording *recording, cl_entry *entry, PyObject *value);

#endif
