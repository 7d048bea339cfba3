/* The class of numbers.h. Length and plain indexing are its own, and the rest is asked of a memoryview. */
#include "values/numbers.h"

#include "values/values.h"

typedef struct {
    PyObject_VAR_HEAD const cl_type *item;
    PyObject *owner; /* NULL where the items are `own` */
    char *data;
    Py_ssize_t count, step;
    alignas(8) char own[];
} numbers;

const char *cl_format_of(const cl_type *type) {
    static const char *const integers[][2] = {
        {"B", "b"}, {"H", "h"}, {"I", "i"}, {sizeof(long) == 8 ? "L" : "Q", sizeof(long) == 8 ? "l" : "q"}};
    if (type->form == CL_FLOAT)
        return type->size == sizeof(float) ? "f" : "d";
    bool is_signed = type->flags & CL_SIGNED || type->form == CL_ADDRESS || type->form == CL_TEXT;
    return integers[__builtin_ctz(type->size)][is_signed];
}

static numbers *allocate(const cl_type *item, uint64_t count, PyObject *owner, void *items) {
    numbers *self = PyObject_NewVar(numbers, &cl_numbers_type, owner ? 0 : (Py_ssize_t)(count * item->size));
    if (self) {
        self->item = item;
        self->owner = Py_XNewRef(owner);
        self->data = owner ? items : self->own;
        self->count = (Py_ssize_t)count;
        self->step = item->size;
    }
    return self;
}

PyObject *cl_numbers_copy(const cl_type *item, const void *items, uint64_t count) {
    numbers *self = allocate(item, count, NULL, NULL);
    if (self && count)
        memcpy(self->data, items, count * item->size);
    return (PyObject *)self;
}

PyObject *cl_numbers_view(const cl_type *item, void *items, uint64_t count, PyObject *owner) {
    return (PyObject *)allocate(item, count, owner, items);
}

static void numbers_dealloc(PyObject *self) {
    Py_XDECREF(((numbers *)self)->owner);
    PyObject_Free(self);
}

static bool is_contiguous(const numbers *self) { return self->step == self->item->size || self->count < 2; }

static int get_buffer(PyObject *object, Py_buffer *view, int request) {
    numbers *self = (numbers *)object;
    /* A request for contiguous items is one for strides with a further bit. */
    bool takes_steps =
        (request & ~(PyBUF_WRITABLE | PyBUF_FORMAT) & ~(PyBUF_INDIRECT ^ PyBUF_STRIDES)) == PyBUF_STRIDES;
    if (!is_contiguous(self) && !takes_steps) {
        view->obj = NULL;
        PyErr_SetString(PyExc_BufferError, "the items are not contiguous");
        return -1;
    }
    PyBuffer_FillInfo(view, object, self->data, self->count * self->item->size, false, request);
    view->itemsize = self->item->size;
    view->format = view->format ? (char *)cl_format_of(self->item) : NULL;
    view->shape = view->shape ? &self->count : NULL;
    view->strides = view->strides ? &self->step : NULL;
    return 0;
}

static Py_ssize_t length(PyObject *self) { return ((numbers *)self)->count; }

static PyObject *get_item(PyObject *object, Py_ssize_t index) {
    const numbers *self = (numbers *)object;
    return index >= 0 && index < self->count
               ? cl_value_to(self->item, self->data + index * self->step)
               : PyErr_Format(PyExc_IndexError, "index is out of bounds for %zd items", self->count);
}

static PyObject *subscript(PyObject *object, PyObject *key) {
    numbers *self = (numbers *)object;
    int64_t index;
    if (PyLong_Check(key) && cl_long_read(key, &index))
        return get_item(object, index < 0 ? index + self->count : index);
    if (key == Py_Ellipsis)
        return Py_NewRef(object);
    PyObject *view = PyMemoryView_FromObject(object), *found = view ? PyObject_GetItem(view, key) : NULL;
    Py_XDECREF(view);
    if (!found || !PyMemoryView_Check(found))
        return found;
    const Py_buffer *part = PyMemoryView_GET_BUFFER(found);
    numbers *slice = allocate(self->item, (uint64_t)part->shape[0], self->owner ? self->owner : object, part->buf);
    if (slice)
        slice->step = part->strides[0];
    Py_DECREF(found);
    return (PyObject *)slice;
}

