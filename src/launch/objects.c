/* The helpers of objects.h. */
#include "objects.h"

#include "by_value.h"

const cl_type cl_type_ordinal = {"a device's number", .flags = CL_SIGNED, CL_RANGE(int32_t)};
const cl_type cl_type_extent = {"an extent or stride", .flags = CL_SIGNED, CL_RANGE(int64_t)};

int cl_get_integer(PyObject *object, PyObject *name, const cl_type *type, cl_value *out) {
    PyObject *number = cl_get(object, name);
    int outcome = !number ? -1 : cl_long_fits(type, number, out) ? 0 : cl_integer_from(type, number, out);
    Py_XDECREF(number);
    return outcome;
}

int cl_is_instance_of(PyObject *object, const char *module, const char *name) {
    PyObject *module_name = PyUnicode_FromString(module), *class_name = PyUnicode_FromString(name), *cls = NULL;
    PyObject *loaded = module_name && class_name ? PyImport_GetModule(module_name) : NULL;
    int found = loaded ? cl_get_optional(loaded, class_name, &cls) : PyErr_Occurred() ? -1 : 0;
    if (found > 0)
        found = PyType_Check(cls) && PyObject_TypeCheck(object, (PyTypeObject *)cls);
    Py_XDECREF(cls);
    Py_XDECREF(loaded);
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
