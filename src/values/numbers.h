/* Arrays of numbers that need no NumPy. They answer as a memoryview does, and as Cython's own, which cuda-bindings
 * gives. */
#ifndef CULEAN_NUMBERS_H
#define CULEAN_NUMBERS_H

#include "values/tables.h"

extern PyTypeObject cl_numbers_type;

/* The struct module's code for a scalar, which NumPy and memoryview both read. */
const char *cl_format_of(const cl_type *type);
PyObject *cl_numbers_copy(const cl_type *item, const void *items, uint64_t count);
/* Writable items in the memory of `owner`. */
PyObject *cl_numbers_view(const cl_type *item, void *items, uint64_t count, PyObject *owner);

#endif
