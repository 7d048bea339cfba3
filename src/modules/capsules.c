/* The import of a Cython-level module, and the first call through its trampolines. */
#include "modules/capsules.h"

#include "modules/engine.h"
#include "values/arguments.h"

static cl_capsule_module *module_of(PyObject *object) {
    PyObject *name = PyModule_GetNameObject(object);
    cl_served *served = name ? cl_served_as(name) : NULL;
    Py_XDECREF(name);
    return (cl_capsule_module *)served;
}

/* All at once, so that no later call needs the GIL. Those come from destructors that hold a lock of their own, or
   that run after Python has shut down. */
static int search(cl_capsule_module *module) {
    if (module->searched)
        return 0;
    for (size_t i = 0; i < module->count; i++) {
        cl_symbol *symbol = module->capsules[i].symbol;
        if (symbol->library == module->library && !cl_symbol_find(symbol) && PyErr_Occurred())
            return -1;
    }
    module->searched = true;
    return 0;
}

void *cl_capsule_address(cl_capsule_module *module, size_t index) {
    cl_symbol *symbol = module->capsules[index].symbol;
    /* Python counts as shut down while its last thread still clears modules. */
    bool has_python = Py_IsInitialized() || PyGILState_GetThisThreadState();
    if (!has_python || (module->searched && symbol->address))
        return symbol->address;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *pending = PyErr_GetRaisedException();
    if (search(module) < 0)
        PyErr_Clear();
    void *address = cl_symbol_require(symbol);
    if (pending)
        PyErr_SetRaisedException(pending);
    PyGILState_Release(state);
    return address;
}

/* Steals `key` and `value`. */
static int put(PyObject *dict, PyObject *key, PyObject *value) {
    int outcome = key && value ? PyDict_SetItem(dict, key, value) : -1;
    Py_XDECREF(key);
    Py_XDECREF(value);
    return outcome;
}

static PyObject *inspect_all(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    cl_capsule_module *module = module_of(object);
    PyObject *addresses = !module || search(module) < 0 ? NULL : PyDict_New();
    for (size_t i = 0; addresses && i < module->count; i++) {
        cl_symbol *symbol = module->capsules[i].symbol;
        PyObject *key = PyUnicode_FromFormat("__%s", symbol->name);
        if (put(addresses, key, key ? PyLong_FromVoidPtr(symbol->address) : NULL) < 0)
            Py_CLEAR(addresses);
    }
    return addresses;
}

static PyObject *inspect_one(PyObject *object, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    CL_SIGNATURE(signature, "_inspect_function_pointer", 1, "name");
    PyObject *name;
    PyObject *addresses = cl_bind(&signature, args, nargs, kwnames, &name) < 0 ? NULL : inspect_all(object, NULL);
    PyObject *address = addresses ? PyObject_GetItem(addresses, name) : NULL;
    Py_XDECREF(addresses);
    return address;
}

/* The loader modules of cuda-bindings export the same functions, each under its symbol's name after an underscore. */
static PyObject *make_capsules(PyObject *object, bool of_loader) {
    const cl_capsule_module *module = module_of(object);
    PyObject *capsules = module ? PyDict_New() : NULL;
    for (size_t i = 0; capsules && i < module->count; i++) {
        const cl_capsule *row = &module->capsules[i];
        PyObject *key = of_loader ? PyUnicode_FromFormat("_%s", row->symbol->name) : PyUnicode_FromString(row->name);
        const char *signature = cl_release <= row->earlier_until ? row->earlier_signature : row->signature;
        if (put(capsules, key, key ? PyCapsule_New(row->trampoline, signature, NULL) : NULL) < 0)
            Py_CLEAR(capsules);
    }
    return capsules;
}

static PyObject *loader_capsules(PyObject *object, PyObject *Py_UNUSED(ignored)) { return make_capsules(object, true); }

static PyMethodDef methods[] = {
    {"_inspect_function_pointers", inspect_all, METH_NOARGS,
     "_inspect_function_pointers($module, /)\n--\n\n"
     "A dict from '__' and a symbol's name to its address in the library, which is 0 where that lacks it."},
    {"_inspect_function_pointer", CL_METHOD(inspect_one), CL_FAST,
     "_inspect_function_pointer($module, /, name)\n--\n\nOne item of _inspect_function_pointers()."},
    {"_loader_capsules", loader_capsules, METH_NOARGS,
     "_loader_capsules($module, /)\n--\n\nThe `__pyx_capi__` of this library's module in `_internal`."},
    {0},
};

int cl_capsules_fill(cl_served *Py_UNUSED(served), PyObject *object) {
    PyObject *capsules = make_capsules(object, false);
    int outcome = PyModule_AddObjectRef(object, "__pyx_capi__", capsules);
    Py_XDECREF(capsules);
    return outcome < 0 ? -1 : PyModule_AddFunctions(object, methods);
}
