/* What the struct classes of each dialect inherit. */
#ifndef CULEAN_STRUCT_DIALECTS_H
#define CULEAN_STRUCT_DIALECTS_H

#include "structs/structs.h"

/* struct_status.c and struct_raising.c */
extern PyTypeObject cl_status_struct_type, cl_raising_struct_type, cl_struct_array_type;
PyObject *cl_status_struct_construct(PyObject *cls, PyObject *const *args, size_t nargsf, PyObject *kwnames);
PyObject *cl_raising_struct_construct(PyObject *cls, PyObject *const *args, size_t nargsf, PyObject *kwnames);

/* struct_copies.c */
extern PyMethodDef cl_struct_copy_methods[];
/* Adds the function that the pickles of cuda-bindings name for this type. */
int cl_struct_add_unpickler(const cl_type *type, PyObject *namespace);

#endif
