/* What a Kernel tells about itself on the device where this thread would launch it without arrays. */
#ifndef CULEAN_FACTS_H
#define CULEAN_FACTS_H

#include "launch/kernel.h"

/* Getters. The last one's closure is a CUfunction_attribute. */
PyObject *cl_kernel_get_device(PyObject *self, void *closure);
PyObject *cl_kernel_get_function(PyObject *self, void *closure);
PyObject *cl_kernel_get_attribute(PyObject *self, void *attribute);

PyObject *cl_kernel_occupancy(PyObject *self, PyObject *args, PyObject *kwargs);

#endif
