/* Looks at each class once, and picks the quickest protocol that tells enough. */
#include "launch/arrays/protocols.h"

#include "launch/objects.h"
#include "values/errors.h"
#include "values/handles.h"

const cl_protocol *_Atomic cl_protocols[CL_PROTOCOL_SLOTS + CL_PROTOCOL_PROBES];

/* Leaves NULL in `out` unless the class has a table of a version that we know. */
static int find_exchange(PyObject *type, const cl_dlpack_exchange **out) {
    static const char name[] = "dlpack_exchange_api";
    PyObject *capsule;
    if (cl_get_optional(type, CL_NAME("__dlpack_c_exchange_api__"), &capsule) < 0)
        return -1;
    *out = PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    while (*out && (*out)->major != CL_DLPACK_MAJOR)
        *out = (*out)->older;
    Py_XDECREF(capsule);
    return 0;
}

int cl_torch_exchange(const cl_dlpack_exchange **out) {
    PyObject *cls;
    *out = NULL;
    int found = cl_get_imported(CL_NAME("torch"), CL_NAME("Tensor"), &cls);
    int outcome = found > 0 ? find_exchange(cls, out) : found;
    Py_XDECREF(cls);
    return outcome;
}

/* Returns a cl_source, or -1. */
static int choose(PyObject *object) {
    static const struct {
        const char *module, *name;
        cl_source source;
    } known[] = {
        {"numpy", "integer", CL_FROM_INTEGER}, /* which may have __dlpack__ too */
        {"numpy", "generic", CL_FROM_NOTHING}, {"numpy", "ndarray", CL_FROM_NUMPY},
        {"cupy", "ndarray", CL_FROM_CUPY},     {"cuda.core", "Buffer", CL_FROM_BUFFER},
    };
    if (PyLong_CheckExact(object))
        return CL_FROM_INTEGER;
    if (cl_is_handle_named(object, "CUdeviceptr") || cl_is_handle_named(object, "CUdeviceptr_v2"))
        return CL_FROM_HANDLE;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        int found = cl_is_instance_of(object, known[i].module, known[i].name);
        if (found)
            return found < 0 ? -1 : (int)known[i].source;
    }
    return CL_FROM_OBJECT;
}

static int study(PyObject *object, cl_protocol *out) {
    const cl_dlpack_exchange *of_torch = NULL;
    int is_torch = cl_is_instance_of(object, "torch", "Tensor");
    if (is_torch < 0 || find_exchange((PyObject *)out->type, &out->exchange) < 0 ||
        (is_torch && cl_torch_exchange(&of_torch) < 0))
        return -1;
    int source = out->exchange ? CL_FROM_EXCHANGE : choose(object);
    out->source = source < 0 ? CL_FROM_OBJECT : (cl_source)source;
    out->is_torch = is_torch;
    out->is_writable = of_torch && out->exchange == of_torch;
    return source < 0 ? -1 : 0;
}

/* Threads that race may each add the class; the first entry is the one that is found. */
static void remember(const cl_protocol *protocol) {
    cl_protocol *entry = PyMem_RawMalloc(sizeof *entry);
    if (!entry)
        return;
    *entry = *protocol;
    Py_INCREF(entry->type);
    size_t first = cl_protocol_slot(entry->type);
    for (size_t i = first; i < first + CL_PROTOCOL_PROBES; i++) {
        const cl_protocol *empty = NULL;
        if (atomic_compare_exchange_strong(&cl_protocols[i], &empty, entry))
            return; // NOLINT(clang-analyzer-unix.Malloc): the table holds it
    }
    Py_DECREF(entry->type);
    PyMem_RawFree(entry);
}

int cl_protocol_learn(PyObject *object, cl_protocol *out) {
    out->type = (PyTypeObject *)Py_NewRef(Py_TYPE(object));
    int outcome = study(object, out);
    if (outcome == 0)
        remember(out);
    Py_DECREF(out->type);
    return outcome;
}
