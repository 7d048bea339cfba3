/* Handles: objects around one pointer or integer cell, which is their own or part of other memory. */
#ifndef CULEAN_HANDLES_H
#define CULEAN_HANDLES_H

#include "values/integers.h"

typedef struct {
    PyObject_HEAD
    void *cell;
    const cl_type *type;
    PyObject *owner; /* keeps the cell of a member's view alive */
    uint64_t own_cell;
} cl_handle;

extern PyTypeObject cl_handle_type;
void cl_handle_dealloc(PyObject *self);

int cl_handles_ready(void);
/* Fills in what is particular to handles in a class that is about to be made ready. */
void cl_handle_class_fill(cl_class *cls);
/* Adds the type's own methods, once the class is ready. */
int cl_handle_class_finish(cl_class *cls);

CL_INLINE bool cl_is_handle(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    return type->tp_dealloc == cl_handle_dealloc ||
           ((type->tp_flags & Py_TPFLAGS_HEAPTYPE) && PyType_IsSubtype(type, &cl_handle_type));
}

CL_INLINE int64_t cl_handle_value(const cl_handle *handle) { return cl_integer_load(handle->type, handle->cell); }

/* Whether it was made with `_ptr=`, so that its cell is in memory of unknown extent. */
CL_INLINE bool cl_handle_is_foreign(const cl_handle *handle) {
    return handle->cell != &handle->own_cell && !handle->owner;
}

CL_INLINE PyObject *cl_handle_new(const cl_type *type, uint64_t value) {
    cl_handle *handle = PyObject_New(cl_handle, &type->cls->type);
    if (CL_LIKELY(handle)) {
        handle->cell = &handle->own_cell;
        handle->type = type;
        handle->owner = NULL;
        handle->own_cell = value;
    }
    return (PyObject *)handle;
}

/* A handle whose cell lies in the memory of `owner`, which may be NULL. */
PyObject *cl_handle_view(const cl_type *type, void *cell, PyObject *owner);

/* The table behind a handle or struct class, or behind a user's subclass of one. */
CL_INLINE const cl_type *cl_class_info(PyTypeObject *type) {
    while (type->tp_flags & Py_TPFLAGS_HEAPTYPE)
        type = type->tp_base;
    return ((cl_class *)type)->info;
}

/* Builds a __reduce__ result that calls cls.__new__(cls, *args) and restores `state`. Steals both. */
PyObject *cl_reduce_to_new(PyObject *args, PyObject *state);

#endif
