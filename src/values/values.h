/* Scalars between Python and C: numbers, enums, handles and plain addresses. */
#ifndef CULEAN_VALUES_H
#define CULEAN_VALUES_H

#include "values/enums.h"
#include "values/handles.h"

extern const cl_type cl_type_address, cl_type_size;

/* Converts an int or anything that acts as one, checking the type's range. */
int cl_number_from(const cl_type *type, PyObject *object, cl_value *out);
int cl_value_from_any(const cl_type *type, PyObject *object, cl_value *out);

/* The common case of a conversion: an int in range. False, with no exception, for anything else. */
CL_INLINE bool cl_long_fits(const cl_type *type, PyObject *object, cl_value *out) {
    int64_t number;
    if (!PyLong_Check(object) || !cl_long_read(object, &number) || number < type->minimum ||
        (number > 0 && (uint64_t)number > type->maximum))
        return false;
    out->i = number;
    return true;
}

/* The same for all 64 bits, of an object that is an int. */
CL_INLINE bool cl_wide_long_fits(const cl_type *type, PyObject *number, cl_value *out) {
    uint64_t magnitude;
    bool is_negative;
    if (!cl_long_magnitude(number, &magnitude, &is_negative))
        return false;
    out->u = is_negative ? -magnitude : magnitude;
    return magnitude <= (is_negative ? -(uint64_t)type->minimum : type->maximum);
}

CL_INLINE void cl_float_store(const cl_type *type, double number, cl_value *out) {
    out->u = 0;
    if (type->size == sizeof(float))
        out->f = (float)number;
    else
        out->d = number;
}

/* As cl_value_from, for the cases that run no Python code and cannot fail. */
CL_INLINE bool cl_value_from_quickly(const cl_type *type, PyObject *object, cl_value *out) {
    if (type->form == CL_HANDLE && Py_IS_TYPE(object, &type->cls->type)) {
        out->i = cl_integer_load(type, ((cl_handle *)object)->cell);
        return true;
    }
    if (type->form == CL_FLOAT && PyFloat_CheckExact(object)) {
        cl_float_store(type, PyFloat_AS_DOUBLE(object), out);
        return true;
    }
    return type->form <= CL_ADDRESS && cl_long_fits(type, object, out);
}

/* Converts to any form up to CL_FLOAT. Returns 0, or -1 with an exception that does not yet say where. */
CL_INLINE int cl_value_from(const cl_type *type, PyObject *object, cl_value *out) {
    return CL_LIKELY(cl_value_from_quickly(type, object, out)) ? 0 : cl_value_from_any(type, object, out);
}

/* A new object that holds a copy of the value at `memory`, of any form but a struct or an array: see cl_copy_to. */
PyObject *cl_value_to_any(const cl_type *type, const void *memory);

CL_INLINE PyObject *cl_value_to(const cl_type *type, const void *memory) {
    if (type->form == CL_HANDLE)
        return cl_handle_new(type, (uint64_t)cl_integer_load(type, memory));
    if (type->form == CL_INTEGER || type->form == CL_ADDRESS)
        return cl_integer_to(type, cl_integer_load(type, memory));
    if (type->form == CL_ENUM)
        return cl_enum_to(type, cl_integer_load(type, memory));
    return cl_value_to_any(type, memory);
}

/* Bytes, or str where the type is CL_DECODED. Bytes that are not UTF-8 become surrogate escapes. */
PyObject *cl_text_to(const cl_type *type, const char *text, size_t size);

#endif
