/* Methods that no header describes. */
#include "driver/hooks.h"

#include "values/arguments.h"
#include "values/values.h"

static PyObject *set_dsts_srcs(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    CL_SIGNATURE(signature, "set_dsts_srcs", 2, "dsts", "srcs");
    PyObject *bound[2];
    if (cl_bind(&signature, args, nargs, kwnames, bound) < 0)
        return NULL;
    Py_ssize_t destinations = PyObject_Length(bound[0]), sources = destinations < 0 ? -1 : PyObject_Length(bound[1]);
    if (sources < 0)
        return NULL;
    if (sources != destinations)
        return PyErr_Format(PyExc_ValueError, "set_dsts_srcs() expected lists of one length, got %zd and %zd",
                            destinations, sources);
    if (PyObject_SetAttrString(self, "srcs", bound[1]) < 0 || PyObject_SetAttrString(self, "dsts", bound[0]) < 0)
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef cl_driver_batch_methods[] = {
    {"set_dsts_srcs", CL_METHOD(set_dsts_srcs), CL_FAST,
     "set_dsts_srcs($self, /, dsts, srcs)\n--\n\nSets both lists of addresses, and `count` to their length."},
    {0},
};

static PyObject *describe_stream(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    PyObject *address = cl_value_to(&cl_type_address, ((cl_handle *)self)->cell);
    PyObject *pair = address ? PyTuple_Pack(2, cl_small_int(0), address) : NULL;
    Py_XDECREF(address);
    return pair;
}

PyMethodDef cl_driver_stream_methods[] = {
    {"__cuda_stream__", describe_stream, METH_NOARGS,
     "__cuda_stream__($self, /)\n--\n\nThe stream protocol's version, 0, and the stream as an int."},
    {0},
};
