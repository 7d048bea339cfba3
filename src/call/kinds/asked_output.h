/* A caller's buffer for an output whose size the library tells. Asking and fetching share one release of the GIL,
   where cl_kind_buffer takes two. */
#ifndef CULEAN_ASKED_OUTPUT_H
#define CULEAN_ASKED_OUTPUT_H

#include "call/frame.h"

/* The two go together: the kind takes the buffer, the function's last parameter, and the `run` checks it. */
CL_EXPORT extern const cl_kind cl_kind_asked_output;
CL_EXPORT int cl_run_asked_output(cl_frame *frame);

#endif
