/* The behaviour that all handle classes inherit. */
#include "values/handles.h"

#include "values/arguments.h"
#include "values/errors.h"
#include "values/values.h"

void cl_handle_dealloc(PyObject *self) {
    Py_XDECREF(((cl_handle *)self)->owner);
    Py_TYPE(self)->tp_free(self);
}

PyObject *cl_handle_view(const cl_type *type, void *cell, PyObject *owner) {
    cl_handle *handle = (cl_handle *)cl_handle_new(type, 0);
    if (handle) {
        handle->cell = cell;
        handle->owner = Py_XNewRef(owner);
    }
    return (PyObject *)handle;
}

/* Calling the class is the way to convert, so unlike a parameter it takes a handle of any class. */
static int initial_value(const cl_type *type, PyObject *object, cl_value *value) {
    if (cl_long_fits(type, object, value))
        return 0;
    if (!cl_is_handle(object))
        return cl_number_from(type, object, value);
    PyObject *number = PyNumber_Long(object);
    int outcome = number ? cl_number_from(type, number, value) : -1;
    Py_XDECREF(number);
    return outcome;
}

static PyObject *handle_construct(PyObject *cls, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    static const char *const keywords[] = {"init_value", "_ptr"};
    static PyObject *_Atomic interned;
    PyTypeObject *class_type = (PyTypeObject *)cls;
    const cl_type *type = cl_class_info(class_type);
    Py_ssize_t nargs = PyVectorcall_NARGS(nargsf);
    PyObject *bound[2] = {nargs ? args[0] : NULL, NULL};
    if (nargs > 1 || kwnames) {
        cl_signature signature = {type->name, keywords, &interned, 2, 0};
        if (cl_bind(&signature, args, nargs, kwnames, bound) < 0)
            return NULL;
    }
    cl_value value = {0}, cell = {};
    int failed = -1;
    if (bound[0] && initial_value(type, bound[0], &value) < 0)
        failed = 0;
    else if (bound[1] && cl_value_from(&cl_type_address, bound[1], &cell) < 0)
        failed = 1;
    if (failed >= 0) {
        cl_error_at("%s() argument '%s'", cl_short_name(type->name), keywords[failed]);
        return NULL;
    }
    if (!cell.p && class_type == &type->cls->type)
        return cl_handle_new(type, value.u);
    cl_handle *handle = (cl_handle *)class_type->tp_alloc(class_type, 0);
    if (handle) {
        handle->type = type;
        handle->cell = cell.p ? cell.p : &handle->own_cell;
        /* A view of a pointer ignores the value, as in cuda-bindings. */
        if (value.u && !(cell.p && type->flags & CL_OPAQUE))
            cl_value_store(type, handle->cell, value);
    }
    return (PyObject *)handle;
}

static PyObject *handle_new(PyTypeObject *cls, PyObject *args, PyObject *kwargs) {
    return cl_call_flattened(handle_construct, (PyObject *)cls, args, kwargs);
}

/* tp_new does the work, and a subclass may still pass its arguments up. */
static int ignore_init(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(args), PyObject *Py_UNUSED(kwargs)) { return 0; }

static PyObject *handle_int(PyObject *self) {
    const cl_handle *handle = (cl_handle *)self;
    return cl_integer_to(handle->type, cl_handle_value(handle));
}

static PyObject *handle_repr(PyObject *self) {
    const cl_handle *handle = (cl_handle *)self;
    const char *format = handle->type->flags & CL_SIGNED ? "<%s %lld>" : "<%s %llu>";
    /* A runtime handle shows as its twin in the driver, as in cuda-bindings. */
    const char *name = handle->type->base ? handle->type->base : handle->type->name;
    char text[160];
    PyOS_snprintf(text, sizeof text, handle->type->flags & CL_OPAQUE ? "<%s 0x%llx>" : format, cl_short_name(name),
                  (long long)cl_handle_value(handle));
    return PyUnicode_FromString(text);
}

static Py_hash_t handle_hash(PyObject *self) {
    Py_hash_t hash = cl_handle_value((cl_handle *)self);
    return hash == -1 ? -2 : hash;
}

static CL_COLD bool is_same_kind(const cl_handle *handle, PyObject *other) {
    return PyObject_TypeCheck(other, &handle->type->cls->type);
}

static PyObject *handle_compare(PyObject *self, PyObject *other, int operation) {
    const cl_handle *left = (cl_handle *)self, *right = (cl_handle *)other;
    if ((operation != Py_EQ && operation != Py_NE) ||
        (CL_UNLIKELY(!Py_IS_TYPE(other, Py_TYPE(self))) && !is_same_kind(left, other)))
        Py_RETURN_NOTIMPLEMENTED;
    return Py_NewRef((cl_handle_value(left) == cl_handle_value(right)) == (operation == Py_EQ) ? Py_True : Py_False);
}

static PyObject *handle_get_ptr(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    return PyLong_FromVoidPtr(((cl_handle *)self)->cell);
}

PyObject *cl_reduce_to_new(PyObject *args, PyObject *state) {
    PyObject *create = args && state ? cl_import("copyreg", "__newobj__") : NULL;
    PyObject *reduced = create ? PyTuple_Pack(3, create, args, state) : NULL;
    Py_XDECREF(create);
    Py_XDECREF(args);
    Py_XDECREF(state);
    return reduced;
}

static PyObject *handle_reduce(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    PyObject *args = Py_BuildValue("(ON)", Py_TYPE(self), handle_int(self));
    if (!args)
        return NULL;
    bool subclassed = Py_TYPE(self)->tp_flags & Py_TPFLAGS_HEAPTYPE;
    return cl_reduce_to_new(args, subclassed ? PyObject_CallMethod(self, "__getstate__", NULL) : Py_NewRef(Py_None));
}

static PyMethodDef handle_methods[] = {
    {"__reduce__", handle_reduce, METH_NOARGS, CL_REDUCE_DOC},
    {"getPtr", handle_get_ptr, METH_NOARGS, "getPtr($self, /)\n--\n\nThe address of the cell that holds the value."},
    {0},
};

PyTypeObject cl_handle_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "cuda.bindings._internal._types.Handle",
    .tp_doc = "Handle(init_value=0, _ptr=0)\n--\n\n"
              "Base of the handle classes. With `_ptr`, a handle is a view of the cell at that address.",
    .tp_basicsize = sizeof(cl_handle),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = cl_handle_dealloc,
    .tp_init = ignore_init,
    .tp_repr = handle_repr,
    .tp_hash = handle_hash,
    .tp_richcompare = handle_compare,
    .tp_as_number = &(PyNumberMethods){.nb_int = handle_int, .nb_index = handle_int},
    .tp_methods = handle_methods,
};

int cl_handles_ready(void) { return PyType_Ready(&cl_handle_type); }

void cl_handle_class_fill(cl_class *cls) {
    if (!cls->type.tp_base) {
        cls->type.tp_base = &cl_handle_type;
        cls->type.tp_new = handle_new;
    }
    cls->type.tp_vectorcall = handle_construct;
    /* CPython calls a method directly only on the very class that defines it. */
    cls->type.tp_methods = handle_methods + 1;
}

int cl_handle_class_finish(cl_class *cls) {
    int outcome = 0;
    for (PyMethodDef *method = cls->info->methods; outcome == 0 && method && method->ml_name; method++) {
        PyObject *descriptor = PyDescr_NewMethod(&cls->type, method);
        outcome = descriptor ? PyDict_SetItemString(cl_type_namespace(&cls->type), method->ml_name, descriptor) : -1;
        Py_XDECREF(descriptor);
    }
    return outcome;
}
