/* Finds a Kernel's function. */
#include "launch/kernel.h"

#include "launch/by_value.h"
#include "launch/objects.h"

int cl_kernel_load(cl_kernel *kernel) {
    PyObject *method = CL_NAME("_handle");
    PyObject *number = method ? PyObject_CallMethodOneArg(kernel->owner, method, kernel->name) : NULL;
    cl_value handle = {};
    int outcome = number ? cl_integer_from(&cl_type_address, number, &handle) : -1;
    Py_XDECREF(number);
    if (outcome == 0)
        kernel->handle = handle.p; /* threads that race get the same one */
    return outcome;
}

int cl_kernel_function(const cl_kernel *kernel, CUfunction *out) {
    *out = kernel->handle;
    return kernel->context ? 0 : CL_DRIVER(cuKernelGetFunction, out, kernel->handle);
}
