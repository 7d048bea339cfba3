/* Packs kernel arguments: None, an address, a buffer of pointers, or (values, types). */
#include "call/kinds/kinds.h"

#include "structs/arrays.h"
#include "structs/members.h"
#include "values/errors.h"
#include "values/values.h"

#include <wchar.h>

#define SIGNED(name, T) {name, .form = CL_INTEGER, .flags = CL_SIGNED, CL_RANGE(T)}
/* -1 is the usual way to write an unsigned value with every bit set. */
#define UNSIGNED(name, T) {name, .form = CL_INTEGER, CL_EITHER_SIGN(T)}

/* The commonest first. ctypes' other names, such as c_size_t and c_int32, are these same classes. */
static const cl_type scalars[] = {
    {"c_void_p", .form = CL_ADDRESS, CL_EITHER_SIGN(void *)},
    SIGNED("c_int", int),
    {"c_float", .form = CL_FLOAT, CL_LAYOUT(float)},
    SIGNED("c_long", long),
    UNSIGNED("c_ulong", unsigned long),
    {"c_double", .form = CL_FLOAT, CL_LAYOUT(double)},
    {"c_bool", .form = CL_BOOL, CL_LAYOUT(bool)},
    SIGNED("c_byte", signed char),
    UNSIGNED("c_uint", unsigned),
    SIGNED("c_short", short),
    UNSIGNED("c_ushort", unsigned short),
    UNSIGNED("c_ubyte", unsigned char),
    UNSIGNED("c_ulonglong", unsigned long long),
    SIGNED("c_longlong", long long),
    UNSIGNED("c_char", char),
    UNSIGNED("c_wchar", wchar_t),
};
enum { SCALARS = sizeof scalars / sizeof *scalars, C_CHAR = SCALARS - 2, C_WCHAR = SCALARS - 1 };

static PyObject *_Atomic scalar_classes[SCALARS], *_Atomic scalar_base;

CL_INLINE const cl_type *find_scalar(PyObject *cls) {
#pragma GCC unroll 16
    for (int i = 0; i < SCALARS; i++)
        if (atomic_load_explicit(&scalar_classes[i], memory_order_relaxed) == cls)
            return &scalars[i];
    return NULL;
}

static int learn_scalar(PyTypeObject *cls) {
    PyObject *module = PyObject_GetAttrString((PyObject *)cls, "__module__");
    bool is_standard = module && PyUnicode_Check(module) && PyUnicode_CompareWithASCIIString(module, "ctypes") == 0;
    for (int i = 0; is_standard && i < SCALARS; i++)
        if (strcmp(cls->tp_name, scalars[i].name) == 0) {
            cl_publish(&scalar_base, Py_NewRef(cls->tp_base));
            cl_publish(&scalar_classes[i], Py_NewRef(cls));
        }
    Py_XDECREF(module);
    return module ? 0 : -1;
}

/* By name, since a finalizer at exit cannot import ctypes. */
static CL_COLD const cl_type *learn_scalars(PyObject *cls) {
    const PyTypeObject *base = PyType_Check(cls) ? ((PyTypeObject *)cls)->tp_base : NULL;
    if (base && strcmp(base->tp_name, "_ctypes._SimpleCData") == 0 && learn_scalar((PyTypeObject *)cls) < 0)
        return NULL;
    const cl_type *type = find_scalar(cls);
    if (!type)
        cl_refuse(PyExc_TypeError, "expected None or a ctypes scalar class as its type, got %R", cls);
    return type;
}

/* Calls the object's getPtr(). Returns 1 if it has one, 0 if not, or -1. */
static int call_get_ptr(PyObject *object, cl_value *out) {
    static PyObject *_Atomic slot;
    PyObject *name = cl_intern(&slot, "getPtr"), *method = NULL;
    int found = name ? PyObject_GetOptionalAttr(object, name, &method) : -1;
    PyObject *address = found > 0 ? PyObject_CallNoArgs(method) : NULL;
    if (found > 0 && (!address || cl_value_from(&cl_type_address, address, out) < 0))
        found = -1;
    Py_XDECREF(address);
    Py_XDECREF(method);
    return found;
}

