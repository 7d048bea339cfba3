/* Refusals: converters say what was wrong, and each caller on the way out adds where. */
#ifndef CULEAN_ERRORS_H
#define CULEAN_ERRORS_H

#include "values/tables.h"

/* Raises TypeError "expected <expected>, got <type of object>". Returns -1. */
CL_COLD int cl_refuse_type(const char *expected, PyObject *object);
/* Raises `exception` with a PyUnicode_FromFormat message. Returns -1. */
CL_COLD int cl_refuse(PyObject *exception, const char *format, ...);
/* Puts "<place>: " before the pending exception's message. Returns -1. */
CL_COLD int cl_error_at(const char *format, ...);

/* Lets the compiler and the analyser see that these three always fail. */
CL_INLINE int cl_failure(int Py_UNUSED(outcome)) { return -1; }
#define cl_refuse_type(...) cl_failure(cl_refuse_type(__VA_ARGS__))
#define cl_refuse(...) cl_failure(cl_refuse(__VA_ARGS__))
#define cl_error_at(...) cl_failure(cl_error_at(__VA_ARGS__))

/* For `explain` hooks. Steals `note`, which may be NULL; leaves no exception set. */
void cl_add_note(PyObject *error, PyObject *note);
/* The same for a library's own text, which may be NULL. It joins the message, since many programs print only that. */
void cl_add_words(PyObject *error, const char *text);
/* Steals `message`. A NULL one is a failure whose exception is already set. */
int cl_set_message(PyObject *error, PyObject *message);

#endif
