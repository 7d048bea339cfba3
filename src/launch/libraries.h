/* The current streams of the array libraries. Nothing here imports one, or has one set CUDA up. */
#ifndef CULEAN_LIBRARIES_H
#define CULEAN_LIBRARIES_H

#include "launch/streams.h"

constexpr int CL_LIBRARY_COUNT = 2;

/* CuPy's current stream on a device. Returns 1, 0 if CuPy has not been imported, or -1. */
int cl_cupy_stream(int device, CUstream *out);

/* Whether the process has imported torch or CuPy: 1, 0 or -1. */
int cl_has_libraries(void);

/* For a launch whose arrays state no stream: notes that of each library in use. `context` is that of a bound kernel,
   or NULL. Returns 0 or -1. */
int cl_add_library_streams(cl_ordering *ordering, int device, CUcontext context);

#endif
