/* Matches positional and keyword arguments to a signature. */
#ifndef CULEAN_ARGUMENTS_H
#define CULEAN_ARGUMENTS_H

#include "values/tables.h"

/* Defines a cl_signature for a hand-written callable whose first `required` keywords must be given. */
#define CL_SIGNATURE(variable, name, required, ...)                                                                    \
    static const char *const variable##_keywords[] = {__VA_ARGS__};                                                    \
    static PyObject *_Atomic variable##_interned;                                                                      \
    static const cl_signature variable = {name, variable##_keywords, &variable##_interned,                             \
                                          sizeof variable##_keywords / sizeof(char *), required}

/* Fills `bound` with signature->count borrowed references, NULL for those left out. */
int cl_bind(const cl_signature *signature, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
            PyObject **bound);
/* Whether the keywords are all the remaining ones, in their order, so that the arguments need no sorting. */
bool cl_keywords_in_order(const cl_signature *signature, Py_ssize_t nargs, PyObject *kwnames);
/* Calls a vectorcall function with a tuple and a dict, for tp_new. */
PyObject *cl_call_flattened(vectorcallfunc function, PyObject *self, PyObject *args, PyObject *kwargs);

#endif
