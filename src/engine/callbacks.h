/* The way from a library's callback into a Python callable. */
#ifndef CULEAN_CALLBACKS_H
#define CULEAN_CALLBACKS_H

#include "tables.h"

/* What each generated trampoline calls, on any thread, with the addresses of its arguments. */
CL_EXPORT int64_t cl_callback_invoke(const cl_callback *callback, const void *const *arguments);

#endif
