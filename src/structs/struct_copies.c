/* Structs from bytes, from each other and from pickles. */
#include "structs/numpy_bridge.h"
#include "structs/struct_dialects.h"
#include "structs/structs.h"
#include "values/arguments.h"
#include "values/errors.h"

static PyObject *struct_from_buffer(PyObject *cls, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    CL_SIGNATURE(signature, "from_buffer", 1, "buffer");
    PyObject *buffer;
    Py_buffer view;
    if (cl_bind(&signature, args, nargs, kwnames, &buffer) < 0 || PyObject_GetBuffer(buffer, &view, PyBUF_SIMPLE) < 0)
        return NULL;
    cl_struct *self = NULL;
    const cl_type *type = cl_struct_class_info(cls);
    bool is_sequence = type && type->flags & CL_SEQUENCE;
    if (type && (is_sequence ? view.len % type->size != 0 : view.len != type->size))
        cl_refuse(PyExc_ValueError, "%s.from_buffer() expected %s%u bytes, got %zd", cl_short_name(type->name),
                  is_sequence ? "a multiple of " : "", type->size, view.len);
    else if (type && (self = cl_struct_new((PyTypeObject *)cls, (uint64_t)view.len / type->size)))
        memcpy(self->data, view.buf, (size_t)view.len);
    PyBuffer_Release(&view);
    return (PyObject *)self;
}

/* What a user's subclass adds: None, its dict, or the pair of that and a dict of its slots. */
static PyObject *subclass_state(PyObject *self) {
    return Py_TYPE(self)->tp_flags & Py_TPFLAGS_HEAPTYPE
               ? PyObject_CallMethod((PyObject *)&PyBaseObject_Type, "__getstate__", "(O)", self)
               : Py_NewRef(Py_None);
}

static int restore_subclass_state(PyObject *self, PyObject *state) {
    PyObject *slots = NULL, *name, *value;
    if (!state || (PyTuple_Check(state) && !PyArg_ParseTuple(state, "OO!:__setstate__", &state, &PyDict_Type, &slots)))
        return -1;
    PyObject *dict = state == Py_None ? NULL : PyObject_GenericGetDict(self, NULL);
    int outcome = dict ? PyDict_Update(dict, state) : state == Py_None ? 0 : -1;
    Py_XDECREF(dict);
    for (Py_ssize_t position = 0; outcome == 0 && slots && PyDict_Next(slots, &position, &name, &value);)
        outcome = PyObject_GenericSetAttr(self, name, value);
    return outcome;
}

static PyObject *struct_copy(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    cl_struct *self = (cl_struct *)object, *copy = cl_struct_new(Py_TYPE(self), (uint64_t)self->count);
    PyObject *state = copy ? subclass_state(object) : NULL;
    cl_place source = cl_struct_place(self);
    if (copy &&
        (restore_subclass_state((PyObject *)copy, state) < 0 || (source.kept && cl_struct_expect_holds(copy) < 0) ||
         cl_place_copy(cl_struct_place(copy), source, (size_t)cl_struct_bytes(self)) < 0))
        Py_CLEAR(copy);
    Py_XDECREF(state);
    return (PyObject *)copy;
}

/* Whether the bytes are all there is to the struct: 1, 0, or -1 with an exception. An array's pointers may be raw
   addresses, which cuda-bindings stores as they are. */
static int stands_alone(cl_struct *self) {
    if (!(self->type->flags & CL_HAS_POINTERS) || !(self->type->flags & CL_SEQUENCE))
        return !(self->type->flags & CL_HAS_POINTERS);
    cl_arena arena = {};
    cl_excerpt found;
    int outcome =
        cl_place_read(&arena, cl_struct_place(self), (size_t)cl_struct_bytes(self), self->data, &found) < 0 ? -1 : 1;
    for (size_t i = 0; outcome > 0 && i < found.count; i++) {
        const cl_span *span = &((cl_hold *)found.entries[i].hold)->span;
        outcome = !span->address || span->size == CL_UNKNOWN;
    }
    cl_arena_release(&arena);
    return outcome;
}

/* The stored form is cls.__new__(cls[, count]) and the state (bytes, subclass state[, 12]). Without the
   last, the bytes are laid out as in CUDA 13. */
static PyObject *struct_reduce(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    cl_struct *self = (cl_struct *)object;
    int is_whole = stands_alone(self);
    if (!is_whole)
        PyErr_Format(PyExc_TypeError, "%s has pointer members, so it cannot be pickled or deep-copied",
                     cl_short_name(self->type->name));
    PyObject *args = is_whole > 0
                         ? Py_BuildValue(self->type->flags & CL_SEQUENCE ? "(On)" : "(O)", Py_TYPE(self), self->count)
                         : NULL;
    if (!args)
        return NULL;
    return cl_reduce_to_new(args, Py_BuildValue(cl_major == 13 ? "(y#N)" : "(y#Ni)", self->data, cl_struct_bytes(self),
                                                subclass_state(object), cl_major));
}

static void restore_moved(const cl_type *type, char *data, const char *bytes, size_t size) {
    for (const cl_member *member = type->members; member < type->members + type->count; member++)
        if (member->other_offset && member->other_offset - 1 + member->type->size <= size)
            memcpy(data + member->offset, bytes + member->other_offset - 1, member->type->size);
}

