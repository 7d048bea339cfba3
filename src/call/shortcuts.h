/* What the commonest kinds do with the commonest arguments, without a call. Over a constant descriptor the compiler
   keeps only the lines for that parameter's kind. Whatever these decline goes to the kind itself. */
#ifndef CULEAN_SHORTCUTS_H
#define CULEAN_SHORTCUTS_H

#include "call/frame.h"
#include "structs/structs.h"
#include "values/values.h"

CL_INLINE bool cl_is_bytes_kind(cl_quick kind) { return kind == CL_QUICK_BUFFER || kind == CL_QUICK_IMAGE; }

CL_INLINE bool cl_take_address(cl_frame *frame, int index, PyObject *object, int64_t least) {
    frame->sizes[index] = CL_UNKNOWN;
    return PyLong_CheckExact(object) && cl_long_read(object, &frame->values[index].i) &&
           frame->values[index].i >= least;
}

CL_INLINE bool cl_take_ascii(cl_frame *frame, int index, PyObject *object) {
    if (!PyUnicode_CheckExact(object) || !PyUnicode_IS_COMPACT_ASCII(object))
        return false;
    frame->values[index].p = PyUnicode_DATA(object);
    frame->sizes[index] = (uint64_t)PyUnicode_GET_LENGTH(object);
    return strlen(frame->values[index].p) == frame->sizes[index];
}

CL_INLINE bool cl_take_bytes(cl_frame *frame, int index, PyObject *object) {
    if (!PyBytes_CheckExact(object))
        return false;
    frame->values[index].p = PyBytes_AS_STRING(object);
    frame->sizes[index] = (uint64_t)PyBytes_GET_SIZE(object);
    return true;
}

/* With no hold to check, there are only the bytes to pass. Where some are pointers, a copy
   keeps another thread from putting an unchecked one there. */
CL_INLINE bool cl_take_plain_struct(cl_frame *frame, const cl_type *type, int index, PyObject *object) {
    const cl_struct *given = (cl_struct *)object;
    if (CL_UNLIKELY(type->flags & CL_VERSIONED || !cl_struct_is_plain(type, object)))
        return false;
    void *data = given->data;
    if (type->flags & CL_HAS_POINTERS) {
        if (CL_UNLIKELY(!given->memory || !cl_arena_has_room(&frame->arena, type->size)))
            return false;
        data = memcpy(cl_arena_take(&frame->arena, type->size), data, type->size);
    }
    frame->values[index].p = data;
    frame->sizes[index] = 1;
    return !(type->flags & CL_HAS_LISTS) || !cl_unset_list(type, data);
}

/* Stands in for the kind's `take`. */
CL_INLINE bool cl_take_quickly(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    cl_quick kind = parameter->quick;
    if (parameter->argument < 0 || parameter->flags & (CL_SETS_COUNT | CL_RETAINED))
        return false;
    if (kind == CL_QUICK_TEXT)
        return cl_take_ascii(frame, index, object);
    if (kind == CL_QUICK_STRUCT) {
        frame->objects[index] = object;
        return !(parameter->flags & CL_WRITTEN) && cl_take_plain_struct(frame, parameter->type, index, object);
    }
    if (kind == CL_QUICK_CALLBACK || kind == CL_QUICK_CALLBACK_DATA) {
        frame->objects[index] = object;
        return kind == CL_QUICK_CALLBACK_DATA || cl_take_address(frame, index, object, 0);
    }
    if ((kind == CL_QUICK_ARRAY || kind == CL_QUICK_OPTION_VALUES) && parameter->flags & CL_TAKES_ADDRESS) {
        frame->objects[index] = NULL;
        return cl_take_address(frame, index, object, 1);
    }
    if (!cl_is_bytes_kind(kind))
        return false;
    frame->objects[index] = object;
    return cl_take_address(frame, index, object, parameter->flags & CL_REQUIRED ? 1 : 0) ||
           (!(parameter->flags & (CL_WRITTEN | CL_SKIPS_MARK)) && cl_take_bytes(frame, index, object));
}

CL_INLINE bool cl_prepare_string(cl_frame *frame, const cl_parameter *parameter, int index) {
    if (parameter->type->form != CL_STRING || parameter->query || parameter->flags & CL_SETS_COUNT)
        return false;
    uint64_t size = frame->sizes[index] = parameter->length(frame->values);
    if (!cl_arena_has_room(&frame->arena, size))
        return false;
    frame->objects[index] = NULL;
    frame->values[index].p = memset(cl_arena_take(&frame->arena, size + 1), 0, size + 1);
    return true;
}

/* Stands in for the kind's `prepare`, mostly by seeing that it would have nothing to do. */
CL_INLINE bool cl_prepare_quickly(cl_frame *frame, const cl_parameter *parameter, int index) {
    cl_quick kind = parameter->quick;
    /* The analyzer cannot see that the `take` of these kinds sets the size and the object.
       NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult, clang-analyzer-core.uninitialized.Assign,
       clang-analyzer-core.CallAndMessage) */
    if (kind == CL_QUICK_STRUCT || (kind == CL_QUICK_CALLBACK && parameter->other >= 0))
        return true;
    if (kind == CL_QUICK_CALLBACK_DATA)
        return PyLong_CheckExact(frame->objects[parameter->other]) &&
               cl_take_address(frame, index, frame->objects[index], 0);
    if (kind == CL_QUICK_BYTES_OUT)
        return cl_prepare_string(frame, parameter, index);
    if (kind == CL_QUICK_ARRAY || kind == CL_QUICK_OPTION_VALUES)
        return frame->sizes[index] == CL_UNKNOWN && !(parameter->flags & CL_SETS_COUNT) &&
               !cl_is_low_address(frame->values[index].p);
    if (!cl_is_bytes_kind(kind) && kind != CL_QUICK_TEXT)
        return false;
    uint64_t size = frame->sizes[index];
    /* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult, clang-analyzer-core.uninitialized.Assign,
     * clang-analyzer-core.CallAndMessage) */
    if (size == CL_UNKNOWN)
        return (kind == CL_QUICK_BUFFER && !parameter->length && !parameter->query) ||
               !cl_is_low_address(frame->values[index].p);
    return !parameter->query && (!parameter->length || parameter->length(frame->values) <= size);
}

#endif
