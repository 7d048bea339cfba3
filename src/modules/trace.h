/* CULEAN_TRACE. A module's functions are wrapped as it is imported, so calls test nothing when tracing is off. */
#ifndef CULEAN_TRACE_H
#define CULEAN_TRACE_H

#include "platform/cpython.h"

/* Fixed once culean._engine is imported. */
extern bool cl_tracing;

int cl_trace_ready(void);
/* Replaces each builtin function in a module's namespace with one that logs its calls. */
int cl_trace_module(PyObject *module);
/* A vectorcall function that may add to the list `notes` what it has found out about its arguments. */
typedef PyObject *cl_traced(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames, PyObject *notes);
/* Calls `function` and logs that under `name`, a str or an object whose str() names the call. */
PyObject *cl_trace_call(PyObject *name, cl_traced *function, PyObject *self, PyObject *const *args, size_t nargsf,
                        PyObject *kwnames);

#endif