/* CUDA lengthens a struct now and then, so what an earlier release stored may be shorter. What the other major version
   stored may have members that this one lacks. */
static int restore_bytes(cl_struct *self, const char *bytes, Py_ssize_t size, bool is_foreign) {
    const cl_type *type = self->type;
    cl_struct *larger = NULL;
    if (self->is_unsettled && type->flags & CL_SEQUENCE && size > cl_struct_bytes(self) &&
        !(larger = cl_struct_new(&type->cls->type, (uint64_t)size / type->size)))
        return -1;
    int outcome = cl_struct_settle(self, larger);
    Py_XDECREF(larger);
    if (outcome < 0)
        return -1;
    Py_ssize_t each = self->count ? size / self->count : 0;
    if (each * self->count != size || (each > type->size && !is_foreign))
        return cl_refuse(PyExc_ValueError, "%zd stored bytes do not fit %zd of %s", size, self->count,
                         cl_short_name(type->name));
    memset(self->data, 0, (size_t)cl_struct_bytes(self));
    for (Py_ssize_t i = 0; i < self->count; i++)
        if (is_foreign && type->flags & CL_MOVED)
            restore_moved(type, self->data + i * type->size, bytes + i * each, (size_t)each);
        else
            memcpy(self->data + i * type->size, bytes + i * each, Py_MIN((size_t)each, type->size));
    return 0;
}

/* cuda-bindings stores a NumPy array, what that depends on, and last a subclass's dict. */
static PyObject *state_from_theirs(PyObject *self, PyObject *theirs) {
    PyObject *last = PyTuple_GET_ITEM(theirs, PyTuple_GET_SIZE(theirs) - 1);
    PyObject *bytes = cl_numpy_stored_bytes(((cl_struct *)self)->type, PyTuple_GET_ITEM(theirs, 0));
    return bytes ? Py_BuildValue("(NO)", bytes, Py_TYPE(self)->tp_dictoffset && PyDict_Check(last) ? last : Py_None)
                 : NULL;
}

static PyObject *struct_set_state(PyObject *object, PyObject *given) {
    cl_struct *self = (cl_struct *)object;
    bool is_theirs = self->is_unsettled && self->type->flags & CL_RAISING && PyTuple_Check(given) &&
                     PyTuple_GET_SIZE(given) && !PyBytes_Check(PyTuple_GET_ITEM(given, 0));
    PyObject *ours = is_theirs ? state_from_theirs(object, given) : Py_NewRef(given), *state;
    const char *bytes;
    Py_ssize_t size;
    int major = is_theirs ? cl_major : 13;
    if (ours && !PyTuple_Check(ours))
        Py_SETREF(ours, PySequence_Tuple(ours));
    bool failed = !ours || !PyArg_ParseTuple(ours, "y#O|i:__setstate__", &bytes, &size, &state, &major) ||
                  cl_struct_check_writable(self) < 0 || restore_bytes(self, bytes, size, major != cl_major) < 0 ||
                  restore_subclass_state(object, state) < 0;
    Py_XDECREF(ours);
    return failed ? NULL : Py_NewRef(Py_None);
}

PyMethodDef cl_struct_copy_methods[] = {
    {"from_buffer", CL_METHOD(struct_from_buffer), CL_FAST | METH_CLASS,
     "from_buffer($type, /, buffer)\n--\n\nA new struct that holds a copy of the buffer's bytes."},
    {"__copy__", struct_copy, METH_NOARGS, "__copy__($self, /)\n--\n\nA new struct with the same bytes."},
    {"__reduce__", struct_reduce, METH_NOARGS, CL_REDUCE_DOC},
    {"__setstate__", struct_set_state, METH_O, "__setstate__($self, state, /)\n--\n\nHelper for pickle."},
    {0},
};

/* Cython's protocol: the class, a checksum of its fields, and None. The state follows by __setstate__. */
static PyObject *unpickle(PyObject *Py_UNUSED(ignored), PyObject *args) {
    PyObject *cls, *checksum, *nothing;
    if (!PyArg_ParseTuple(args, "O!OO", &PyType_Type, &cls, &checksum, &nothing))
        return NULL;
    if (!PyType_IsSubtype((PyTypeObject *)cls, &cl_raising_struct_type) || nothing != Py_None)
        return PyErr_Format(PyExc_TypeError, "expected the class of a struct, a checksum and None");
    const cl_type *type = cl_struct_class_info(cls);
    cl_struct *self = type ? cl_struct_new((PyTypeObject *)cls, !(type->flags & CL_SEQUENCE)) : NULL;
    if (self)
        self->is_unsettled = true;
    return (PyObject *)self;
}

int cl_struct_add_unpickler(const cl_type *type, PyObject *namespace) {
    static PyMethodDef method = {"unpickle", unpickle, METH_VARARGS, NULL};
    static PyObject *_Atomic function;
    PyObject *name = PyUnicode_FromFormat("__pyx_unpickle_%s", cl_short_name(type->name));
    bool failed = !name || !(function || cl_publish(&function, PyCFunction_New(&method, NULL))) ||
                  PyDict_SetItem(namespace, name, function) < 0;
    Py_XDECREF(name);
    return failed ? -1 : 0;
}
