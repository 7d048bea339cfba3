/* NumPy dtypes and views, built through NumPy's Python interface. */
#include "numpy_bridge.h"

#include "errors.h"
#include "members.h"
#include "values.h"

static PyObject *dtypes; /* address of a cl_type or cl_member -> its dtype */

static PyObject *numpy_function(PyObject *_Atomic *slot, const char *name) {
    PyObject *function = *slot;
    return function ? function : cl_publish(slot, cl_import("numpy", name));
}

/* The struct module's code for a scalar, which NumPy and memoryview both read. */
static const char *format_of(const cl_type *type) {
    static const char *const integers[][2] = {{"B", "b"}, {"H", "h"}, {"I", "i"}, {"L", "l"}};
    if (type->form == CL_FLOAT)
        return type->size == sizeof(float) ? "f" : "d";
    bool is_signed = type->flags & CL_SIGNED || type->form == CL_ADDRESS || type->form == CL_TEXT;
    return integers[__builtin_ctz(type->size)][is_signed];
}

static int add_field(PyObject *fields, const cl_member *member) {
    bool is_pointer = member->access == &cl_access_list;
    PyObject *field =
        Py_BuildValue("(NI)", is_pointer ? PyUnicode_FromString("l") : cl_numpy_dtype(member->type), member->offset);
    int outcome = field ? PyDict_SetItemString(fields, member->name, field) : -1;
    Py_XDECREF(field);
    return outcome;
}

static PyObject *struct_layout(const cl_type *type) {
    PyObject *fields = PyDict_New(), *layout = NULL;
    for (uint32_t i = 0; fields && i < type->count; i++)
        if (add_field(fields, &type->members[i]) < 0)
            Py_CLEAR(fields);
    PyObject *describe = fields ? cl_import("culean._numpy", "struct_layout") : NULL;
    if (describe)
        layout = PyObject_CallFunction(describe, "OI", fields, type->size);
    Py_XDECREF(describe);
    Py_XDECREF(fields);
    return layout;
}

static PyObject *layout_of(const cl_type *type) {
    if (type->form == CL_STRUCT)
        return struct_layout(type);
    if (type->form == CL_ARRAY)
        return Py_BuildValue("(N(I))", cl_numpy_dtype(type->item), type->count);
    if (type->form == CL_BYTES || type->form == CL_STRING)
        return Py_BuildValue("(s(I))", type->flags & CL_SIGNED ? "b" : "B", type->count);
    return PyUnicode_FromString(format_of(type));
}

PyObject *cl_numpy_dtype(const cl_type *type) {
    static PyObject *_Atomic slot;
    PyObject *key = PyLong_FromVoidPtr((void *)type), *dtype = NULL;
    if (key && PyDict_GetItemRef(dtypes, key, &dtype) == 0) {
        PyObject *create = numpy_function(&slot, "dtype");
        PyObject *layout = create ? layout_of(type) : NULL;
        dtype = layout ? PyObject_CallOneArg(create, layout) : NULL;
        if (dtype && PyDict_SetItem(dtypes, key, dtype) < 0)
            Py_CLEAR(dtype);
        Py_XDECREF(layout);
    }
    Py_XDECREF(key);
    return dtype;
}

static PyObject *array_over(PyObject *owner, const cl_type *item, size_t offset, uint64_t count) {
    static PyObject *_Atomic slot;
    PyObject *create = numpy_function(&slot, "frombuffer");
    PyObject *dtype = create ? cl_numpy_dtype(item) : NULL;
    return dtype ? PyObject_CallFunction(create, "ONKn", owner, dtype, (unsigned long long)count, (Py_ssize_t)offset)
                 : NULL;
}

PyObject *cl_numpy_copy(const cl_type *item, const void *items, uint64_t count) {
    static PyObject *_Atomic slot;
    PyObject *create = numpy_function(&slot, "empty");
    PyObject *length = create ? PyLong_FromUnsignedLongLong(count) : NULL;
    PyObject *dtype = length ? cl_numpy_dtype(item) : NULL;
    PyObject *array = dtype ? PyObject_Vectorcall(create, (PyObject *[]){length, dtype}, 2, NULL) : NULL;
    Py_XDECREF(dtype);
    Py_XDECREF(length);
    _Alignas(16) char scratch[256];
    cl_arena arena = {scratch, scratch + sizeof scratch, NULL};
    cl_span span;
    if (array && count && cl_span_from(&arena, array, 0, &span) < 0)
        Py_CLEAR(array);
    else if (array && count)
        memcpy(span.address, items, span.size);
    cl_arena_release(&arena);
    return array;
}

