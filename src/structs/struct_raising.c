/* Structs in the raising dialect: .ptr, from_ptr, from_data, equality, and the classes that are arrays. */
#include "structs/addresses.h"
#include "structs/member_names.h"
#include "structs/members.h"
#include "structs/numpy_bridge.h"
#include "structs/struct_dialects.h"
#include "values/arguments.h"
#include "values/errors.h"
#include "values/values.h"

PyObject *cl_raising_struct_construct(PyObject *cls, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    const cl_type *type = cl_class_info((PyTypeObject *)cls);
    bool is_sequence = type->flags & CL_SEQUENCE;
    Py_ssize_t nargs = PyVectorcall_NARGS(nargsf), given = nargs;
    PyObject *size = nargs ? args[0] : NULL;
    for (Py_ssize_t i = 0; is_sequence && kwnames && i < PyTuple_GET_SIZE(kwnames); i++) {
        if (PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(kwnames, i), "size") == 0) {
            size = args[nargs + i];
            given++;
        }
    }
    if (given > is_sequence)
        return PyErr_Format(PyExc_TypeError, "%s() takes %smembers as keywords", cl_short_name(type->name),
                            is_sequence ? "one size, and " : "only ");
    cl_value count = {.u = 1};
    if (size && cl_value_from(&cl_type_size, size, &count) < 0) {
        cl_error_at("%s() argument 'size'", cl_short_name(type->name));
        return NULL;
    }
    PyObject *self = (PyObject *)cl_struct_new((PyTypeObject *)cls, count.u);
    if (self && kwnames && cl_struct_set_keywords(self, args + nargs, kwnames, is_sequence ? "size" : NULL) < 0)
        Py_CLEAR(self);
    return self;
}

/* Without an owner nothing keeps the memory alive, so the struct takes a copy. */
static PyObject *from_address(PyObject *cls, PyObject *pointer, PyObject *size, PyObject *readonly, PyObject *owner) {
    const cl_type *type = cl_struct_class_info(cls);
    if (!type)
        return NULL;
    cl_value address, count = {.u = 1};
    int frozen = readonly ? PyObject_IsTrue(readonly) : 0;
    if (frozen < 0 || cl_value_from(&cl_type_address, pointer, &address) < 0 ||
        (size && cl_value_from(&cl_type_size, size, &count) < 0) ||
        (!address.p && cl_refuse(PyExc_ValueError, "ptr must not be null (0)") < 0) ||
        (cl_times(count.u, type->size) > PY_SSIZE_T_MAX && cl_refuse(PyExc_OverflowError, "size is too large") < 0)) {
        cl_error_at("%s.from_ptr()", cl_short_name(type->name));
        return NULL;
    }
    cl_struct *self;
    if (owner && owner != Py_None)
        self = cl_struct_at((PyTypeObject *)cls, address.p, owner, count.i);
    else if ((self = cl_struct_new((PyTypeObject *)cls, count.u)))
        memcpy(self->data, address.p, count.u * type->size);
    if (self)
        self->readonly = frozen;
    return (PyObject *)self;
}

static PyObject *struct_from_ptr(PyObject *cls, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    CL_SIGNATURE(signature, "from_ptr", 1, "ptr", "readonly", "owner");
    PyObject *bound[3];
    return cl_bind(&signature, args, nargs, kwnames, bound) < 0 ? NULL
                                                                : from_address(cls, bound[0], NULL, bound[1], bound[2]);
}

static PyObject *array_from_ptr(PyObject *cls, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    CL_SIGNATURE(signature, "from_ptr", 1, "ptr", "size", "readonly", "owner");
    PyObject *bound[4];
    return cl_bind(&signature, args, nargs, kwnames, bound) < 0
               ? NULL
               : from_address(cls, bound[0], bound[1], bound[2], bound[3]);
}

