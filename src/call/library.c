/* Finds libraries and symbols, and words the errors for missing ones. */
#include "call/library.h"

#include "platform/system.h"
#include "values/errors.h"

PyObject *cl_function_not_found;
static PyObject *on_or_off; /* held, since a finalizer at exit can import nothing */

int cl_libraries_ready(void) {
    cl_function_not_found =
        PyErr_NewExceptionWithDoc("cuda.bindings._internal.utils.FunctionNotFoundError",
                                  "The installed library is older than the function.", PyExc_RuntimeError, NULL);
    return cl_function_not_found && (on_or_off = cl_import("culean._switch", "on_or_off")) ? 0 : -1;
}

/* Dependants catch pathfinder's exception class, so a missing library raises that one. At exit it raises its base. */
static void *refuse_library(const cl_library *library, PyObject *reason) {
    PyObject *exception = !reason             ? NULL
                          : Py_IsFinalizing() ? Py_NewRef(PyExc_RuntimeError)
                                              : cl_import("cuda.pathfinder", "DynamicLibNotFoundError");
    const char *install = cl_major == 12 && library->cuda12_file
                              ? "Install it with `pip install 'culean[cu12]'`, or install the CUDA 12 toolkit."
                              : library->install;
    if (exception)
        PyErr_Format(exception, "%s could not be loaded. %s\nLooked for: %S", library->name, install, reason);
    Py_XDECREF(exception);
    Py_XDECREF(reason);
    return NULL;
}

static void *open_from_system(const cl_library *library, const char *file) {
    const char *reason = NULL;
    void *handle = cl_system_open(file, &reason);
    return handle ? handle : refuse_library(library, PyUnicode_DecodeFSDefault(reason));
}

static void *open_with_pathfinder(const cl_library *library, const char *soname) {
    void *handle = cl_major == 12 ? cl_system_find_loaded(soname) : NULL;
    PyObject *locate = handle ? NULL : cl_import("culean._libraries", "locate");
    const char *cuda12_file = cl_major == 12 ? library->cuda12_file : NULL;
    PyObject *path = locate ? PyObject_CallFunction(locate, "ssz", library->name, soname, cuda12_file) : NULL;
    if (path)
        handle = PyBytes_Check(path) ? open_from_system(library, PyBytes_AS_STRING(path))
                                     : refuse_library(library, Py_NewRef(path));
    Py_XDECREF(path);
    Py_XDECREF(locate);
    return handle;
}

/* Nothing can be imported by the time that Python runs its last finalizers. These are pathfinder's likeliest answers,
   in its order: what is loaded, NVIDIA's wheel, the system's. */
static void *open_at_exit(const cl_library *library, const char *soname) {
    void *handle = cl_system_find_loaded(soname);
    if (!handle)
        handle = cl_major == 12 && library->cuda12_file
                     ? cl_system_open_beside("../nvidia/", library->cuda12_file)
                     : cl_system_open_beside("../nvidia/" CL_SYSTEM_WHEEL_FOLDER, soname);
    return handle ? handle : open_from_system(library, soname);
}

void *cl_library_open(cl_library *library) {
    void *handle = library->handle;
    if (handle)
        return handle;
    char file[64];
    PyOS_snprintf(file, sizeof file, library->file ? library->file : library->soname, cl_major);
    /* The private cudart lies beside the engine. */
    if (library->file && !cl_system_find_loaded(file))
        cl_system_open_beside("", file);
    handle = library->file       ? open_from_system(library, file)
             : Py_IsFinalizing() ? open_at_exit(library, file)
                                 : open_with_pathfinder(library, file);
    return handle ? library->handle = handle : NULL;
}

void *cl_library_symbol(cl_library *library, const cl_symbol *symbol) {
    void *handle = cl_library_open(library);
    return handle ? cl_system_symbol(handle, symbol->name) : NULL;
}

void *cl_symbol_find(cl_symbol *symbol) {
    void *address = symbol->address;
    if (address)
        return address;
    cl_library *library = symbol->library;
    if (library->resolve)
        address = library->resolve(library, symbol);
    else if (!(address = cl_system_exported_symbol(symbol->name))) /* such as by a preloaded shim */
        address = cl_library_symbol(library, symbol);
    if (address)
        symbol->address = address;
    return address;
}

void *cl_symbol_require(cl_symbol *symbol) {
    void *address = cl_symbol_find(symbol);
    if (address || PyErr_Occurred())
        return address;
    const cl_library *library = symbol->library;
    char installed[512] = "older", needed[32];
    if (library->version)
        library->version(installed, sizeof installed);
    PyErr_Clear();
    if (symbol->version)
        PyOS_snprintf(needed, sizeof needed, "%d.%d", symbol->version / 1000, symbol->version % 1000 / 10);
    return PyErr_Format(cl_function_not_found,
                        "function %s is not found: it is part of version %s, and the installed %s is %s", symbol->name,
                        symbol->version ? needed : library->headers, library->name, installed);
}

int cl_per_thread_stream(void) {
    static _Atomic int known = -1;
    if (known < 0) {
        const char *text = cl_system_environment("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM");
        PyObject *answer = PyObject_CallFunction(on_or_off, "N", PyUnicode_DecodeFSDefault(text ? text : ""));
        known = answer ? answer != Py_False : -1;
        Py_XDECREF(answer);
    }
    return known;
}
