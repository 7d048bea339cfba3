/* The raising dialect's exceptions: a base class for each module and a subclass for each status. */
#ifndef CULEAN_EXCEPTIONS_H
#define CULEAN_EXCEPTIONS_H

#include "tables.h"

CL_EXPORT extern PyTypeObject cl_status_error_type;

int cl_exceptions_ready(void);
/* Adds the module's exception classes to `namespace`, making them on the first import. */
int cl_exceptions_add(cl_module *module, PyObject *namespace);
/* Raises the exception for a status and returns NULL. `frame`, the call that failed, may be NULL. */
CL_EXPORT PyObject *cl_raise_status(cl_module *module, int64_t status, cl_frame *frame);
/* For `explain` hooks. Steals `note`, which may be NULL; leaves no exception set. */
CL_EXPORT void cl_add_note(PyObject *error, PyObject *note);
/* The same for a library's own text, which may be NULL. It joins the message, since many programs print only that. */
CL_EXPORT void cl_add_words(PyObject *error, const char *text);
/* Steals `message`. A NULL one is a failure whose exception is already set. */
CL_EXPORT int cl_set_message(PyObject *error, PyObject *message);

#endif
