/* Reads other packages' objects: their attributes, their classes and their handles. */
#ifndef CULEAN_OBJECTS_H
#define CULEAN_OBJECTS_H

#include "values/errors.h"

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

/* Notes where the imported modules are listed. The module's set-up calls it. Returns 0 or -1. */
int cl_objects_ready(void);

/* Whether sys.modules has this name: 1, 0 or -1. */
int cl_is_imported(PyObject *module);

/* As cl_get_optional, for an attribute of a module if that has been imported. */
int cl_get_imported(PyObject *module, PyObject *name, PyObject **out);

/* A function of culean._torch, borrowed, or NULL with an exception. */
#define CL_TORCH_HELPER(name)                                                                                          \
    ({                                                                                                                 \
        static PyObject *_Atomic helper_slot;                                                                          \
        helper_slot ? helper_slot : cl_publish(&helper_slot, cl_import("culean._torch", name));                        \
    })

/* Calls such a function with one argument, or with none for NULL. Its ValueError or TypeError then counts as a
   refusal of ours, to which cl_error_at adds the place. */
PyObject *cl_call_helper(PyObject *function, PyObject *argument);

/* Whether the object is a `module.name`: 1, 0 or -1. Imports nothing. */
int cl_is_instance_of(PyObject *object, const char *module, const char *name);

/* Whether the object is a handle of the bindings class with this name. It goes by the name so that it
   also knows NVIDIA's classes, which are the ones in use under CULEAN=off. */
bool cl_is_handle_named(PyObject *object, const char *name);

/* The value of such a handle. Returns 0 or -1. */
int cl_handle_bits(PyObject *object, cl_value *out);

extern const cl_type cl_type_ordinal, cl_type_extent;

#endif
