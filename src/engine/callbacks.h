/* The way from a library's callback into a Python callable. */
#ifndef CULEAN_CALLBACKS_H
#define CULEAN_CALLBACKS_H

#include "tables.h"

/* What each generated trampoline calls, on any thread, with the addresses of its arguments. */
CL_EXPORT int64_t cl_callback_invoke(const cl_callback *callback, const void *const *arguments);

/* Whether a callback's address stands for a Python callable. */
CL_EXPORT bool cl_is_trampoline(const void *function);
/* For a callback that a library has handed back: the dict, borrowed, whose values live as long as its Python
   callable does. NULL, without an exception, if it is a C function. */
CL_EXPORT PyObject *cl_closure_companions(const void *function, void *data);
/* Has a struct that a library filled in own the Python callables and data that its members stand for. */
CL_EXPORT int cl_struct_adopt_callbacks(PyObject *self);

#endif