static PyObject *struct_from_data(PyObject *cls, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    CL_SIGNATURE(signature, "from_data", 1, "data");
    PyObject *data;
    const cl_type *type = cl_struct_class_info(cls);
    if (!type || cl_bind(&signature, args, nargs, kwnames, &data) < 0)
        return NULL;
    const cl_numpy_array *array = cl_numpy_row_of(type, data);
    PyObject *memory = array ? Py_NewRef(data) : cl_numpy_memory_of(type, data);
    if (!memory)
        return NULL;
    const Py_buffer *view = array ? NULL : PyMemoryView_GET_BUFFER(memory);
    cl_struct *self = cl_struct_at((PyTypeObject *)cls, array ? array->data : view->buf, memory,
                                   array ? array->shape[0] : view->len / type->size);
    if (self)
        self->readonly = array ? !(array->flags & CL_NUMPY_WRITABLE) : view->readonly;
    Py_DECREF(memory);
    return (PyObject *)self;
}

static PyObject *struct_get_ptr(PyObject *self, void *Py_UNUSED(closure)) {
    return cl_struct_tell_address((cl_struct *)self);
}

static PyObject *struct_int(PyObject *self) { return cl_struct_tell_address((cl_struct *)self); }

static PyObject *struct_compare(PyObject *object, PyObject *other, int operation) {
    const cl_struct *left = (cl_struct *)object, *right = (cl_struct *)other;
    if ((operation != Py_EQ && operation != Py_NE) || !cl_is_struct(other) || left->type != right->type)
        Py_RETURN_NOTIMPLEMENTED;
    bool equal = left->count == right->count &&
                 (!left->count || !memcmp(left->data, right->data, (size_t)left->count * left->type->size));
    return PyBool_FromLong(equal == (operation == Py_EQ));
}

static PyObject *struct_repr(PyObject *object) {
    cl_struct *self = (cl_struct *)object;
    if (self->count != 1)
        return PyUnicode_FromFormat("<%s_Array_%zd object at %p>", self->type->name, self->count, object);
    return PyUnicode_FromFormat("<%s object at %p>", self->type->name, object);
}

static int assign_first(cl_struct *self, PyObject *key, PyObject *array) {
    if (!PyIndex_Check(key) || PyObject_IsTrue(key))
        return cl_refuse(PyExc_TypeError, "expected 0 or a member's name as the key, got %R", key);
    PyObject *memory = cl_numpy_memory_of(self->type, array);
    if (!memory)
        return -1;
    memmove(self->data, PyMemoryView_GET_BUFFER(memory)->buf, self->type->size);
    Py_DECREF(memory);
    return 0;
}

/* `struct[0] = array` copies a NumPy array of its dtype, and `struct["name"] = value` assigns a member. */
static int struct_assign(PyObject *self, PyObject *key, PyObject *value) {
    if (!value)
        return cl_refuse(PyExc_TypeError, "a struct has no items to delete");
    if (PyUnicode_Check(key))
        return PyObject_SetAttr(self, key, value);
    return cl_struct_check_writable((cl_struct *)self) < 0 ? -1 : assign_first((cl_struct *)self, key, value);
}

static PyMethodDef struct_methods[] = {
    {"from_ptr", CL_METHOD(struct_from_ptr), CL_FAST | METH_CLASS,
     "from_ptr($type, /, ptr, readonly=False, owner=None)\n--\n\n"
     "The struct at an address: a view that keeps `owner` alive, or a copy if there is no owner."},
    {"from_data", CL_METHOD(struct_from_data), CL_FAST | METH_CLASS,
     "from_data($type, /, data)\n--\n\nA view of a one-dimensional NumPy array of this struct's dtype."},
    {0},
};

static PyObject *struct_get_records(PyObject *self, void *Py_UNUSED(closure)) {
    return cl_numpy_records((cl_struct *)self);
}

static PyGetSetDef struct_properties[] = {
    {"ptr", struct_get_ptr, NULL, "The address of the struct.", NULL},
    {"_data", struct_get_records, NULL, "The same memory as a NumPy record array.", NULL},
    {0},
};

