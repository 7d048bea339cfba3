/* Keyword matching, with CPython's own wording for the mistakes. */
#include "values/arguments.h"

#include "values/errors.h"

static CL_COLD PyObject *intern_keywords(const cl_signature *signature) {
    PyObject *names = PyTuple_New(signature->count);
    for (int i = 0; names && i < signature->count; i++) {
        PyObject *name = PyUnicode_InternFromString(signature->keywords[i]);
        if (name)
            PyTuple_SET_ITEM(names, i, name);
        else
            Py_CLEAR(names);
    }
    return cl_publish(signature->interned, names);
}

static Py_ssize_t find_keyword(PyObject *names, PyObject *name, Py_ssize_t guess) {
    Py_ssize_t count = PyTuple_GET_SIZE(names);
    if (guess < count && PyTuple_GET_ITEM(names, guess) == name)
        return guess;
    for (Py_ssize_t i = 0; i < count; i++)
        if (PyTuple_GET_ITEM(names, i) == name)
            return i;
    for (Py_ssize_t i = 0; i < count; i++)
        if (PyUnicode_Compare(PyTuple_GET_ITEM(names, i), name) == 0)
            return i;
    return -1;
}

bool cl_keywords_in_order(const cl_signature *signature, Py_ssize_t nargs, PyObject *kwnames) {
    PyObject *names = atomic_load_explicit(signature->interned, memory_order_acquire);
    Py_ssize_t count = PyTuple_GET_SIZE(kwnames);
    if (!names || nargs + count != signature->count)
        return false;
    while (count && PyTuple_GET_ITEM(kwnames, count - 1) == PyTuple_GET_ITEM(names, nargs + count - 1))
        count--;
    return count == 0;
}

int cl_bind(const cl_signature *signature, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
            PyObject **bound) {
    if (nargs > signature->count)
        return cl_refuse(PyExc_TypeError, "%s() takes at most %d positional arguments (%zd given)", signature->name,
                         signature->count, nargs);
    for (Py_ssize_t i = 0; i < signature->count; i++)
        bound[i] = i < nargs ? args[i] : NULL;
    if (kwnames) {
        PyObject *names = atomic_load_explicit(signature->interned, memory_order_acquire);
        if (!names && !(names = intern_keywords(signature)))
            return -1;
        for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(kwnames); k++) {
            PyObject *name = PyTuple_GET_ITEM(kwnames, k);
            Py_ssize_t i = find_keyword(names, name, nargs + k);
            if (i < 0 || bound[i])
                return cl_refuse(PyExc_TypeError, "%s() got %s argument %R", signature->name,
                                 i < 0 ? "an unexpected keyword" : "multiple values for", name);
            bound[i] = args[nargs + k];
        }
    }
    for (Py_ssize_t i = nargs; i < signature->required; i++)
        if (!bound[i])
            return cl_refuse(PyExc_TypeError, "%s() missing required argument '%s'", signature->name,
                             signature->keywords[i]);
    return 0;
}

PyObject *cl_call_flattened(vectorcallfunc function, PyObject *self, PyObject *args, PyObject *kwargs) {
    Py_ssize_t nargs = PyTuple_GET_SIZE(args);
    if (!kwargs || !PyDict_GET_SIZE(kwargs))
        return function(self, PySequence_Fast_ITEMS(args), nargs, NULL);
    PyObject *result = NULL, *names = PySequence_Tuple(kwargs);
    PyObject *values = names ? PyDict_Values(kwargs) : NULL;
    if (values && PyArg_ValidateKeywordArguments(kwargs) && PyList_SetSlice(values, 0, 0, args) == 0)
        result = function(self, PySequence_Fast_ITEMS(values), nargs, names);
    Py_XDECREF(values);
    Py_XDECREF(names);
    return result;
}
