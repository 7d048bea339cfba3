/* Finds a struct's members by their names. */
#ifndef CULEAN_MEMBER_NAMES_H
#define CULEAN_MEMBER_NAMES_H

#include "structs/structs.h"

/* The class must have room for it in `names` and `by_name`. */
int cl_member_name_add(cl_class *cls, const cl_member *member);
/* The visible member of this name, or NULL without an exception. */
const cl_member *cl_member_named(const cl_type *type, PyObject *name);
int cl_struct_set_attribute(PyObject *self, PyObject *name, PyObject *value);
/* Sets the members named in a constructor's keywords, except for the one named `skip`. */
int cl_struct_set_keywords(PyObject *self, PyObject *const *values, PyObject *kwnames, const char *skip);

#endif
