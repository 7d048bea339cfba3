/* The hash table of member_names.h. */
#include "structs/member_names.h"

#include "values/errors.h"

static size_t slot_of(PyObject *name) { return cl_scatter((uintptr_t)name, 24); }

CL_INLINE const cl_member *find_interned(const cl_class *cls, PyObject *name) {
    for (size_t slot = slot_of(name);; slot++) {
        PyObject *found = cls->names[slot & cls->mask];
        if (found == name || !found)
            return cls->by_name[slot & cls->mask];
    }
}

int cl_member_name_add(cl_class *cls, const cl_member *member) {
    PyObject *name = PyUnicode_InternFromString(member->name);
    if (!name)
        return -1;
    size_t slot = slot_of(name);
    while (cls->names[slot & cls->mask])
        slot++;
    cls->names[slot & cls->mask] = name;
    cls->by_name[slot & cls->mask] = member;
    return 0;
}

const cl_member *cl_member_named(const cl_type *type, PyObject *name) {
    const cl_member *member = find_interned(type->cls, name);
    for (uint32_t i = 0; !member && i < type->count; i++)
        if (cl_member_is_shown(&type->members[i]) && !PyUnicode_CompareWithASCIIString(name, type->members[i].name))
            member = &type->members[i];
    return member;
}

/* A user's subclass may override a member, so only our own classes skip the descriptor lookup. */
int cl_struct_set_attribute(PyObject *self, PyObject *name, PyObject *value) {
    if (CL_LIKELY(!(Py_TYPE(self)->tp_flags & Py_TPFLAGS_HEAPTYPE))) {
        const cl_member *member = find_interned((cl_class *)Py_TYPE(self), name);
        if (CL_LIKELY(member))
            return member->access->set(self, value, (void *)member);
    }
    return PyObject_GenericSetAttr(self, name, value);
}

int cl_struct_set_keywords(PyObject *self, PyObject *const *values, PyObject *kwnames, const char *skip) {
    const cl_type *type = ((cl_struct *)self)->type;
    for (Py_ssize_t i = 0; kwnames && i < PyTuple_GET_SIZE(kwnames); i++) {
        PyObject *name = PyTuple_GET_ITEM(kwnames, i);
        const cl_member *member = cl_member_named(type, name);
        if (member ? member->access->set(self, values[i], (void *)member) < 0
                   : (!skip || PyUnicode_CompareWithASCIIString(name, skip)) &&
                         cl_refuse(PyExc_TypeError, "%s() got an unexpected keyword argument %R",
                                   cl_short_name(type->name), name) < 0)
            return -1;
    }
    return 0;
}
