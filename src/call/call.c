/* The shared instance of the call routine, and its slow paths. */
#define CL_SHARED_CALL
#include "call/call.h"

#include "call/exceptions.h"
#include "values/arguments.h"

PyObject *cl_call(PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames, const cl_function *function) {
    return cl_call_inline(args, nargs, kwnames, function);
}

PyObject *cl_last_results[CL_MAX_PARAMETERS + 2];

PyObject *cl_result_renew(int size) {
    PyObject *tuple = PyTuple_New(size);
    if (tuple) {
        /* Scalars are in no cycle, and the collector must not show anyone a tuple that is being filled. */
        PyObject_GC_UnTrack(tuple);
        Py_XSETREF(cl_last_results[size], Py_NewRef(tuple));
    }
    return tuple;
}

int cl_call_bind(const cl_function *function, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                 PyObject **bound) {
    if (cl_bind(&function->signature, args, nargs, kwnames, bound) < 0)
        return -1;
    for (int i = 0; function->signature.required < function->signature.count && i < function->count; i++) {
        const cl_parameter *parameter = &function->parameters[i];
        if (parameter->argument >= 0 && !bound[parameter->argument])
            bound[parameter->argument] =
                parameter->flags & CL_HAS_DEFAULT ? cl_small_int(parameter->fallback) : Py_None;
    }
    return 0;
}

PyObject *cl_call_failure(cl_frame *frame) {
    const cl_function *function = frame->function;
    if (function->flags & CL_RAISES)
        return cl_raise_status(function->module, frame->status, frame);
    PyObject *status = cl_enum_to(function->module->status, frame->status);
    PyObject *tuple = status ? PyTuple_New(1 + function->results) : NULL;
    if (!tuple) {
        Py_XDECREF(status);
        return NULL;
    }
    PyTuple_SET_ITEM(tuple, 0, status);
    for (int i = 0; tuple && i < function->count; i++) {
        const cl_parameter *parameter = &function->parameters[i];
        PyObject *output = parameter->result < 0 ? NULL : cl_frame_failure_output(frame, parameter, i);
        if (output)
            PyTuple_SET_ITEM(tuple, 1 + parameter->result, output);
        else if (parameter->result >= 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}
