/* utils.get_cuda_native_handle, which lives here so that it needs neither `driver` nor `runtime`. */
#ifndef CULEAN_NATIVE_HANDLE_H
#define CULEAN_NATIVE_HANDLE_H

#include "platform/cpython.h"

/* Adds the function, and `handle_getters`: the dict from a foreign class to the function that reads its handle. */
int cl_native_handle_add(PyObject *module);

#endif