static int assign(PyObject *self, PyObject *key, PyObject *value) {
    PyObject *view = PyMemoryView_FromObject(self);
    int outcome = !view ? -1 : value ? PyObject_SetItem(view, key, value) : PyObject_DelItem(view, key);
    Py_XDECREF(view);
    return outcome;
}

static PyObject *compare(PyObject *self, PyObject *other, int operation) {
    PyObject *view = PyMemoryView_FromObject(self);
    PyObject *answer = view ? PyMemoryView_Type.tp_richcompare(view, other, operation) : NULL;
    Py_XDECREF(view);
    return answer;
}

static PyObject *get_attribute(PyObject *self, PyObject *name) {
    PyObject *value = PyObject_GenericGetAttr(self, name);
    if (value || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return value;
    PyErr_Clear();
    PyObject *view = PyMemoryView_FromObject(self);
    value = view ? PyObject_GetAttr(view, name) : NULL;
    Py_XDECREF(view);
    return value;
}

static PyObject *copy(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    const numbers *self = (numbers *)object;
    size_t size = self->item->size;
    numbers *twin = allocate(self->item, (uint64_t)self->count, NULL, NULL);
    for (Py_ssize_t i = 0; twin && i < self->count; i++)
        memcpy(twin->data + i * size, self->data + i * self->step, size);
    return (PyObject *)twin;
}

static PyObject *tell_contiguous(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    return PyBool_FromLong(is_contiguous((numbers *)self));
}

static PyObject *find(PyObject *self, PyObject *value) {
    Py_ssize_t position = PySequence_Index(self, value);
    return position < 0 ? NULL : PyLong_FromSsize_t(position);
}

static PyObject *tally(PyObject *self, PyObject *value) {
    Py_ssize_t count = PySequence_Count(self, value);
    return count < 0 ? NULL : PyLong_FromSsize_t(count);
}

static PyObject *get_self(PyObject *self, void *Py_UNUSED(closure)) { return Py_NewRef(self); }

PyTypeObject cl_numbers_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean._engine.Numbers",
    .tp_doc = "Handles or numbers in a row. It has what a memoryview has, and what Cython's memory views have.",
    .tp_basicsize = sizeof(numbers),
    .tp_itemsize = 1,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_SEQUENCE,
    .tp_dealloc = numbers_dealloc,
    .tp_getattro = get_attribute,
    .tp_richcompare = compare,
    .tp_iter = PySeqIter_New,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = get_buffer},
    .tp_as_sequence = &(PySequenceMethods){.sq_length = length, .sq_item = get_item},
    .tp_as_mapping = &(PyMappingMethods){length, subscript, assign},
    .tp_members =
        (PyMemberDef[]){{"size", T_PYSSIZET, offsetof(numbers, count), READONLY, "The number of items."}, {0}},
    .tp_getset = (PyGetSetDef[]){{"T", get_self, NULL, "The same items, since they have one dimension.", NULL},
                                 {"base", get_self, NULL, "An object that has the items as its buffer.", NULL},
                                 {0}},
    .tp_methods =
        (PyMethodDef[]){{"copy", copy, METH_NOARGS, "copy($self, /)\n--\n\nThe same items in memory of their own."},
                        {"copy_fortran", copy, METH_NOARGS, "copy_fortran($self, /)\n--\n\nAs copy()."},
                        {"is_c_contig", tell_contiguous, METH_NOARGS,
                         "is_c_contig($self, /)\n--\n\nWhether the items lie side by side."},
                        {"is_f_contig", tell_contiguous, METH_NOARGS, "is_f_contig($self, /)\n--\n\nAs is_c_contig()."},
                        {"index", find, METH_O,
                         "index($self, value, /)\n--\n\nThe position of the first item that equals the value."},
                        {"count", tally, METH_O, "count($self, value, /)\n--\n\nHow many items equal the value."},
                        {0}},
};