PyTypeObject cl_raising_struct_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "cuda.bindings._internal._types.RaisingStruct",
    .tp_doc = "RaisingStruct(**members)\n--\n\nBase of the structs of the modules that raise exceptions.",
    .tp_base = &cl_struct_type,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_repr = struct_repr,
    .tp_richcompare = struct_compare,
    .tp_as_number = &(PyNumberMethods){.nb_int = struct_int},
    .tp_as_mapping = &(PyMappingMethods){.mp_ass_subscript = struct_assign},
    .tp_methods = struct_methods,
    .tp_getset = struct_properties,
};

/* ---- Arrays ---- */

static Py_ssize_t array_length(PyObject *self) { return ((cl_struct *)self)->count; }

static PyObject *array_item(PyObject *object, Py_ssize_t index) {
    cl_struct *self = (cl_struct *)object;
    if (index < 0 || index >= self->count)
        return PyErr_Format(PyExc_IndexError, "index is out of bounds for %zd structs", self->count);
    return cl_struct_part(self, self->type, (size_t)index * self->type->size, 1);
}

static PyObject *array_subscript(PyObject *object, PyObject *key) {
    cl_struct *self = (cl_struct *)object;
    Py_ssize_t start, stop, step;
    if (PyLong_Check(key) || (PyIndex_Check(key) && !PySequence_Check(key))) {
        start = PyNumber_AsSsize_t(key, PyExc_IndexError);
        return start == -1 && PyErr_Occurred() ? NULL : array_item(object, start < 0 ? start + self->count : start);
    }
    if (!PySlice_Check(key))
        return cl_numpy_get_item(self, key);
    if (PySlice_Unpack(key, &start, &stop, &step) < 0)
        return NULL;
    if (step != 1)
        return PyErr_Format(PyExc_ValueError, "structs lie side by side, so a slice cannot have a step");
    Py_ssize_t count = PySlice_AdjustIndices(self->count, &start, &stop, step);
    return cl_struct_part(self, self->type, (size_t)start * self->type->size, count);
}

static int array_assign(PyObject *object, PyObject *key, PyObject *value) {
    cl_struct *self = (cl_struct *)object;
    if (!value)
        return cl_refuse(PyExc_TypeError, "an array of structs has a fixed length");
    if (cl_struct_check_writable(self) < 0)
        return -1;
    if (!cl_is_struct(value))
        return cl_numpy_set_item(self, key, value);
    cl_struct *source = cl_struct_from(self->type, value);
    PyObject *part = source ? array_subscript(object, key) : NULL;
    cl_struct *target = part ? cl_struct_from(self->type, part) : NULL;
    int outcome = -1;
    if (target && target->count != source->count)
        cl_refuse(PyExc_ValueError, "expected %zd structs, got %zd", target->count, source->count);
    else if (target)
        outcome =
            cl_place_copy(cl_struct_place(target), cl_struct_place(source), (size_t)source->count * self->type->size);
    Py_XDECREF(part);
    return outcome;
}

static PyMethodDef array_methods[] = {
    {"from_ptr", CL_METHOD(array_from_ptr), CL_FAST | METH_CLASS,
     "from_ptr($type, /, ptr, size=1, readonly=False, owner=None)\n--\n\n"
     "The structs at an address: a view that keeps `owner` alive, or a copy if there is no owner."},
    {0},
};

PyTypeObject cl_struct_array_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "cuda.bindings._internal._types.StructArray",
    .tp_doc = "StructArray(size=1, **members)\n--\n\n"
              "Base of the structs whose objects are arrays. With several items, a member is a NumPy column.",
    .tp_base = &cl_raising_struct_type,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_iter = PySeqIter_New,
    .tp_as_sequence = &(PySequenceMethods){.sq_length = array_length, .sq_item = array_item},
    .tp_as_mapping = &(PyMappingMethods){array_length, array_subscript, array_assign},
    .tp_methods = array_methods,
};
