/* Reads other packages' objects: their attributes, their classes and their handles. */
#ifndef CULEAN_OBJECTS_H
#define CULEAN_OBJECTS_H

#include "tables.h"

/* The interned str for a literal, borrowed. NULL with MemoryError. */
#define CL_NAME(text)                                                                                                  \
    ({                                                                                                                 \
        static PyObject *_Atomic name_slot;                                                                            \
        cl_intern(&name_slot, text);                                                                                   \
    })

/* These pass on the failure behind a NULL `object` or `name`, so that they can be chained. */
static inline PyObject *cl_get(PyObject *object, PyObject *name) {
    return object && name ? PyObject_GetAttr(object, name) : NULL;
}

/* Returns 1 with a new reference in `out`, 0 if there is no such attribute, or -1. */
static inline int cl_get_optional(PyObject *object, PyObject *name, PyObject **out) {
    *out = NULL;
    return object && name ? PyObject_GetOptionalAttr(object, name, out) : -1;
}

/* Reads an attribute that is an int of this type. Returns 0 or -1. */
int cl_get_integer(PyObject *object, PyObject *name, const cl_type *type, cl_value *out);

/* Whether the object is a `module.name`: 1, 0 or -1. Imports nothing. */
int cl_is_instance_of(PyObject *object, const char *module, const char *name);

/* Whether the object is a handle of the bindings class with this name. It goes by the name so that it
   also knows NVIDIA's classes, which are the ones in use under CULEAN=off. */
bool cl_is_handle_named(PyObject *object, const char *name);

/* The value of such a handle. Returns 0 or -1. */
int cl_handle_bits(PyObject *object, cl_value *out);

extern const cl_type cl_type_ordinal, cl_type_extent;

#endif
