/* Wraps and times traced calls. culean._trace words the lines. */
#include "modules/trace.h"

#include "platform/system.h"

bool cl_tracing;
static PyObject *logger;

int cl_trace_ready(void) {
    const char *setting = cl_system_environment("CULEAN_TRACE");
    if (!setting || !*setting)
        return 0;
    PyObject *start = cl_import("culean._trace", "start");
    logger = start ? PyObject_CallNoArgs(start) : NULL;
    Py_XDECREF(start);
    cl_tracing = logger && logger != Py_None;
    return logger ? 0 : -1;
}

static PyObject *describe_call(PyObject *name, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    Py_ssize_t count = nargs + (kwnames ? PyTuple_GET_SIZE(kwnames) : 0);
    PyObject *values = PyTuple_New(count);
    for (Py_ssize_t i = 0; values && i < count; i++)
        PyTuple_SET_ITEM(values, i, Py_NewRef(args[i]));
    PyObject *call = values ? PyObject_CallMethod(logger, "describe", "OOO", name, values, kwnames ?: Py_None) : NULL;
    Py_XDECREF(values);
    return call;
}

PyObject *cl_trace_call(PyObject *name, cl_traced *function, PyObject *self, PyObject *const *args, size_t nargsf,
                        PyObject *kwnames) {
    /* Before the call, which may change its arguments. */
    PyObject *notes = PyList_New(0),
             *call = notes ? describe_call(name, args, PyVectorcall_NARGS(nargsf), kwnames) : NULL;
    if (!call) {
        Py_XDECREF(notes);
        return NULL;
    }
    uint64_t start = cl_system_nanoseconds();
    PyObject *result = function(self, args, nargsf, kwnames, notes);
    unsigned long long duration = cl_system_nanoseconds() - start;
    PyObject *error = result ? NULL : PyErr_GetRaisedException();
    PyObject *logged = PyObject_CallMethod(logger, "write", "OOOK", call, notes, result ? result : error, duration);
    Py_DECREF(notes);
    Py_DECREF(call);
    /* The call has happened, so a log that cannot be written must not cost the caller its result. */
    if (!logged)
        PyErr_WriteUnraisable(logger);
    Py_XDECREF(logged);
    if (error)
        PyErr_SetRaisedException(error);
    return result;
}

/* A builtin is named and pickled as a plain function only if its `self` is a module, so the state of a wrapper
   is a module too. */
typedef struct {
    PyMethodDef method;
    PyObject *function;
} wrapper;

static void wrapper_free(void *module) { Py_XDECREF(((wrapper *)PyModule_GetState(module))->function); }

static PyModuleDef wrapper_definition = {PyModuleDef_HEAD_INIT, "culean.traced", .m_size = sizeof(wrapper),
                                         .m_free = wrapper_free};

static PyObject *call_plainly(PyObject *function, PyObject *const *args, size_t nargsf, PyObject *kwnames,
                              PyObject *Py_UNUSED(notes)) {
    return PyObject_Vectorcall(function, args, nargsf, kwnames);
}

static PyObject *call_wrapped(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    PyObject *function = ((wrapper *)PyModule_GetState(self))->function;
    return cl_trace_call(function, call_plainly, function, args, (size_t)nargs, kwnames);
}

static PyObject *wrap(PyObject *function, PyObject *module_name) {
    const PyMethodDef *method = cl_builtin_method(function);
    PyObject *self = PyModule_Create(&wrapper_definition);
    if (!self)
        return NULL;
    wrapper *state = PyModule_GetState(self);
    *state = (wrapper){{method->ml_name, CL_METHOD(call_wrapped), CL_FAST, method->ml_doc}, Py_NewRef(function)};
    PyObject *wrapped = PyCFunction_NewEx(&state->method, self, module_name);
    Py_DECREF(self);
    return wrapped;
}

int cl_trace_module(PyObject *module) {
    PyObject *namespace = PyModule_GetDict(module), *name, *value;
    for (Py_ssize_t position = 0; PyDict_Next(namespace, &position, &name, &value);) {
        if (!PyCFunction_CheckExact(value))
            continue;
        PyObject *wrapped = wrap(value, PyDict_GetItemString(namespace, "__name__"));
        int outcome = wrapped ? PyDict_SetItem(namespace, name, wrapped) : -1;
        Py_XDECREF(wrapped);
        if (outcome < 0)
            return -1;
    }
    return 0;
}