PyObject *cl_numpy_view(PyObject *owner, const cl_type *type, size_t offset, uint64_t count) {
    static PyObject *_Atomic slot;
    if (type->flags & CL_AS_NUMPY)
        return array_over(owner, type->item, offset, count);
    PyObject *cast = cl_intern(&slot, "cast");
    PyObject *view = cast ? PyMemoryView_FromObject(owner) : NULL;
    Py_ssize_t end = (Py_ssize_t)(offset + count * type->item->size);
    if (view && (offset || end != PyMemoryView_GET_BUFFER(view)->len))
        Py_SETREF(view, PySequence_GetSlice(view, (Py_ssize_t)offset, end));
    PyObject *format = view ? PyUnicode_FromOrdinal(*format_of(type->item)) : NULL;
    PyObject *result = format ? PyObject_CallMethodOneArg(view, cast, format) : NULL;
    Py_XDECREF(format);
    Py_XDECREF(view);
    return result;
}

PyObject *cl_numpy_memory_of(const cl_type *type, PyObject *data) {
    static PyObject *_Atomic slot;
    PyObject *check = slot ? slot : cl_publish(&slot, cl_import("culean._numpy", "struct_memory"));
    PyObject *dtype = check ? cl_numpy_dtype(type) : NULL;
    return dtype ? PyObject_CallFunction(check, "ONsHO", data, dtype, cl_short_name(type->name), type->align,
                                         type->flags & CL_SEQUENCE ? Py_True : Py_False)
                 : NULL;
}

const cl_numpy_array *cl_numpy_row_of(const cl_type *type, PyObject *data) {
    const cl_numpy_array *array = cl_numpy_array_of(data);
    PyObject *dtype = array ? cl_numpy_dtype(type) : NULL;
    PyErr_Clear();
    bool suits = dtype && (PyObject *)array->item == dtype && array->dimensions == 1 &&
                 (type->flags & CL_SEQUENCE || array->shape[0] == 1) && (uintptr_t)array->data % type->align == 0;
    Py_XDECREF(dtype);
    return suits ? array : NULL;
}

PyObject *cl_numpy_get_item(cl_struct *self, PyObject *key) {
    PyObject *array = array_over((PyObject *)self, self->type, 0, (uint64_t)self->count);
    PyObject *item = array ? PyObject_GetItem(array, key) : NULL;
    Py_XDECREF(array);
    return item;
}

int cl_numpy_set_item(cl_struct *self, PyObject *key, PyObject *value) {
    PyObject *array = array_over((PyObject *)self, self->type, 0, (uint64_t)self->count);
    int outcome = array ? PyObject_SetItem(array, key, value) : -1;
    Py_XDECREF(array);
    return outcome;
}

/* A record array would otherwise make this dtype anew for each column, which takes microseconds. */
static PyObject *column_dtype(const cl_member *member, bool has_records) {
    PyObject *key = PyLong_FromVoidPtr((void *)member), *dtype = NULL;
    if (key && PyDict_GetItemRef(dtypes, key, &dtype) == 0) {
        PyObject *convert = has_records ? cl_import("culean._numpy", "as_records") : NULL;
        if (convert || !has_records)
            dtype = cl_numpy_dtype(member->access == &cl_access_list ? &cl_type_address : member->type);
        if (dtype && convert)
            Py_SETREF(dtype, PyObject_CallOneArg(convert, dtype));
        if (dtype && PyDict_SetItem(dtypes, key, dtype) < 0)
            Py_CLEAR(dtype);
        Py_XDECREF(convert);
    }
    Py_XDECREF(key);
    return dtype;
}

/* Structs give a record array, so that `structs.inner.member` reads as it does for one struct. */
static PyObject *make_column(cl_struct *self, const cl_member *member) {
    static PyObject *_Atomic plain_slot, *_Atomic records_slot;
    bool has_records = cl_member_holds_structs(member);
    PyTypeObject *plain = (PyTypeObject *)numpy_function(&plain_slot, "ndarray");
    PyTypeObject *cls = plain && has_records ? (PyTypeObject *)numpy_function(&records_slot, "recarray") : plain;
    PyObject *dtype = cls ? column_dtype(member, has_records) : NULL;
    unsigned offset = self->count ? member->offset : 0;
    PyObject *args = dtype ? Py_BuildValue("nNOI(I)", self->count, dtype, self, offset, self->type->size) : NULL;
    PyObject *column = args ? plain->tp_new(cls, args, NULL) : NULL;
    Py_XDECREF(args);
    return column;
}

