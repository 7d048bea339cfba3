/* Calls into the driver for the launch code, with statuses turned into culean.CudaError. */
#ifndef CULEAN_DRIVER_CALLS_H
#define CULEAN_DRIVER_CALLS_H

#include "call/library.h"
#include "driver_symbols.h"

#define CL_DRIVER_STATUS(name, ...) CL_STATUS(driver, name, __VA_ARGS__)

/* The same, giving 0, or -1 with an exception. */
#define CL_DRIVER(name, ...) cl_driver_check(#name, CL_DRIVER_STATUS(name, __VA_ARGS__))

/* A call that must be made whatever `outcome`, the 0 or -1 of the work before it, was. The first failure wins. */
#define CL_DRIVER_FINALLY(outcome, name, ...)                                                                          \
    ({                                                                                                                 \
        PyObject *driver_error = (outcome) < 0 ? PyErr_GetRaisedException() : NULL;                                    \
        int driver_outcome = CL_DRIVER(name, __VA_ARGS__);                                                             \
        if (driver_error)                                                                                              \
            PyErr_SetRaisedException(driver_error);                                                                    \
        driver_error ? -1 : driver_outcome;                                                                            \
    })

/* Raises CudaError for any status but CL_NOT_LOADED. Returns -1. */
CL_COLD int cl_driver_failed(const char *function, int status);
/* The same, with `reason`, a str, in place of the driver's own words unless it is NULL. */
CL_COLD int cl_driver_failed_because(const char *function, int status, PyObject *reason);

CL_INLINE int cl_driver_check(const char *function, int status) {
    return CL_LIKELY(status == CUDA_SUCCESS) ? 0 : cl_driver_failed(function, status);
}

#endif
