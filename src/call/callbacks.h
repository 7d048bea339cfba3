/* The way from a library's callback into a Python callable. */
#ifndef CULEAN_CALLBACKS_H
#define CULEAN_CALLBACKS_H

#include "values/tables.h"

/* What each generated trampoline calls, on any thread, with the addresses of its arguments. */
int64_t cl_callback_invoke(const cl_callback *callback, const void *const *arguments);

/* Whether a callback's address stands for a Python callable. */
bool cl_is_trampoline(const void *function);
/* Has a struct that a library filled in own the Python objects that its callbacks stand for, and takes out relays. */
int cl_struct_adopt_callbacks(PyObject *self);

#endif
