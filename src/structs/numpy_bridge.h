/* Everything that hands out or takes a NumPy object. NumPy is imported by the first of these that runs. */
#ifndef CULEAN_NUMPY_BRIDGE_H
#define CULEAN_NUMPY_BRIDGE_H

#include "platform/numpy_arrays.h"
#include "structs/structs.h"

int cl_numpy_bridge_ready(void);
/* The object behind a module's `<name>_dtype`, which NumPy takes as a dtype. */
PyObject *cl_numpy_lazy_dtype(const cl_type *type);
/* A new reference to the NumPy dtype of any type. */
PyObject *cl_numpy_dtype(const cl_type *type);
/* An array of `count` items at `offset` into the buffer of `owner`. */
PyObject *cl_numpy_view(PyObject *owner, const cl_type *item, size_t offset, uint64_t count);
/* A record array over the structs. */
PyObject *cl_numpy_records(cl_struct *self);
/* The bytes of the structs in an array that cuda-bindings has pickled, in today's layout. */
PyObject *cl_numpy_stored_bytes(const cl_type *type, PyObject *array);
/* A new NumPy array that owns a copy of `count` items. */
PyObject *cl_numpy_copy(const cl_type *item, const void *items, uint64_t count);
/* A memoryview of `data`, once it has proved to be an array of the struct type. */
PyObject *cl_numpy_memory_of(const cl_type *type, PyObject *data);
/* The common case of that, as the array itself. NULL without an exception for any other. */
const cl_numpy_array *cl_numpy_row_of(const cl_type *type, PyObject *data);
PyObject *cl_numpy_get_item(cl_struct *self, PyObject *key);
int cl_numpy_set_item(cl_struct *self, PyObject *key, PyObject *value);
PyObject *cl_numpy_get_column(cl_struct *self, const cl_member *member);
int cl_numpy_set_column(cl_struct *self, const cl_member *member, PyObject *value);

#endif
