/* culean.Kernel: a function with the signature that its calls are checked against.

   One that was made from a handle is *bound* to a context. A Program's is not: it launches a CUkernel, which the
   driver runs in the context of the stream, or for a default stream in that of the thread. */
#ifndef CULEAN_KERNEL_H
#define CULEAN_KERNEL_H

#include "launch/driver_calls.h"
#include "launch/signatures/signature.h"

/* Devices beyond these work, but are asked for the function's limits at each launch. */
constexpr int CL_KNOWN_DEVICES = 32;

/* What the function may use on one device, as far as we know. It is raised when a launch needs it. */
typedef struct {
    _Atomic unsigned shared;
    _Atomic bool allows_large_clusters;
} cl_kernel_limits;

typedef struct {
    PyObject_HEAD
    vectorcallfunc call;
    void *_Atomic handle; /* a CUfunction if it is bound; else a CUkernel, or NULL until a copy's first use */
    CUcontext context;    /* NULL unless it is bound */
    CUdevice device;      /* that context's; else where to run when nothing else says where */
    cl_kernel_parameters parameters;
    size_t block_size;                        /* of all the arguments, as the parameters' offsets lay them out */
    PyObject *name, *owner, *weak_references; /* unless it is bound, the owner is its Program */
    PyObject *_Atomic graph_key;              /* what torch's graphs know it by, once one has traced it */
    cl_kernel_limits limits[CL_KNOWN_DEVICES];
} cl_kernel;

extern cl_served cl_module_launch;

/* Loads the Program and fills in `handle`. Returns 0 or -1. */
CL_COLD int cl_kernel_load(cl_kernel *kernel);

/* The loaded kernel's CUfunction in the current context, which for a bound one must be its own. Returns 0 or -1. */
int cl_kernel_function(const cl_kernel *kernel, CUfunction *out);

/* A call of a Kernel. `notes` is NULL, or a list that gets each array and then the stream. */
PyObject *cl_kernel_launch(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames, PyObject *notes);

#endif
