/* Converts numbers and structs to the bytes of a kernel parameter. Nothing is truncated or wrapped. */
#include "launch/by_value.h"

#include "values/errors.h"

/* An array of one element converts to a number, but waits for the GPU to do so, and is more likely misplaced. */
static bool has_length(PyObject *object) {
    const PyTypeObject *type = Py_TYPE(object);
    return (type->tp_as_sequence && type->tp_as_sequence->sq_length) ||
           (type->tp_as_mapping && type->tp_as_mapping->mp_length);
}

static bool is_integer(PyObject *object) {
    return PyLong_Check(object) || (PyIndex_Check(object) && !has_length(object));
}

int cl_integer_from(const cl_type *type, PyObject *object, cl_value *out) {
    if (cl_is_handle(object))
        return cl_value_from_any(type, object, out);
    if (!is_integer(object))
        return cl_refuse_type("an int", object);
    PyObject *number = PyNumber_Index(object);
    int outcome = number ? cl_number_from(type, number, out) : -1;
    Py_XDECREF(number);
    return outcome;
}

static int wide_integer_from(const cl_type *type, PyObject *object, cl_value *cell) {
    if (!is_integer(object))
        return cl_refuse_type("an int", object);
    PyObject *number = PyNumber_Index(object);
    PyObject *high = number ? PyNumber_Rshift(number, cl_small_int(64)) : NULL;
    if (high) {
        cell[0].u = PyLong_AsUnsignedLongLongMask(number);
        cell[1].u = type->flags & CL_SIGNED ? (uint64_t)PyLong_AsLongLong(high) : PyLong_AsUnsignedLongLong(high);
        if (PyErr_Occurred())
            cl_refuse(PyExc_OverflowError, "the int does not fit %s", type->name);
    }
    Py_XDECREF(high);
    Py_XDECREF(number);
    return PyErr_Occurred() ? -1 : 0;
}

static int bool_from(const cl_type *type, PyObject *object, cl_value *cell) {
    const char *name = Py_TYPE(object)->tp_name;
    if (strcmp(name, "numpy.bool") != 0 && strcmp(name, "numpy.bool_") != 0)
        return is_integer(object) ? cl_integer_from(type, object, cell) : cl_refuse_type("a bool", object);
    cell->i = PyObject_IsTrue(object);
    return cell->i < 0 ? -1 : 0;
}

/* Rounds once, to the nearest of 8 significant bits. Going through a float would round twice. */
static float round_to_bfloat(double number) {
    if (!isfinite(number))
        return (float)number;
    int exponent;
    frexp(number, &exponent);
    int last_place = Py_MAX(exponent, FLT_MIN_EXP) - 8;
    return (float)ldexp(nearbyint(ldexp(number, -last_place)), last_place);
}

static int store_real(const cl_type *type, cl_passing passing, double number, char *memory) {
    bool fits = true;
    if (passing == CL_PASS_DOUBLE) {
        memcpy(memory, &number, sizeof number);
    } else if (passing == CL_PASS_HALF) {
        fits = PyFloat_Pack2(number, memory, 1) == 0;
    } else {
        float single = passing == CL_PASS_BFLOAT ? round_to_bfloat(number) : (float)number;
        size_t dropped = passing == CL_PASS_BFLOAT ? 2 : 0;
        memcpy(memory, (char *)&single + dropped, sizeof single - dropped);
        fits = !isinf(single) || isinf(number);
    }
    return fits ? 0 : cl_refuse(PyExc_OverflowError, "the number is too large for %s", type->name);
}

static int real_from(const cl_element *element, PyObject *object, char *memory) {
    if (!PyNumber_Check(object) || PyComplex_Check(object) || has_length(object) || cl_is_handle(object))
        return cl_refuse_type("a real number", object);
    double number = PyFloat_AsDouble(object);
    return number == -1 && PyErr_Occurred() ? -1 : store_real(&element->type, element->passing, number, memory);
}

static int complex_from(const cl_type *type, PyObject *object, char *memory) {
    if (!PyNumber_Check(object) || has_length(object) || cl_is_handle(object))
        return cl_refuse_type("a number", object);
    Py_complex number = PyComplex_AsCComplex(object);
    cl_passing part = type->size == 2 * sizeof(float) ? CL_PASS_FLOAT : CL_PASS_DOUBLE;
    if ((number.real == -1 && PyErr_Occurred()) || store_real(type, part, number.real, memory) < 0)
        return -1;
    return store_real(type, part, number.imag, memory + type->size / 2);
}

static int bytes_from(uint32_t size, PyObject *object, char *memory) {
    if (!PyObject_CheckBuffer(object))
        return cl_refuse_type("a ctypes, NumPy or CUDA struct, or bytes", object);
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) < 0)
        return -1;
    Py_ssize_t given = view.len;
    if (given == size)
        memcpy(memory, view.buf, size);
    PyBuffer_Release(&view);
    return given == size ? 0 : cl_refuse(PyExc_ValueError, "expected %u bytes, got %zd", size, given);
}

int cl_by_value(const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell) {
    const cl_type *type = &parameter->element->type;
    switch (parameter->passing) {
    case CL_PASS_INTEGER:
        return cl_integer_from(type, object, cell);
    case CL_PASS_WIDE_INTEGER:
        return wide_integer_from(type, object, cell);
    case CL_PASS_BOOL:
        return bool_from(type, object, cell);
    case CL_PASS_COMPLEX:
        return complex_from(type, object, (char *)cell);
    case CL_PASS_BYTES:
        return bytes_from(parameter->size, object, (char *)cell);
    default:
        return real_from(parameter->element, object, (char *)cell);
    }
}
