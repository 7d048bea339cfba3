/* Enums: int subclasses with a fixed set of members, made from a table or from a class body. */
#ifndef CULEAN_ENUMS_H
#define CULEAN_ENUMS_H

#include "values/tables.h"

extern PyTypeObject cl_enum_type, cl_enum_metatype;

int cl_enums_ready(void);
/* Makes the class of a CL_ENUM type. Borrowed: it lives as long as the process. */
PyTypeObject *cl_enum_create(const cl_type *type);

/* The member with this value, borrowed, or NULL without an exception. */
CL_INLINE PyObject *cl_enum_find(const cl_enum_class *cls, int64_t number) {
    for (size_t slot = (size_t)number;; slot++) {
        const cl_enum_slot *found = &cls->slots[slot & cls->mask];
        if (!found->member || found->number == number)
            return found->member;
    }
}

/* A new reference to the member, or to a plain int for a value that our headers do not know. */
CL_INLINE PyObject *cl_enum_to(const cl_type *type, int64_t number) {
    PyObject *member = cl_enum_find(type->enum_class, number);
    return member ? Py_NewRef(member) : PyLong_FromLongLong(number);
}

#endif
