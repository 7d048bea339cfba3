/* NumPy dtypes and views, built through NumPy's Python interface. */
#include "structs/numpy_bridge.h"

#include "structs/members.h"
#include "values/errors.h"
#include "values/numbers.h"
#include "values/values.h"

static PyObject *dtypes;       /* address of a cl_type or cl_member -> its dtype */
static _Atomic bool is_wanted; /* a module that has dtypes is imported */

typedef enum { DTYPE, FROM_BUFFER, EMPTY, ARRAY, RECORDS, LAYOUT, AS_RECORDS, MEMORY, STORED, TOOLS } tool;

/* Borrowed; NULL with an exception. */
static PyObject *numpy_tool(tool which) {
    static const char *const names[] = {"dtype",         "frombuffer", "empty",         "ndarray",     "recarray",
                                        "struct_layout", "as_records", "struct_memory", "stored_bytes"};
    static PyObject *_Atomic found[TOOLS];
    PyObject *known = found[which];
    return known ? known
                 : cl_publish(&found[which], cl_import(which < LAYOUT ? "numpy" : "culean._numpy", names[which]));
}

/* Nothing can be imported by the time that Python runs its last finalizers. */
static PyObject *prepare_for_exit(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    for (tool which = 0; is_wanted && which < TOOLS && PyDict_GetItemString(PyImport_GetModuleDict(), "numpy"); which++)
        if (!numpy_tool(which))
            PyErr_Clear();
    Py_RETURN_NONE;
}

static int add_field(PyObject *fields, const cl_member *member) {
    bool is_pointer = member->access == &cl_access_list;
    PyObject *field =
        Py_BuildValue("(NI)", cl_numpy_dtype(is_pointer ? &cl_type_address : member->type), member->offset);
    int outcome = field ? PyDict_SetItemString(fields, member->name, field) : -1;
    Py_XDECREF(field);
    return outcome;
}

static PyObject *struct_layout(const cl_type *type) {
    PyObject *fields = PyDict_New(), *layout = NULL;
    for (uint32_t i = 0; fields && i < type->count; i++)
        if (!type->members[i].releases.until && add_field(fields, &type->members[i]) < 0)
            Py_CLEAR(fields);
    PyObject *describe = fields ? numpy_tool(LAYOUT) : NULL;
    if (describe)
        layout = PyObject_CallFunction(describe, "OI", fields, type->size);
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
    return PyUnicode_FromString(cl_format_of(type));
}

PyObject *cl_numpy_dtype(const cl_type *type) {
    PyObject *key = PyLong_FromVoidPtr((void *)type), *dtype = NULL;
    if (key && PyDict_GetItemRef(dtypes, key, &dtype) == 0) {
        PyObject *create = numpy_tool(DTYPE);
        PyObject *layout = create ? layout_of(type) : NULL;
        dtype = layout ? PyObject_CallOneArg(create, layout) : NULL;
        if (dtype && PyDict_SetItem(dtypes, key, dtype) < 0)
            Py_CLEAR(dtype);
        Py_XDECREF(layout);
    }
    Py_XDECREF(key);
    return dtype;
}

PyObject *cl_numpy_view(PyObject *owner, const cl_type *item, size_t offset, uint64_t count) {
    PyObject *create = numpy_tool(FROM_BUFFER);
    PyObject *dtype = create ? cl_numpy_dtype(item) : NULL;
    return dtype ? PyObject_CallFunction(create, "ONKn", owner, dtype, (unsigned long long)count, (Py_ssize_t)offset)
                 : NULL;
}

PyObject *cl_numpy_copy(const cl_type *item, const void *items, uint64_t count) {
    PyObject *create = numpy_tool(EMPTY);
    PyObject *length = create ? PyLong_FromUnsignedLongLong(count) : NULL;
    PyObject *dtype = length ? cl_numpy_dtype(item) : NULL;
    PyObject *array = dtype ? PyObject_Vectorcall(create, (PyObject *[]){length, dtype}, 2, NULL) : NULL;
    Py_XDECREF(dtype);
    Py_XDECREF(length);
    alignas(16) char scratch[256];
    cl_arena arena = {scratch, scratch + sizeof scratch, NULL};
    cl_span span;
    if (array && count && cl_span_from(&arena, array, 0, &span) < 0)
        Py_CLEAR(array);
    else if (array && count)
        memcpy(span.address, items, span.size);
    cl_arena_release(&arena);
    return array;
}