static int pointer_from(const cl_type *type, PyObject *object, cl_value *cell) {
    if (cl_is_handle(object)) {
        const cl_handle *handle = (cl_handle *)object;
        cell->i = cl_handle_is_foreign(handle) ? (intptr_t)handle->cell : cl_handle_value(handle);
        return 0;
    }
    if (object == Py_None || cl_is_struct(object)) {
        cell->p = object == Py_None ? NULL : ((cl_struct *)object)->data;
        return 0;
    }
    int found = PyLong_Check(object) ? 0 : call_get_ptr(object, cell);
    if (found)
        return found < 0 ? -1 : 0;
    if (PyFloat_Check(object) || !PyNumber_Check(object) || (!PyIndex_Check(object) && PyObject_CheckBuffer(object)) ||
        PySequence_Check(object))
        return cl_refuse_type("an address, a handle or None for c_void_p", object);
    return cl_number_from(type, object, cell);
}

static int scalar_from(const cl_type *type, PyObject *object, cl_value *cell) {
    if (type->form == CL_ADDRESS)
        return pointer_from(type, object, cell);
    if (type == &scalars[C_CHAR] && PyBytes_Check(object) && PyBytes_GET_SIZE(object) == 1)
        cell->u = (unsigned char)PyBytes_AS_STRING(object)[0];
    else if (type == &scalars[C_WCHAR] && PyUnicode_Check(object) && PyUnicode_GET_LENGTH(object) == 1)
        cell->u = PyUnicode_READ_CHAR(object, 0);
    else if (type->form != CL_INTEGER)
        return cl_value_from_any(type, object, cell);
    else if (!PyIndex_Check(object))
        return cl_refuse(PyExc_TypeError, "expected an int for %s, got %s", type->name, Py_TYPE(object)->tp_name);
    else
        return cl_number_from(type, object, cell);
    return 0;
}

/* An instance of the very class that is named has the right bytes already. */
static int bytes_from(const cl_type *type, PyObject *object, cl_value *cell) {
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) < 0)
        return -1;
    cell->i = cl_integer_load(type, view.buf);
    cell->u = type->form == CL_BOOL ? cell->u != 0 : cell->u;
    PyBuffer_Release(&view);
    return 0;
}

[[gnu::noinline]] static int typed_argument(const cl_type *type, PyObject *cls, PyObject *object, cl_value *cell) {
    static PyObject *_Atomic slot;
    if ((PyObject *)Py_TYPE(object) == cls)
        return bytes_from(type, object, cell);
    if (cl_is_handle(object) || !PyObject_TypeCheck(object, (PyTypeObject *)scalar_base))
        return scalar_from(type, object, cell);
    PyObject *name = cl_intern(&slot, "value");
    PyObject *value = name ? PyObject_GetAttr(object, name) : NULL;
    int outcome = value ? scalar_from(type, value, cell) : -1;
    Py_XDECREF(value);
    return outcome;
}

/* An argument whose type is None says for itself where its bytes are. */
[[gnu::noinline]] static int untyped_argument(cl_arena *arena, PyObject *object, cl_value *cell, void **pointer) {
    if (cl_is_handle(object) || cl_is_struct(object)) {
        *pointer = cl_is_handle(object) ? ((cl_handle *)object)->cell : ((cl_struct *)object)->data;
        return 0;
    }
    if (PyLong_Check(object) && !PyLong_CheckExact(object) && !PyBool_Check(object))
        return cl_number_from(&(const cl_type){"an enum", CL_EITHER_SIGN(int)}, object, cell);
    cl_value address;
    int found = call_get_ptr(object, &address);
    if (found) {
        *pointer = found > 0 ? address.p : NULL;
        return found > 0 && (address.p || cl_refuse(PyExc_ValueError, "getPtr() returned 0") == 0) ? 0 : -1;
    }
    if (!PyObject_CheckBuffer(object) || PySequence_Check(object))
        return cl_refuse_type("a handle, a struct, an enum member or a ctypes object where the type is None", object);
    const Py_buffer *view = cl_arena_view(arena, object, 0);
    *pointer = view ? view->buf : NULL;
    return view ? 0 : -1;
}

