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

/* Lets the compiler and the analyser see that these three always fail. */
CL_INLINE int cl_failure(int Py_UNUSED(outcome)) { return -1; }
#define cl_refuse_type(...) cl_failure(cl_refuse_type(__VA_ARGS__))
#define cl_refuse(...) cl_failure(cl_refuse(__VA_ARGS__))
#define cl_error_at(...) cl_failure(cl_error_at(__VA_ARGS__))

/* Returns a new reference to an attribute of a module, importing it. */
CL_EXPORT PyObject *cl_import(const char *module, const char *name);

#endif
