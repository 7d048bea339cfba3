/* The function of native_handle.h. */
#include "modules/native_handle.h"

#include "values/arguments.h"
#include "values/handles.h"

static PyObject *_Atomic getters;

static PyObject *get_native_handle(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,
                                   PyObject *kwnames) {
    CL_SIGNATURE(signature, "get_cuda_native_handle", 1, "obj");
    PyObject *object = nargs ? args[0] : NULL, *getter = NULL;
    if ((kwnames || nargs != 1) && cl_bind(&signature, args, nargs, kwnames, &object) < 0)
        return NULL;
    /* A getter wins, but not over one of our own classes, which are static. */
    bool is_handle = cl_is_handle(object) && ((cl_handle *)object)->type->flags & CL_OPAQUE;
    if ((!is_handle || Py_TYPE(object)->tp_flags & Py_TPFLAGS_HEAPTYPE) &&
        PyDict_GetItemRef(getters, (PyObject *)Py_TYPE(object), &getter) < 0)
        return NULL;
    if (getter) {
        Py_SETREF(getter, PyObject_CallOneArg(getter, object));
        return getter;
    }
    if (is_handle)
        return PyLong_FromUnsignedLongLong((uint64_t)cl_handle_value((cl_handle *)object));
    return PyErr_Format(PyExc_TypeError,
                        "Unknown type: %R. get_cuda_native_handle() expected a handle such as a CUstream",
                        Py_TYPE(object));
}

int cl_native_handle_add(PyObject *module) {
    static PyMethodDef methods[] = {
        {"get_cuda_native_handle", CL_METHOD(get_native_handle), CL_FAST,
         "get_cuda_native_handle($module, /, obj)\n--\n\n"
         "The pointer that a handle such as a CUstream or a cudaEvent_t holds, as an int."},
        {0},
    };
    PyObject *table = cl_publish(&getters, PyDict_New());
    return table && PyModule_AddObjectRef(module, "handle_getters", table) == 0 ? PyModule_AddFunctions(module, methods)
                                                                                : -1;
}