/* The collector cannot see through a NumPy array, so a kept column refers to a twin of the struct, not to it. */
static PyObject *keep_column(cl_struct *self, const cl_member *member, PyObject *columns, PyObject *key) {
    cl_struct *twin = cl_struct_view(&self->type->cls->type, (cl_place){.data = self->data}, self->memory, self->count);
    if (twin)
        twin->readonly = self->readonly;
    PyObject *column = twin ? make_column(twin, member) : NULL;
    if (column && PyDict_SetItem(columns, key, column) < 0)
        Py_CLEAR(column);
    Py_XDECREF(twin);
    return column;
}

/* A view of a column takes NumPy a fifth of the time that a new one does. */
PyObject *cl_numpy_get_column(cl_struct *self, const cl_member *member) {
    if (cl_member_holds_structs(member) || !self->memory || PyObject_IS_GC(self->memory))
        return make_column(self, member);
    PyObject *columns = self->columns ? self->columns : cl_publish(&self->columns, PyDict_New());
    PyObject *key = columns ? PyLong_FromSsize_t(member - self->type->members) : NULL, *column = NULL;
    if (key && PyDict_GetItemRef(columns, key, &column) == 0)
        column = keep_column(self, member, columns, key);
    Py_XDECREF(key);
    if (column)
        Py_SETREF(column, PyObject_GetItem(column, Py_Ellipsis));
    return column;
}

int cl_numpy_set_column(cl_struct *self, const cl_member *member, PyObject *value) {
    PyObject *key = PyUnicode_FromString(member->name);
    int outcome = key ? cl_numpy_set_item(self, key, value) : -1;
    Py_XDECREF(key);
    return outcome;
}

/* ---- The stand-in for a dtype, which answers as the real one does ---- */

typedef struct {
    PyObject_HEAD
    const cl_type *type;
} lazy_dtype;

static PyObject *resolve(PyObject *self) { return cl_numpy_dtype(((lazy_dtype *)self)->type); }

static PyObject *forward(PyObject *self, PyObject *(*operation)(PyObject *, PyObject *), PyObject *argument) {
    PyObject *dtype = resolve(self);
    PyObject *result = dtype ? operation(dtype, argument) : NULL;
    Py_XDECREF(dtype);
    return result;
}

static PyObject *lazy_get_attribute(PyObject *self, PyObject *name) {
    if (!PyUnicode_CompareWithASCIIString(name, "dtype") || !PyUnicode_CompareWithASCIIString(name, "__numpy_dtype__"))
        return resolve(self);
    return forward(self, PyObject_GetAttr, name);
}

static PyObject *lazy_subscript(PyObject *self, PyObject *key) { return forward(self, PyObject_GetItem, key); }

static PyObject *lazy_compare(PyObject *self, PyObject *other, int operation) {
    PyObject *dtype = resolve(self);
    PyObject *result = dtype ? PyObject_RichCompare(dtype, other, operation) : NULL;
    Py_XDECREF(dtype);
    return result;
}

static PyObject *lazy_repr(PyObject *self) {
    PyObject *dtype = resolve(self);
    PyObject *text = dtype ? PyObject_Repr(dtype) : NULL;
    Py_XDECREF(dtype);
    return text;
}

static Py_hash_t lazy_hash(PyObject *self) {
    PyObject *dtype = resolve(self);
    Py_hash_t hash = dtype ? PyObject_Hash(dtype) : -1;
    Py_XDECREF(dtype);
    return hash;
}

static PyTypeObject lazy_dtype_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean.LazyDtype",
    .tp_doc = "Stands for a NumPy dtype, and imports NumPy when it is first used.",
    .tp_basicsize = sizeof(lazy_dtype),
    .tp_getattro = lazy_get_attribute,
    .tp_richcompare = lazy_compare,
    .tp_repr = lazy_repr,
    .tp_hash = lazy_hash,
    .tp_as_mapping = &(PyMappingMethods){.mp_subscript = lazy_subscript},
};

PyObject *cl_numpy_lazy_dtype(const cl_type *type) {
    lazy_dtype *self = PyObject_New(lazy_dtype, &lazy_dtype_type);
    if (self)
        self->type = type;
    return (PyObject *)self;
}

int cl_numpy_bridge_ready(void) { return (dtypes = PyDict_New()) ? PyType_Ready(&lazy_dtype_type) : -1; }
