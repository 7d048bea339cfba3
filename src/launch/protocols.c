/* Looks at the first object of each class, and picks the quickest protocol that tells enough. */
#include "protocols.h"

#include "errors.h"
#include "handles.h"
#include "objects.h"

const cl_protocol *_Atomic cl_protocols[CL_PROTOCOL_SLOTS + CL_PROTOCOL_PROBES];

/* Leaves NULL in `out` unless the class has a table of a version that we know. */
static int find_exchange(PyTypeObject *type, const cl_dlpack_exchange **out) {
    static const char name[] = "dlpack_exchange_api";
    PyObject *capsule;
    if (cl_get_optional((PyObject *)type, CL_NAME("__dlpack_c_exchange_api__"), &capsule) < 0)
        return -1;
    *out = PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    while (*out && (*out)->major != CL_DLPACK_MAJOR)
        *out = (*out)->older;
    Py_XDECREF(capsule);
    return 0;
}

/* An interface that does not name its stream, as JAX's does not, gives no way to wait for the array's producer. */
static int interface_names_stream(PyObject *object) {
    PyObject *interface = cl_get(object, CL_NAME("__cuda_array_interface__"));
    if (!interface && !PyErr_ExceptionMatches(PyExc_Exception))
        return -1;
    PyErr_Clear();
    bool named = interface && PyDict_Check(interface) && PyMapping_HasKeyString(interface, "stream");
    Py_XDECREF(interface);
    return named;
}

/* Returns a cl_source, or -1. */
static int choose(PyObject *object, bool has_exchange) {
    int found;
    if (has_exchange)
        return (found = cl_is_instance_of(object, "torch", "Tensor")) < 0 ? -1
               : found                                                    ? CL_FROM_TORCH
                                                                          : CL_FROM_EXCHANGE;
    if (cl_is_handle_named(object, "CUdeviceptr") || cl_is_handle_named(object, "CUdeviceptr_v2"))
        return CL_FROM_HANDLE;
    if ((found = cl_is_instance_of(object, "numpy", "integer"))) /* which may have __dlpack__ too */
        return found < 0 ? -1 : CL_FROM_INTEGER;
    if ((found = cl_is_instance_of(object, "cupy", "ndarray")))
        return found < 0 ? -1 : CL_FROM_CUPY;
    if ((found = cl_is_instance_of(object, "cuda.core", "Buffer")))
        return found < 0 ? -1 : CL_FROM_BUFFER;
    if ((found = cl_has_attribute(object, "__dlpack__"))) {
        found = found < 0 ? -1 : interface_names_stream(object);
        return found < 0 ? -1 : found ? CL_FROM_INTERFACE : CL_FROM_CAPSULE;
    }
    if ((found = cl_has_attribute(object, "__cuda_array_interface__")))
        return found < 0 ? -1 : CL_FROM_INTERFACE;
    if (PyIndex_Check(object) && !PyBool_Check(object) && !cl_is_handle(object))
        return CL_FROM_INTEGER;
    return cl_refuse_type("an array on the GPU, a CUdeviceptr, an address or None", object);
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
    int source = find_exchange(out->type, &out->exchange) < 0 ? -1 : choose(object, out->exchange != NULL);
    if (source >= 0) {
        out->source = (cl_source)source;
        remember(out);
    }
    Py_DECREF(out->type);
    return source < 0 ? -1 : 0;
}
