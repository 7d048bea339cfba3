/* The ways into a launch: a plain call, a logged one, and one that torch is recording in a graph. */
#ifndef CULEAN_ENTRIES_H
#define CULEAN_ENTRIES_H

#include "launch/kernel.h"

/* The vectorcall function of a Kernel. */
PyObject *cl_kernel_call(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames);
/* The same as a method, which launches whatever torch is recording. */
PyObject *cl_kernel_launch_now(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames);
/* The getter of `graph_key`, which culean._graphs makes. */
PyObject *cl_kernel_get_graph_key(PyObject *self, void *closure);

#endif
