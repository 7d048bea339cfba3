/* The conversions of pointers.h. */
#include "values/pointers.h"

#include "platform/numpy_arrays.h"
#include "values/errors.h"
#include "values/values.h"

/* NumPy's integer scalars have both __index__ and a buffer. */
static CL_COLD bool is_narrower_than_an_address(PyObject *number) {
    Py_buffer view;
    if (PyObject_GetBuffer(number, &view, PyBUF_SIMPLE) < 0) {
        PyErr_Clear();
        return false;
    }
    PyBuffer_Release(&view);
    return view.len < (Py_ssize_t)sizeof(void *);
}

bool cl_is_buffer(PyObject *object) {
    return PyObject_CheckBuffer(object) &&
           (!PyIndex_Check(object) || PySequence_Check(object) || is_narrower_than_an_address(object));
}

int cl_refuse_low_address(const void *address) {
    return cl_refuse(PyExc_ValueError, "expected a buffer or an address in host memory, got the number %zu",
                     (size_t)address);
}

int cl_check_bytes(uint64_t size, uint64_t needed) {
    if (CL_LIKELY(needed <= size))
        return 0;
    return cl_refuse(PyExc_ValueError, "expected a buffer of at least %llu bytes, got one of %llu",
                     (unsigned long long)needed, (unsigned long long)size);
}

/* A write over Python objects would leave wild references. In a format, names stand between colons. */
static const Py_buffer *view_of_plain_data(cl_arena *arena, PyObject *object) {
    const Py_buffer *view = cl_arena_view(arena, object, PyBUF_FORMAT);
    if (!view) {
        /* NumPy has no format for dates. Any other failure comes again. */
        PyErr_Clear();
        return cl_arena_view(arena, object, 0);
    }
    bool in_name = false;
    for (const char *code = view->format ?: ""; *code; code++) {
        in_name ^= *code == ':';
        if (*code == 'O' && !in_name) {
            cl_refuse(PyExc_TypeError, "expected a buffer of plain data, got one of Python objects");
            return NULL;
        }
    }
    return view;
}

static int span_from_buffer(cl_arena *arena, PyObject *object, unsigned flags, cl_span *span) {
    bool readonly = true;
    const cl_numpy_array *array;
    if (PyBytes_Check(object)) {
        *span = (cl_span){PyBytes_AS_STRING(object), (uint64_t)PyBytes_GET_SIZE(object)};
        readonly = !(flags & CL_TAKES_BYTES);
        if (!readonly && cl_bytes_is_shared(object) && !(span->address = cl_arena_allocate(arena, 1)))
            return -1;
    } else if ((array = cl_numpy_array_of(object))) {
        *span = (cl_span){array->data, cl_numpy_bytes(array)};
        readonly = !(array->flags & CL_NUMPY_WRITABLE);
        if (cl_arena_keep(arena, Py_NewRef(object)) < 0)
            return -1;
    } else {
        const Py_buffer *view =
            flags & CL_WRITTEN ? view_of_plain_data(arena, object) : cl_arena_view(arena, object, 0);
        if (!view)
            return -1;
        *span = (cl_span){view->buf, (uint64_t)view->len};
        readonly = view->readonly;
    }
    if (readonly && flags & CL_WRITTEN)
        return cl_refuse(PyExc_ValueError, "expected a writable buffer, got a read-only %s",
                         cl_short_name(Py_TYPE(object)->tp_name));
    return 0;
}

int cl_span_from(cl_arena *arena, PyObject *object, unsigned flags, cl_span *span) {
    cl_value value;
    if (!cl_long_fits(&cl_type_address, object, &value)) {
        if (cl_is_buffer(object))
            return span_from_buffer(arena, object, flags, span);
        if (object != Py_None && !PyNumber_Check(object))
            return cl_refuse_type("a buffer, an int address or None", object);
        if (cl_value_from_any(&cl_type_address, object, &value) < 0)
            return -1;
    }
    if (!value.p && flags & CL_REQUIRED)
        return cl_refuse(PyExc_ValueError, "expected a buffer or an address, got a null pointer");
    *span = (cl_span){value.p, CL_UNKNOWN};
    return 0;
}

/* Callers pad fixed-size buffers with NULs or spaces; anything else after a NUL would be lost. */
static int trim_padding(cl_span *span) {
    const char *text = span->address;
    size_t length = strlen(text);
    for (size_t i = length; i < span->size; i++)
        if (text[i] && !Py_ISSPACE(text[i]))
            return cl_refuse(PyExc_ValueError, "expected text without a NUL inside, got one at byte %zu", length);
    span->size = length;
    return 0;
}

static int text_from_buffer(cl_arena *arena, PyObject *object, cl_span *span) {
    const Py_buffer *view = cl_arena_view(arena, object, 0);
    char *copy = view ? cl_arena_allocate(arena, (uint64_t)view->len + 1) : NULL;
    if (!copy)
        return -1;
    memcpy(copy, view->buf, (size_t)view->len);
    copy[view->len] = 0;
    *span = (cl_span){copy, (uint64_t)view->len};
    return trim_padding(span);
}

static int whole_text_from(cl_arena *arena, PyObject *object, unsigned flags, cl_span *span) {
    if (PyBytes_Check(object)) {
        *span = (cl_span){PyBytes_AS_STRING(object), (uint64_t)PyBytes_GET_SIZE(object)};
        return trim_padding(span);
    }
    if (PyUnicode_Check(object) && PyUnicode_IS_ASCII(object)) {
        *span = (cl_span){PyUnicode_DATA(object), (uint64_t)PyUnicode_GET_LENGTH(object)};
        return trim_padding(span);
    }
    if ((object == Py_None && flags & CL_OPTIONAL) || (PyLong_Check(object) && flags & CL_TAKES_ADDRESS)) {
        int outcome = cl_span_from(arena, object, flags & CL_OPTIONAL ? 0 : CL_REQUIRED, span);
        return outcome == 0 && cl_is_low_address(span->address) ? cl_refuse_low_address(span->address) : outcome;
    }
    if (cl_is_buffer(object))
        return text_from_buffer(arena, object, span);
    PyObject *converted;
    if (PyUnicode_Check(object)) {
        converted = flags & CL_PATH ? PyUnicode_EncodeFSDefault(object)
                                    : PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape");
    } else {
        int is_path = cl_has_attribute((PyObject *)Py_TYPE(object), "__fspath__");
        if (is_path <= 0)
            return is_path ? -1 : cl_refuse_type("bytes, str or a path", object);
        converted = PyOS_FSPath(object);
        flags |= CL_PATH;
    }
    return cl_arena_keep(arena, converted) < 0 ? -1 : whole_text_from(arena, converted, flags, span);
}

void cl_span_skip_mark(cl_span *span) {
    if (span->size >= 3 && span->size != CL_UNKNOWN && memcmp(span->address, "\xEF\xBB\xBF", 3) == 0)
        *span = (cl_span){(char *)span->address + 3, span->size - 3};
}

int cl_text_from(cl_arena *arena, PyObject *object, unsigned flags, cl_span *span) {
    int outcome = whole_text_from(arena, object, flags, span);
    if (outcome == 0 && flags & CL_SKIPS_MARK)
        cl_span_skip_mark(span);
    return outcome;
}
