/* Refusals: converters say what was wrong, and each caller on the way out adds where. */
#ifndef CULEAN_ERRORS_H
#define CULEAN_ERRORS_H

#include "tables.h"

/* Raises TypeError "expected <expected>, got <type of object>". Returns -1. */
CL_EXPORT CL_COLD int cl_refuse_type(const char *expected, PyObject *object);
/* Raises `exception` with a PyUnicode_FromFormat message. Returns -1. */
CL_EXPORT CL_COLD int cl_refuse(PyObject *exception, const char *format, ...);
/* Puts "<place>: " before the pending exception's message. Returns -1. */
CL_EXPORT CL_COLD int cl_error_at(const char *format, ...);
/* Returns a new reference to an attribute of a module, importing it. */
CL_EXPORT PyObject *cl_import(const char *module, const char *name);

#endif
