/* culean.Kernel: a function in one context, with the signature that its calls are checked against. */
#ifndef CULEAN_KERNEL_H
#define CULEAN_KERNEL_H

#include "driver_calls.h"
#include "signature.h"

typedef struct {
    PyObject_HEAD
    vectorcallfunc call;
    CUfunction function;
    CUcontext context;
    CUdevice device;
    cl_kernel_parameters parameters;
    size_t block_size; /* of all the arguments, as the parameters' offsets lay them out */
    /* The function's limits as far as we know. They are raised when a launch needs it, and are all that changes. */
    _Atomic unsigned shared_limit;
    _Atomic bool allows_large_clusters;
    PyObject *name, *owner, *weak_references;
} cl_kernel;

/* The vectorcall function of a Kernel. */
PyObject *cl_kernel_launch(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames);

#endif
