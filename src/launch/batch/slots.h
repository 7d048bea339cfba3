/* culean.Slot: a value that a batch reads anew when it is replayed. */
#ifndef CULEAN_SLOTS_H
#define CULEAN_SLOTS_H

#include "platform/cpython.h"

extern PyTypeObject cl_slot_type;

bool cl_has_slot_inside(PyObject *sizes);

/* Whether it is a Slot, or a tuple or list with one, as a grid may be. */
CL_INLINE bool cl_has_slot(PyObject *object) {
    return Py_IS_TYPE(object, &cl_slot_type) ||
           (CL_UNLIKELY(PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_LIST_SUBCLASS)) &&
            cl_has_slot_inside(object));
}

CL_INLINE bool cl_any_has_slot(PyObject *const *objects, Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count; i++)
        if (cl_has_slot(objects[i]))
            return true;
    return false;
}

/* The object with each such Slot's present value in its place, or NULL with an exception. */
PyObject *cl_without_slots(PyObject *object);
/* A tuple of the same for each. */
PyObject *cl_all_without_slots(PyObject *const *objects, Py_ssize_t count);

#endif
