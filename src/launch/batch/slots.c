/* The Slot class, and taking values out of Slots. */
#include "launch/batch/slots.h"

#include "values/errors.h"

typedef struct {
    PyObject_HEAD
    PyObject *value;
} slot;

static PyObject *get_value(PyObject *self, void *Py_UNUSED(closure)) {
    PyObject *value;
    Py_BEGIN_CRITICAL_SECTION(self);
    value = Py_NewRef(((slot *)self)->value);
    Py_END_CRITICAL_SECTION();
    return value;
}

static int set_value(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    if (!value)
        return cl_refuse(PyExc_AttributeError, "a Slot's value cannot be deleted: set it to None");
    if (Py_IS_TYPE(value, &cl_slot_type))
        return cl_refuse(PyExc_TypeError, "a Slot cannot hold a Slot");
    PyObject *old;
    Py_BEGIN_CRITICAL_SECTION(self);
    old = ((slot *)self)->value;
    ((slot *)self)->value = Py_NewRef(value);
    Py_END_CRITICAL_SECTION();
    Py_DECREF(old);
    return 0;
}

bool cl_has_slot_inside(PyObject *sizes) {
    bool found = false;
    Py_BEGIN_CRITICAL_SECTION(sizes);
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sizes); i++)
        found |= Py_IS_TYPE(PySequence_Fast_GET_ITEM(sizes, i), &cl_slot_type);
    Py_END_CRITICAL_SECTION();
    return found;
}

static PyObject *value_of(PyObject *object) {
    return Py_IS_TYPE(object, &cl_slot_type) ? get_value(object, NULL) : Py_NewRef(object);
}

static PyObject *mapped(PyObject *function(PyObject *), PyObject *const *objects, Py_ssize_t count) {
    PyObject *values = PyTuple_New(count);
    for (Py_ssize_t i = 0; values && i < count; i++) {
        PyObject *value = function(objects[i]);
        if (value)
            PyTuple_SET_ITEM(values, i, value);
        else
            Py_CLEAR(values);
    }
    return values;
}

PyObject *cl_without_slots(PyObject *object) {
    if (Py_IS_TYPE(object, &cl_slot_type) || !cl_has_slot(object))
        return value_of(object);
    PyObject *items = PySequence_Tuple(object);
    PyObject *values = items ? mapped(value_of, &PyTuple_GET_ITEM(items, 0), PyTuple_GET_SIZE(items)) : NULL;
    Py_XDECREF(items);
    return values;
}

PyObject *cl_all_without_slots(PyObject *const *objects, Py_ssize_t count) {
    return mapped(cl_without_slots, objects, count);
}

/* ---- The class ---- */

static PyObject *slot_new(PyTypeObject *cls, PyObject *args, PyObject *kwargs) {
    PyObject *value = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O:Slot", (char *[]){"value", NULL}, &value))
        return NULL;
    PyObject *self = cls->tp_alloc(cls, 0);
    if (!self)
        return NULL;
    ((slot *)self)->value = Py_NewRef(Py_None);
    if (set_value(self, value, NULL) < 0)
        Py_CLEAR(self);
    return self;
}

static int slot_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((slot *)self)->value);
    return 0;
}

static int slot_clear(PyObject *self) { return set_value(self, Py_None, NULL); }

static void slot_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(((slot *)self)->value);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *slot_repr(PyObject *self) {
    PyObject *value = get_value(self, NULL), *text = PyUnicode_FromFormat("Slot(%R)", value);
    Py_DECREF(value);
    return text;
}

/* The value is state, and no argument, so that it may refer back to the Slot. */
static PyObject *slot_reduce(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    return Py_BuildValue("O()(O{sN})", Py_TYPE(self), Py_None, "value", get_value(self, NULL));
}

PyTypeObject cl_slot_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean.Slot",
    .tp_doc = "Slot(value=None)\n--\n\n"
              "Stands for its value in a launch: as an argument, a grid, a block, a cluster, a size in one of those,\n"
              "or `shared`. Batch.replay() reads it anew.",
    .tp_basicsize = sizeof(slot),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = slot_new,
    .tp_dealloc = slot_dealloc,
    .tp_traverse = slot_traverse,
    .tp_clear = slot_clear,
    .tp_repr = slot_repr,
    .tp_methods =
        (PyMethodDef[]){
            {"__reduce__", slot_reduce, METH_NOARGS},
            {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS},
            {0},
        },
    .tp_getset = (PyGetSetDef[]){{"value", get_value, set_value, "What the Slot stands for."}, {0}},
};
