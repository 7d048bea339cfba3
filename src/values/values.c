/* The less common cases of the conversions in values.h. */
#include "values/values.h"

#include "values/errors.h"

#include <float.h>

const cl_type cl_type_address = {.name = "an address", .form = CL_ADDRESS, CL_RANGE(uintptr_t)};
const cl_type cl_type_size = {.name = "size_t", .form = CL_INTEGER, CL_RANGE(size_t)};

static CL_COLD int refuse_number(const cl_type *type, PyObject *object) {
    char expected[128];
    if (type->form != CL_HANDLE && type->form != CL_ENUM)
        return cl_refuse_type("an int", object);
    PyOS_snprintf(expected, sizeof expected, "a %s or an int", cl_short_name(type->name));
    return cl_refuse_type(expected, object);
}

static CL_COLD int refuse_range(const cl_type *type, PyObject *number) {
    int overflow;
    long long shown = PyLong_AsLongLongAndOverflow(number, &overflow);
    /* An int of thousands of digits has no str(), so only one that is nearly in range is shown. */
    if (overflow)
        return cl_refuse(PyExc_OverflowError, "the int does not fit %s (%lld to %llu)", cl_short_name(type->name),
                         (long long)type->minimum, (unsigned long long)type->maximum);
    return cl_refuse(PyExc_OverflowError, "%lld does not fit %s (%lld to %llu)", shown, cl_short_name(type->name),
                     (long long)type->minimum, (unsigned long long)type->maximum);
}

static int number_from_long(const cl_type *type, PyObject *number, cl_value *out) {
    return cl_wide_long_fits(type, number, out) ? 0 : refuse_range(type, number);
}

int cl_number_from(const cl_type *type, PyObject *object, cl_value *out) {
    if (PyLong_Check(object))
        return number_from_long(type, object, out);
    const PyNumberMethods *methods = Py_TYPE(object)->tp_as_number;
    bool is_int_handle = type->form == CL_INTEGER && type->flags & CL_OPAQUE;
    /* cuda-bindings passes an enum through int(), which also reads text. */
    bool is_numeral = type->form == CL_ENUM && PyUnicode_Check(object);
    if (!methods || !(methods->nb_index || (methods->nb_int && !is_int_handle) || is_numeral))
        return refuse_number(type, object);
    /* An array has __index__ and __int__; only the first insists on an integer scalar. */
    bool exact = methods->nb_index && (!methods->nb_int || PyObject_CheckBuffer(object));
    PyObject *number = exact ? PyNumber_Index(object) : PyNumber_Long(object);
    int outcome = number ? number_from_long(type, number, out) : -1;
    Py_XDECREF(number);
    return outcome;
}

static bool accepts_handle(const cl_type *type, const cl_type *given) {
    if (type->form == CL_ADDRESS)
        return true;
    if (type->form == CL_HANDLE && type->family)
        return given->family == type->family || !given->family;
    return !given->family || (!(given->flags & CL_OPAQUE) && !(type->flags & CL_OPAQUE));
}

static int float_from(const cl_type *type, PyObject *object, cl_value *out) {
    double number = PyFloat_AsDouble(object);
    if (number == -1 && PyErr_Occurred())
        return -1;
    cl_float_store(type, number, out);
    return 0;
}

int cl_value_from_any(const cl_type *type, PyObject *object, cl_value *out) {
    if (type->form == CL_FLOAT)
        return float_from(type, object, out);
    if (type->form == CL_BOOL) {
        if (!PyNumber_Check(object))
            return cl_refuse_type("a bool", object);
        out->i = PyObject_IsTrue(object);
        return out->i < 0 ? -1 : 0;
    }
    if (object == Py_None && (type->form == CL_HANDLE || type->form == CL_ADDRESS)) {
        out->u = 0;
        return 0;
    }
    if (cl_is_handle(object)) {
        const cl_handle *handle = (cl_handle *)object;
        if (!accepts_handle(type, handle->type))
            return refuse_number(type, object);
        out->i = cl_handle_value(handle);
        if (out->i >= 0 && out->u <= type->maximum)
            return 0;
    }
    return cl_number_from(type, object, out);
}

PyObject *cl_text_to(const cl_type *type, const char *text, size_t size) {
    return type->flags & CL_DECODED ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "surrogateescape")
                                    : PyBytes_FromStringAndSize(text, (Py_ssize_t)size);
}

PyObject *cl_value_to_any(const cl_type *type, const void *memory) {
    cl_value value = {};
    switch ((cl_form)type->form) {
    case CL_BOOL:
        return PyBool_FromLong(cl_integer_load(type, memory) != 0);
    case CL_FLOAT:
        value.i = cl_integer_load(type, memory);
        return PyFloat_FromDouble(type->size == sizeof(float) ? value.f : value.d);
    case CL_TEXT:
        value.i = cl_integer_load(type, memory);
        return value.p ? cl_text_to(type, value.p, strlen(value.p)) : Py_NewRef(Py_None);
    case CL_BYTES:
        return PyBytes_FromStringAndSize(memory, type->size);
    case CL_STRING:
        return cl_text_to(type, memory, strnlen(memory, type->size));
    case CL_STRUCT:
    case CL_ARRAY:
        return PyErr_Format(PyExc_SystemError, "%s is no scalar", type->name);
    default:
        return cl_value_to(type, memory);
    }
}
