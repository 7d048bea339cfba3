/* Words the exception for a failed driver call. */
#include "launch/driver_calls.h"

#include "values/errors.h"

int cl_driver_failed(const char *function, int status) { return cl_driver_failed_because(function, status, NULL); }

int cl_driver_failed_because(const char *function, int status, PyObject *reason) {
    const char *name = NULL, *words = NULL;
    if (status == CL_NOT_LOADED || CL_DRIVER_STATUS(cuGetErrorName, (CUresult)status, &name) == CL_NOT_LOADED ||
        CL_DRIVER_STATUS(cuGetErrorString, (CUresult)status, &words) == CL_NOT_LOADED)
        return -1;
    PyObject *cls = cl_import("culean._errors", "CudaError");
    name = name ? name : "unknown status";
    PyObject *message = !cls     ? NULL
                        : reason ? PyUnicode_FromFormat("%U (%s)", reason, name)
                                 : PyUnicode_FromFormat("%s(): %s (%d)%s%s", function, name, status, words ? ": " : "",
                                                        words ? words : "");
    PyObject *error = message ? PyObject_CallFunction(cls, "Oi", message, status) : NULL;
    if (error)
        PyErr_SetObject(cls, error);
    Py_XDECREF(error);
    Py_XDECREF(message);
    Py_XDECREF(cls);
    return -1;
}
