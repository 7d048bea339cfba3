/* Arguments that the kernel takes by value: numbers and structs. */
#ifndef CULEAN_BY_VALUE_H
#define CULEAN_BY_VALUE_H

#include "launch/signatures/signature.h"
#include "values/values.h"

#include <float.h>
#include <math.h>

/* Converts an int, an integer handle or anything with __index__, checking the range. Unlike the bindings'
   own conversion it takes no float and no array. Returns 0, or -1 with an exception. */
int cl_integer_from(const cl_type *type, PyObject *object, cl_value *out);

/* Writes the argument to `cell`, which has room for the parameter's size rounded up to a whole cl_value. */
int cl_by_value(const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell);

/* The cases of cl_by_value that run no Python code and cannot fail. False for the others. */
CL_INLINE bool cl_by_value_quickly(const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell) {
    if (parameter->passing == CL_PASS_INTEGER)
        return cl_long_fits(&parameter->element->type, object, cell);
    if (!PyFloat_CheckExact(object))
        return false;
    double number = PyFloat_AS_DOUBLE(object);
    if (parameter->passing == CL_PASS_DOUBLE)
        cell->d = number;
    else if (parameter->passing == CL_PASS_FLOAT && fabs(number) <= FLT_MAX)
        cell->f = (float)number;
    else
        return false;
    return true;
}

#endif
