/* Sends a call of a Kernel to the launch, by way of the trace or of torch's tracers where those are on. */
#include "launch/entries.h"

#include "launch/objects.h"
#include "modules/trace.h"

PyObject *cl_kernel_launch_now(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return CL_UNLIKELY(cl_tracing)
               ? cl_trace_call(((cl_kernel *)self)->name, cl_kernel_launch, self, args, (size_t)nargs, kwnames)
               : cl_kernel_launch(self, args, (size_t)nargs, kwnames, NULL);
}

/* Whether any thread is inside one of torch's dispatch modes, as its tracers are: 1, 0 or -1. */
CL_INLINE int may_be_traced(void) {
    static PyObject *_Atomic variables;
    PyObject *known = variables, *flag = NULL;
    if (!known) {
        int found = cl_is_imported(CL_NAME("torch"));
        if (found <= 0 ||
            (found = cl_get_imported(CL_NAME("torch.utils._python_dispatch"), CL_NAME("__dict__"), &known)) <= 0)
            return found;
        known = cl_publish(&variables, known);
    }
    PyObject *name = CL_NAME("_is_in_torch_dispatch_mode");
    if (!name || PyDict_GetItemRef(known, name, &flag) < 0)
        return -1;
    Py_XDECREF(flag);
    return flag != Py_False;
}

/* Kernel.__call__ is Python, so that torch.compile can follow it. It asks which mode this is. */
static CL_COLD PyObject *call_in_python(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    PyObject *method = cl_get(self, CL_NAME("__call__"));
    PyObject *result = method ? PyObject_Vectorcall(method, args, nargsf, kwnames) : NULL;
    Py_XDECREF(method);
    return result;
}

PyObject *cl_kernel_call(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    int is_traced = may_be_traced();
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
