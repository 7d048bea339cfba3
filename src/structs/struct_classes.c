/* Makes a struct class from its table: its constructor, and descriptors for its members. */
#include "structs/struct_classes.h"

#include "structs/member_names.h"
#include "structs/members.h"
#include "structs/struct_dialects.h"
#include "values/arguments.h"

/* ---- A subclass may have a constructor of its own, so what counts is what reaches __init__ ---- */

/* Beyond this an int is an address, and no count that is worth allocating for on a guess. */
constexpr int LEAST_ADDRESS = 1 << 16;

/* A pickle calls only this, and cuda-bindings takes `_ptr` here, so it goes by the first argument if that may be one.
 */
static PyObject *struct_new(PyTypeObject *cls, PyObject *args, PyObject *kwargs) {
    const cl_type *type = cl_class_info(cls);
    vectorcallfunc construct = type->cls->type.tp_vectorcall;
    if (cls == &type->cls->type)
        return cl_call_flattened(construct, (PyObject *)cls, args, kwargs);
    PyObject *first = PyTuple_GET_SIZE(args) ? PyTuple_GET_ITEM(args, 0)
                      : kwargs               ? PyDict_GetItemString(kwargs, "_ptr")
                                             : NULL;
    int64_t number = -1;
    if (first && PyLong_Check(first))
        cl_long_read(first, &number);
    bool suits = type->flags & CL_RAISING ? type->flags & CL_SEQUENCE && number >= 0 && number < LEAST_ADDRESS
                                          : number >= LEAST_ADDRESS;
    cl_struct *self = (cl_struct *)construct((PyObject *)cls, &first, suits, NULL);
    if (self)
        self->is_unsettled = true;
    return (PyObject *)self;
}

static PyObject *initialise(PyObject *object, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    cl_struct *self = (cl_struct *)object;
    PyTypeObject *cls = &self->type->cls->type;
    cl_struct *wanted = (cl_struct *)cls->tp_vectorcall((PyObject *)cls, args, nargsf, kwnames);
    if (!wanted)
        return NULL;
    bool differs = wanted->count != self->count || (!wanted->memory && wanted->data != self->data);
    const char *skip = self->type->flags & CL_RAISING ? "size" : "_ptr";
    bool failed = cl_struct_settle(self, differs ? wanted : NULL) < 0 ||
                  (!differs && cl_struct_set_keywords(object, args + PyVectorcall_NARGS(nargsf), kwnames, skip) < 0);
    Py_DECREF(wanted);
    return failed ? NULL : Py_NewRef(Py_None);
}

static int struct_init(PyObject *self, PyObject *args, PyObject *kwargs) {
    if (!(Py_TYPE(self)->tp_flags & Py_TPFLAGS_HEAPTYPE))
        return 0;
    PyObject *outcome = cl_call_flattened(initialise, self, args, kwargs);
    Py_XDECREF(outcome);
    return outcome ? 0 : -1;
}

/* Like the class itself, what this allocates lasts as long as the process. */
static int describe_members(cl_class *cls) {
    const cl_type *type = cls->info;
    for (cls->mask = 1; cls->mask < 3 * (size_t)type->count;)
        cls->mask = 2 * cls->mask + 1;
    size_t slots = cls->mask + 1;
    PyGetSetDef *descriptor =
        PyMem_RawCalloc(1, (type->count + 1) * sizeof *descriptor + (2 * slots + type->count + 1) * sizeof(void *));
    if (!descriptor) {
        PyErr_NoMemory();
        return -1;
    }
    cls->type.tp_getset = descriptor;
    cls->names = (PyObject **)(descriptor + type->count + 1);
    cls->by_name = (const cl_member **)(cls->names + slots);
    const cl_member **with_list = cls->with_lists = cls->by_name + slots;
    for (const cl_member *member = type->members; member < type->members + type->count; member++) {
        if (!cl_member_is_shown(member))
            continue;
        if (member->type->form == CL_STRUCT ? member->type->flags & CL_HAS_LISTS
                                            : member->access == &cl_access_list && member->length)
            *with_list++ = member;
        getter get = (member->flags & CL_AS_COLUMN ? &cl_access_column : member->access)->get;
        *descriptor++ = (PyGetSetDef){member->name, get, member->access->set, member->doc, (void *)member};
        if (cl_member_name_add(cls, member) < 0)
            return -1;
    }
    return 0;
}

int cl_struct_class_fill(cl_class *cls) {
    const cl_type *type = cls->info;
    cls->type.tp_vectorcall = type->flags & CL_RAISING ? cl_raising_struct_construct : cl_status_struct_construct;
    /* CPython calls a method directly only on the very class that defines it. */
    if (!type->methods && !(type->flags & CL_RAISING))
        cls->type.tp_methods = cl_status_struct_type.tp_methods;
    if (cls->type.tp_base) {
        const cl_class *base = (cl_class *)cls->type.tp_base;
        cls->names = base->names;
        cls->by_name = base->by_name;
        cls->mask = base->mask;
        cls->with_lists = base->with_lists;
        return 0;
    }
    cls->type.tp_base = type->flags & CL_SEQUENCE  ? &cl_struct_array_type
                        : type->flags & CL_RAISING ? &cl_raising_struct_type
                                                   : &cl_status_struct_type;
    /* Python lets a class derive from two structs unless each is larger than their base. */
    cls->type.tp_basicsize = (Py_ssize_t)(sizeof(cl_struct) + Py_MAX(type->views, 1) * sizeof(PyObject *));
    cls->type.tp_new = struct_new;
    cls->type.tp_setattro = cl_struct_set_attribute;
    return describe_members(cls);
}

int cl_struct_classes_ready(void) {
    cl_struct_type.tp_init = struct_init;
    cl_struct_type.tp_methods = cl_struct_copy_methods;
    return PyType_Ready(&cl_status_struct_type) < 0 ? -1 : PyType_Ready(&cl_struct_array_type);
}
