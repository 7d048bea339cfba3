/* Finds libraries and symbols, and words the errors for missing ones. */
#include "library.h"

#include "errors.h"
#include "system.h"

/* Dependants catch pathfinder's exception class, so a missing library raises that one. */
static void *refuse_library(const cl_library *library, PyObject *reason) {
    PyObject *exception = reason ? cl_import("cuda.pathfinder", "DynamicLibNotFoundError") : NULL;
    if (exception)
        PyErr_Format(exception, "%s could not be loaded. %s\nLooked for: %S", library->name, library->install, reason);
    Py_XDECREF(exception);
    Py_XDECREF(reason);
    return NULL;
}

static void *open_from_system(const cl_library *library) {
    const char *reason = NULL;
    void *handle = cl_system_open(library->file, &reason);
    return handle ? handle : refuse_library(library, PyUnicode_DecodeFSDefault(reason));
}

static void *open_with_pathfinder(const cl_library *library) {
    PyObject *missing = cl_import("cuda.pathfinder", "DynamicLibNotFoundError");
    PyObject *load = missing ? cl_import("cuda.pathfinder", "load_nvidia_dynamic_lib") : NULL;
    PyObject *loaded = load ? PyObject_CallFunction(load, "s", library->name) : NULL;
    PyObject *number = loaded ? PyObject_GetAttrString(loaded, "_handle_uint") : NULL;
    void *handle = number ? PyLong_AsVoidPtr(number) : NULL;
    if (load && !loaded && PyErr_ExceptionMatches(missing))
        refuse_library(library, PyErr_GetRaisedException());
    Py_XDECREF(number);
    Py_XDECREF(loaded);
    Py_XDECREF(load);
    Py_XDECREF(missing);
    return handle;
}

void *cl_library_open(cl_library *library) {
    void *handle = library->handle;
    if (!handle) {
        handle = library->file ? open_from_system(library) : open_with_pathfinder(library);
        if (handle)
            library->handle = handle;
    }
    return handle;
}

void *cl_symbol_find(cl_symbol *symbol) {
    void *address = symbol->address;
    if (address)
        return address;
    cl_library *library = symbol->library;
    if (library->resolve) {
        address = library->resolve(library, symbol);
    } else {
        void *handle = cl_library_open(library);
        address = handle ? cl_system_symbol(handle, symbol->name) : NULL;
    }
    if (address)
        symbol->address = address;
    return address;
}

void *cl_symbol_require(cl_symbol *symbol) {
    void *address = cl_symbol_find(symbol);
    if (address || PyErr_Occurred())
        return address;
    const cl_library *library = symbol->library;
    char installed[32] = "older", needed[32];
    if (library->version)
        library->version(installed, sizeof installed);
    PyErr_Clear();
    if (symbol->version)
        PyOS_snprintf(needed, sizeof needed, "%d.%d", symbol->version / 1000, symbol->version % 1000 / 10);
    PyObject *exception = cl_import("cuda.bindings._internal.utils", "FunctionNotFoundError");
    if (exception)
        PyErr_Format(exception, "function %s is not found: it is part of version %s, and the installed %s is %s",
                     symbol->name, symbol->version ? needed : library->headers, library->name, installed);
    Py_XDECREF(exception);
    return NULL;
}

int cl_per_thread_stream(void) {
    static _Atomic int known = -1;
    if (known >= 0)
        return known;
    PyObject *read = cl_import("culean._environment", "per_thread_default_stream");
    PyObject *answer = read ? PyObject_CallNoArgs(read) : NULL;
    int setting = answer ? answer == Py_True : -1;
    Py_XDECREF(answer);
    Py_XDECREF(read);
    if (setting >= 0)
        known = setting;
    return setting;
}
