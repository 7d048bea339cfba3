/* Reads a NumPy 2 array from its own fields, which is quicker than asking for its buffer. */
#ifndef CULEAN_NUMPY_ARRAYS_H
#define CULEAN_NUMPY_ARRAYS_H

#include "platform/cpython.h"

/* The starts of PyArray_Descr and PyArrayObject_fields, which NumPy keeps for all of a major version. */
typedef struct {
    PyObject_HEAD
    PyTypeObject *scalar_class;
    char kind, code, byte_order, unused;
    int number;
    uint64_t flags;
    Py_ssize_t item_size;
} cl_numpy_item;

typedef struct {
    PyObject_HEAD
    char *data;
    int dimensions;
    Py_ssize_t *shape, *strides;
    PyObject *base;
    cl_numpy_item *item;
    int flags;
} cl_numpy_array;

enum { CL_NUMPY_HAS_OBJECTS = 0x1, CL_NUMPY_LAST_PLAIN_TYPE = 23 };
enum { CL_NUMPY_C_ORDER = 0x1, CL_NUMPY_FORTRAN_ORDER = 0x2, CL_NUMPY_WRITABLE = 0x400 };

/* The object as a contiguous array of plain data, or NULL without an exception. A reference to it keeps its memory
   in place, exactly as a view of its buffer does. */
const cl_numpy_array *cl_numpy_array_of(PyObject *object);

static inline uint64_t cl_numpy_bytes(const cl_numpy_array *array) {
    uint64_t bytes = (uint64_t)array->item->item_size;
    for (int i = 0; i < array->dimensions; i++)
        bytes *= (uint64_t)array->shape[i];
    return bytes;
}

#endif
