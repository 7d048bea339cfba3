/* Structs in the status dialect: `_ptr=`, getPtr() and a repr of one line per member. */
#include "structs/addresses.h"
#include "structs/member_names.h"
#include "structs/members.h"
#include "structs/struct_dialects.h"
#include "values/errors.h"
#include "values/values.h"

PyObject *cl_status_struct_construct(PyObject *cls, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    Py_ssize_t nargs = PyVectorcall_NARGS(nargsf);
    if (!nargs && !kwnames)
        return (PyObject *)cl_struct_new((PyTypeObject *)cls, 1);
    const char *name = cl_class_info((PyTypeObject *)cls)->name;
    PyObject *pointer = nargs ? args[0] : NULL;
    Py_ssize_t given = nargs;
    for (Py_ssize_t i = 0; kwnames && i < PyTuple_GET_SIZE(kwnames); i++) {
        if (PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(kwnames, i), "_ptr") == 0) {
            pointer = args[nargs + i];
            given++;
        }
    }
    if (given > 1)
        return PyErr_Format(PyExc_TypeError, "%s() takes one address, and members as keywords", cl_short_name(name));
    cl_value address = {};
    if (pointer && cl_value_from(&cl_type_address, pointer, &address) < 0) {
        cl_error_at("%s() argument '_ptr'", cl_short_name(name));
        return NULL;
    }
    PyObject *self = (PyObject *)(address.p ? cl_struct_at((PyTypeObject *)cls, address.p, NULL, 1)
                                            : cl_struct_new((PyTypeObject *)cls, 1));
    if (self && cl_struct_set_keywords(self, args + nargs, kwnames, "_ptr") < 0)
        Py_CLEAR(self);
    return self;
}

static PyObject *describe_value(const cl_member *member, PyObject *value) {
    const cl_type *type = member->type;
    if (member->flags & CL_SHOWN_AS_ADDRESS && PyLong_Check(value))
        return PyNumber_ToBase(value, 16);
    if (type->form == CL_STRING)
        return PyUnicode_FromEncodedObject(value, "utf-8", "backslashreplace");
    if (type->flags & CL_HEXADECIMAL)
        return PyObject_CallMethod(value, "hex", NULL);
    PyObject *text = PyObject_Str(value);
    if (text && type->form == CL_STRUCT)
        Py_SETREF(text, PyObject_CallMethod(text, "replace", "ss", "\n", "\n    "));
    return text;
}

static PyObject *describe_member(PyObject *self, const cl_member *member) {
    /* A text pointer in a union may be the bytes of another member. */
    bool unsafe = member->type->form == CL_TEXT && !cl_member_is_active(member, ((cl_struct *)self)->data);
    PyObject *value = unsafe ? Py_NewRef(Py_Ellipsis) : member->access->get(self, (void *)member);
    PyObject *text = value ? describe_value(member, value) : NULL;
    const char *format = member->type->form == CL_STRUCT ? "%s :\n    %U" : "%s : %U";
    PyObject *line = text ? PyUnicode_FromFormat(format, member->name, text) : NULL;
    Py_XDECREF(text);
    Py_XDECREF(value);
    return line;
}

static PyObject *struct_repr(PyObject *self) {
    const cl_type *type = ((cl_struct *)self)->type;
    PyObject *text = PyUnicode_FromString("");
    for (uint32_t i = 0; text && i < type->count; i++) {
        if (!cl_member_is_shown(&type->members[i]))
            continue;
        PyObject *line = describe_member(self, &type->members[i]);
        Py_SETREF(text, line ? PyUnicode_FromFormat(PyUnicode_GET_LENGTH(text) ? "%U\n%U" : "%U%U", text, line) : NULL);
        Py_XDECREF(line);
    }
    return text;
}

static PyObject *struct_get_ptr(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    return cl_struct_tell_address((cl_struct *)self);
}

static PyMethodDef struct_methods[] = {
    {"getPtr", struct_get_ptr, METH_NOARGS, "getPtr($self, /)\n--\n\nThe address of the struct."},
    {0},
};

PyTypeObject cl_status_struct_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "cuda.bindings._internal._types.StatusStruct",
    .tp_doc = "StatusStruct(_ptr=0, **members)\n--\n\n"
              "Base of the structs of driver, runtime and nvrtc. With `_ptr`, a struct is a view of that address.",
    .tp_base = &cl_struct_type,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_repr = struct_repr,
    .tp_methods = struct_methods,
};