PyObject *cl_numpy_records(cl_struct *self) {
    PyObject *cls = numpy_tool(RECORDS),
             *array = cls ? cl_numpy_view((PyObject *)self, self->type, 0, (uint64_t)self->count) : NULL;
    PyObject *records = array ? PyObject_CallMethod(array, "view", "O", cls) : NULL;
    Py_XDECREF(array);
    return records;
}

PyObject *cl_numpy_stored_bytes(const cl_type *type, PyObject *array) {
    PyObject *convert = numpy_tool(STORED), *dtype = convert ? cl_numpy_dtype(type) : NULL;
    return dtype ? PyObject_CallFunction(convert, "ON", array, dtype) : NULL;
}

PyObject *cl_numpy_memory_of(const cl_type *type, PyObject *data) {
    PyObject *check = numpy_tool(MEMORY);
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
    PyObject *array = cl_numpy_view((PyObject *)self, self->type, 0, (uint64_t)self->count);
    PyObject *item = array ? PyObject_GetItem(array, key) : NULL;
    Py_XDECREF(array);
    return item;
}

int cl_numpy_set_item(cl_struct *self, PyObject *key, PyObject *value) {
    PyObject *array = cl_numpy_view((PyObject *)self, self->type, 0, (uint64_t)self->count);
    int outcome = array ? PyObject_SetItem(array, key, value) : -1;
    Py_XDECREF(array);
    return outcome;
}

/* A record array would otherwise make this dtype anew for each column, which takes microseconds. */
static PyObject *column_dtype(const cl_member *member, bool has_records) {
    PyObject *key = PyLong_FromVoidPtr((void *)member), *dtype = NULL;
    if (key && PyDict_GetItemRef(dtypes, key, &dtype) == 0) {
        PyObject *convert = has_records ? numpy_tool(AS_RECORDS) : NULL;
        if (convert || !has_records)
            dtype = cl_numpy_dtype(member->access == &cl_access_list ? &cl_type_address : member->type);
        if (dtype && convert)
            Py_SETREF(dtype, PyObject_CallOneArg(convert, dtype));
        if (dtype && PyDict_SetItem(dtypes, key, dtype) < 0)
            Py_CLEAR(dtype);
    }
    Py_XDECREF(key);
    return dtype;
}

/* Structs give a record array, so that `structs.inner.member` reads as it does for one struct. */
static PyObject *make_column(cl_struct *self, const cl_member *member) {
    bool has_records = cl_member_holds_structs(member);
    PyTypeObject *plain = (PyTypeObject *)numpy_tool(ARRAY);
    PyTypeObject *cls = plain && has_records ? (PyTypeObject *)numpy_tool(RECORDS) : plain;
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

static PyObject *lazy_str(PyObject *self) {
    PyObject *dtype = resolve(self);
    PyObject *text = dtype ? PyObject_Str(dtype) : NULL;
    Py_XDECREF(dtype);
    return text;
}

static Py_ssize_t lazy_length(PyObject *self) {
    PyObject *dtype = resolve(self);
    Py_ssize_t length = dtype ? PyObject_Length(dtype) : -1;
    Py_XDECREF(dtype);
    return length;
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
    .tp_str = lazy_str,
    .tp_hash = lazy_hash,
    .tp_as_mapping = &(PyMappingMethods){.mp_length = lazy_length, .mp_subscript = lazy_subscript},
};

PyObject *cl_numpy_lazy_dtype(const cl_type *type) {
    lazy_dtype *self = PyObject_New(lazy_dtype, &lazy_dtype_type);
    is_wanted = true;
    if (self)
        self->type = type;
    return (PyObject *)self;
}

int cl_numpy_bridge_ready(void) {
    static PyMethodDef method = {"prepare_for_exit", prepare_for_exit, METH_NOARGS, NULL};
    PyObject *add = (dtypes = PyDict_New()) ? cl_import("atexit", "register") : NULL;
    PyObject *added = add ? PyObject_CallFunction(add, "N", PyCFunction_New(&method, NULL)) : NULL;
    Py_XDECREF(added);
    Py_XDECREF(add);
    return added ? PyType_Ready(&lazy_dtype_type) : -1;
}
