/* Sends a call of a Kernel to a launch or a batch, by way of the trace or of torch's tracers where those are on. */
#include "launch/entries.h"

#include "launch/arrays/torch_tensors.h"
#include "launch/batch/batch.h"
#include "launch/batch/slots.h"
#include "launch/objects.h"
#include "modules/trace.h"

/* No reader takes a Slot, so a launch with one fails before it is made. Other launches pay nothing for them. */
static CL_COLD PyObject *retry_without_slots(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                                             PyObject *notes) {
    Py_ssize_t total = nargs + (kwnames ? PyTuple_GET_SIZE(kwnames) : 0);
    if (!PyErr_ExceptionMatches(PyExc_TypeError) || !cl_any_has_slot(args, total))
        return NULL;
    PyErr_Clear();
    if (notes && PyList_SetSlice(notes, 0, PY_SSIZE_T_MAX, NULL) < 0)
        return NULL;
    PyObject *values = cl_all_without_slots(args, total);
    PyObject *result =
        values ? cl_kernel_launch(self, &PyTuple_GET_ITEM(values, 0), (size_t)nargs, kwnames, notes) : NULL;
    Py_XDECREF(values);
    return result;
}

static PyObject *route(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames, PyObject *notes) {
    Py_ssize_t nargs = PyVectorcall_NARGS(nargsf);
    for (Py_ssize_t i = 0; kwnames && i < PyTuple_GET_SIZE(kwnames); i++) {
        PyObject *name = PyTuple_GET_ITEM(kwnames, i), *value = args[nargs + i];
        if (Py_IS_TYPE(value, &cl_batch_type) && !PyUnicode_CompareWithASCIIString(name, "stream"))
            return cl_batch_collect((cl_batch *)value, self, args, nargs, kwnames, notes);
    }
    return cl_kernel_launch(self, args, nargsf, kwnames, notes)
               ?: retry_without_slots(self, args, nargs, kwnames, notes);
}

PyObject *cl_kernel_launch_now(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return CL_UNLIKELY(cl_tracing) ? cl_trace_call(((cl_kernel *)self)->name, route, self, args, (size_t)nargs, kwnames)
                                   : route(self, args, (size_t)nargs, kwnames, NULL);
}

/* Kernel.__call__ is Python, so that torch.compile can follow it. It asks which mode this is. */
static CL_COLD PyObject *call_in_python(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    PyObject *method = cl_get(self, CL_NAME("__call__"));
    PyObject *result = method ? PyObject_Vectorcall(method, args, nargsf, kwnames) : NULL;
    Py_XDECREF(method);
    return result;
}

PyObject *cl_kernel_call(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    int is_traced = cl_torch_may_trace();
    if (CL_UNLIKELY(is_traced))
        return is_traced < 0 ? NULL : call_in_python(self, args, nargsf, kwnames);
    return cl_kernel_launch_now(self, args, PyVectorcall_NARGS(nargsf), kwnames);
}

PyObject *cl_kernel_get_graph_key(PyObject *object, void *Py_UNUSED(closure)) {
    cl_kernel *self = (cl_kernel *)object;
    if (self->graph_key)
        return Py_NewRef(self->graph_key);
    PyObject *enrol = cl_import("culean._graphs", "enrol");
    PyObject *key = enrol ? PyObject_CallOneArg(enrol, object) : NULL;
    Py_XDECREF(enrol);
    return Py_XNewRef(cl_publish(&self->graph_key, key));
}
