/* The bytes of structs and lists, which their views share. */
#ifndef CULEAN_MEMORY_H
#define CULEAN_MEMORY_H

#include "values/tables.h"

int cl_memory_ready(void);
/* An object that is nothing but zeroed memory for `count` items, which start at `data`. */
PyObject *cl_memory_new(const cl_type *type, uint64_t count, char **data);

#endif
