/* The helpers of objects.h. */
#include "launch/objects.h"

#include "launch/by_value.h"

const cl_type cl_type_ordinal = {"a device's number", .flags = CL_SIGNED, CL_RANGE(int32_t)};
const cl_type cl_type_extent = {"an extent or stride", .flags = CL_SIGNED, CL_RANGE(int64_t)};

int cl_get_integer(PyObject *object, PyObject *name, const cl_type *type, cl_value *out) {
    PyObject *number = cl_get(object, name);
    int outcome = !number ? -1 : cl_long_fits(type, number, out) ? 0 : cl_integer_from(type, number, out);
    Py_XDECREF(number);
    return outcome;
}

/* Held, since the interpreter lets go of it at exit, before the last finalizers have run. */
static PyObject *_Atomic modules;

int cl_objects_ready(void) { return cl_publish(&modules, cl_import("sys", "modules")) ? 0 : -1; }

int cl_is_imported(PyObject *module) { return module ? PyDict_Contains(modules, module) : -1; }

int cl_get_imported(PyObject *module, PyObject *name, PyObject **out) {
    PyObject *loaded = *out = NULL;
    int found = module && name ? PyDict_GetItemRef(modules, module, &loaded) : -1;
    if (found > 0)
        found = cl_get_optional(loaded, name, out);
    Py_XDECREF(loaded);
    return found;
}

PyObject *cl_call_helper(PyObject *function, PyObject *argument) {
    PyObject *answer = function ? PyObject_CallFunctionObjArgs(function, argument, NULL) : NULL;
    if (!answer && (PyErr_ExceptionMatches(PyExc_ValueError) || PyErr_ExceptionMatches(PyExc_TypeError))) {
        PyObject *error = PyErr_GetRaisedException();
        Py_CLEAR(*cl_exception_traceback(error));
        PyErr_SetRaisedException(error);
    }
    return answer;
}

int cl_is_instance_of(PyObject *object, const char *module, const char *name) {
    PyObject *module_name = PyUnicode_FromString(module), *cls = NULL;
    PyObject *class_name = module_name ? PyUnicode_FromString(name) : NULL;
    int found = cl_get_imported(module_name, class_name, &cls);
    if (found > 0)
        found = PyType_Check(cls) && PyObject_TypeCheck(object, (PyTypeObject *)cls);
    Py_XDECREF(cls);
    Py_XDECREF(class_name);
    Py_XDECREF(module_name);
    return found;
}

bool cl_is_handle_named(PyObject *object, const char *name) {
    static const char package[] = "cuda.bindings.";
    for (const PyTypeObject *type = Py_TYPE(object); type; type = type->tp_base)
        if (strncmp(type->tp_name, package, sizeof package - 1) == 0 && strcmp(cl_short_name(type->tp_name), name) == 0)
            return true;
    return false;
}

int cl_handle_bits(PyObject *object, cl_value *out) {
    if (!cl_is_handle(object))
        return cl_number_from(&cl_type_address, object, out);
    out->i = cl_handle_value((cl_handle *)object);
    return 0;
}