/* `type` is what find_scalar has for `cls`. */
CL_INLINE int pack_one(cl_arena *arena, PyObject *object, PyObject *cls, const cl_type *type, cl_value *cell,
                       void **pointer) {
    *pointer = cell;
    if (cls == Py_None) {
        if (Py_TYPE(object)->tp_dealloc != cl_handle_dealloc)
            return untyped_argument(arena, object, cell, pointer);
        *pointer = ((cl_handle *)object)->cell;
        return 0;
    }
    if (CL_LIKELY(type && type->form <= CL_ADDRESS && PyLong_Check(object) &&
                  (cl_long_fits(type, object, cell) || cl_wide_long_fits(type, object, cell))))
        return 0;
    if (type && type->form == CL_FLOAT && PyFloat_CheckExact(object)) {
        cl_float_store(type, PyFloat_AS_DOUBLE(object), cell);
        return 0;
    }
    if (type && type->form == CL_BOOL && PyBool_Check(object)) {
        cell->u = object == Py_True;
        return 0;
    }
    if ((!type || !scalar_base) && !(type = learn_scalars(cls)))
        return -1;
    return typed_argument(type, cls, object, cell);
}

static int pack(cl_arena *arena, PyObject *values, PyObject *types, cl_span *span) {
    Py_ssize_t count = PyTuple_GET_SIZE(values);
    if (count != PyTuple_GET_SIZE(types))
        return cl_refuse(PyExc_TypeError, "expected as many types as values, got %zd types for %zd values",
                         PyTuple_GET_SIZE(types), count);
    void **pointers = (void **)cl_arena_allocate(arena, (2 * (uint64_t)count + 1) * sizeof(cl_value));
    if (!pointers)
        return -1;
    /* The driver meets this null entry, and says so, if the kernel has more parameters. */
    pointers[count] = NULL;
    cl_value *cells = (cl_value *)(pointers + count + 1);
    const cl_type *type = NULL;
    PyObject *before = Py_None;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *cls = PyTuple_GET_ITEM(types, i);
        if (cls != before && cls != Py_None)
            type = find_scalar(before = cls);
        if (CL_UNLIKELY(pack_one(arena, PyTuple_GET_ITEM(values, i), cls, type, &cells[i], &pointers[i])))
            return cl_error_at("value %zd", i);
    }
    *span = (cl_span){(void *)pointers, CL_UNKNOWN};
    return 0;
}

static int arguments_from(cl_arena *arena, PyObject *object, cl_span *span) {
    if (!PyTuple_Check(object) && !PyList_Check(object))
        return cl_span_from(arena, object, 0, span);
    PyObject *pair = cl_sequence_snapshot(arena, object);
    if (!pair)
        return -1;
    if (PyTuple_GET_SIZE(pair) != 2)
        return cl_refuse(PyExc_TypeError, "expected (values, types), got %zd items", PyTuple_GET_SIZE(pair));
    PyObject *values = cl_sequence_snapshot(arena, PyTuple_GET_ITEM(pair, 0));
    PyObject *types = values ? cl_sequence_snapshot(arena, PyTuple_GET_ITEM(pair, 1)) : NULL;
    return types ? pack(arena, values, types, span) : -1;
}

static int take_arguments(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index, PyObject *object) {
    cl_span span = {};
    int outcome = arguments_from(&frame->arena, object, &span);
    frame->values[index].p = span.address;
    return outcome;
}

const cl_kind cl_kind_kernel_arguments = {.take = take_arguments};

static int take_function(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index, PyObject *object) {
    return pointer_from(&scalars[0], object, &frame->values[index]);
}

const cl_kind cl_kind_function_address = {.take = take_function};

static int fill_arguments(cl_hold *hold, PyObject *object) { return arguments_from(&hold->arena, object, &hold->span); }

static int set_arguments(PyObject *self, PyObject *value, void *member) {
    return cl_member_set_held(self, value, member, fill_arguments);
}

const cl_access cl_access_kernel_arguments = {cl_member_get_value, set_arguments};
