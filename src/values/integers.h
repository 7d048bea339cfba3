/* Integers of any width in memory. */
#ifndef CULEAN_INTEGERS_H
#define CULEAN_INTEGERS_H

#include "values/tables.h"

/* Reads an integer of the type's width and sign. */
CL_INLINE int64_t cl_integer_load(const cl_type *type, const void *memory) {
    int64_t wide;
    uint32_t word;
    uint16_t half;
    bool is_signed = type->flags & CL_SIGNED;
    if (type->size == 8) {
        memcpy(&wide, memory, 8);
        return wide;
    }
    if (type->size == 4) {
        memcpy(&word, memory, 4);
        return is_signed ? (int64_t)(int32_t)word : word;
    }
    if (type->size == 2) {
        memcpy(&half, memory, 2);
        return is_signed ? (int16_t)half : half;
    }
    return is_signed ? *(const int8_t *)memory : *(const uint8_t *)memory;
}

CL_INLINE void cl_value_store(const cl_type *type, void *memory, cl_value value) {
    if (type->size == 8)
        memcpy(memory, &value, 8);
    else if (type->size == 4)
        memcpy(memory, &value, 4);
    else if (type->size == 2)
        memcpy(memory, &value, 2);
    else
        memcpy(memory, &value, 1);
}

CL_INLINE PyObject *cl_integer_to(const cl_type *type, int64_t number) {
    return number >= 0 || type->flags & CL_SIGNED ? PyLong_FromLongLong(number)
                                                  : PyLong_FromUnsignedLongLong((uint64_t)number);
}

#endif
