/* The raising dialect's exceptions: a base class for each module and a subclass for each status. */
#ifndef CULEAN_EXCEPTIONS_H
#define CULEAN_EXCEPTIONS_H

#include "values/tables.h"

extern PyTypeObject cl_status_error_type;

int cl_exceptions_ready(void);
/* Adds the module's exception classes to `namespace`, making them on the first import. */
int cl_exceptions_add(cl_module *module, PyObject *namespace);
/* Raises the exception for a status and returns NULL. `frame`, the call that failed, may be NULL. */
PyObject *cl_raise_status(cl_module *module, int64_t status, cl_frame *frame);
/* The body of a module's `check_status(status)`: raises unless that is success or `allowed`. */
int cl_check_status(cl_module *module, const cl_signature *signature, PyObject *const *args, Py_ssize_t nargs,
                    PyObject *kwnames, int64_t allowed);

#endif
