/* Source text that a library takes together with its size. */
#ifndef CULEAN_SIZED_SOURCE_H
#define CULEAN_SIZED_SOURCE_H

#include "call/frame.h"

/* A `run` that leaves a byte order mark out of the buffer `subject`, whose `other` is its size. Compilers refuse
   the mark without naming it, and no binary format that they read starts with those bytes. */
CL_EXPORT int cl_run_without_mark(cl_frame *frame);

#endif
