/* FastEnum and its metaclass. */
#include "values/enums.h"

#include "values/errors.h"
#include "values/values.h"

typedef struct {
    cl_long_head head;
    PyObject *name, *value, *dict; /* the first two are NULL where int.__new__ has made it */
    const cl_enumerator *row;      /* NULL where a class body has made it */
} cl_enum_member;

static PyObject *members_key, *singletons_key, *doc_key, *new_key, *new_method;

/* ---- Members ---- */

static PyObject *member_lookup(PyObject *type, PyObject *value) {
    PyObject *singletons = PyObject_GetAttr(type, singletons_key), *member = NULL;
    if (singletons && PyDict_GetItemRef(singletons, value, &member) == 0)
        PyErr_Format(PyExc_ValueError, "%S is not a valid %s", value, cl_short_name(((PyTypeObject *)type)->tp_name));
    Py_XDECREF(singletons);
    return member;
}

static PyObject *member_new(PyObject *Py_UNUSED(ignored), PyObject *args, PyObject *kwargs) {
    PyObject *type, *value;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O!O", (char *[]){"", "value", NULL}, &cl_enum_metatype, &type,
                                     &value))
        return NULL;
    return member_lookup(type, value);
}

static void member_dealloc(PyObject *object) {
    cl_enum_member *self = (cl_enum_member *)object;
    Py_XDECREF(self->name);
    Py_XDECREF(self->value);
    Py_XDECREF(self->dict);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *plain_int(PyObject *object) { return PyLong_Type.tp_as_number->nb_int(object); }

static PyObject *member_repr(PyObject *object) {
    cl_enum_member *self = (cl_enum_member *)object;
    return self->name
               ? PyUnicode_FromFormat("<%s.%U: %S>", cl_short_name(Py_TYPE(self)->tp_name), self->name, self->value)
               : PyLong_Type.tp_repr(object);
}

/* Calling the class opens a pickle in cuda-bindings too, but fails where the value is unknown. */
static PyObject *member_reduce(PyObject *self, PyObject *Py_UNUSED(protocol)) {
    const cl_enumerator *row = ((cl_enum_member *)self)->row;
    if (row && row->is_unshared)
        return Py_BuildValue("N(ON)", cl_import("culean._releases", "member"), Py_TYPE(self), plain_int(self));
    return Py_BuildValue("O(N)", Py_TYPE(self), plain_int(self));
}

/* cuda-bindings stores a member's name and text, which are known here. Under pickle's protocols 0 and 1 the object is
   a new one from int.__new__, and takes them from the member. */
static PyObject *member_set_state(PyObject *object, PyObject *Py_UNUSED(state)) {
    cl_enum_member *self = (cl_enum_member *)object;
    PyObject *known = self->name ? Py_NewRef(object) : member_lookup((PyObject *)Py_TYPE(self), object);
    if (known && known != object && PyObject_TypeCheck(known, &cl_enum_type)) {
        const cl_enum_member *member = (cl_enum_member *)known;
        Py_XSETREF(self->value, Py_XNewRef(member->value));
        self->name = Py_XNewRef(member->name);
        self->row = member->row;
    }
    Py_XDECREF(known);
    return known ? Py_NewRef(Py_None) : NULL;
}

static PyMemberDef member_fields[] = {
    {"name", T_OBJECT_EX, offsetof(cl_enum_member, name), READONLY, "The member's name."},
    {"_name", T_OBJECT_EX, offsetof(cl_enum_member, name), READONLY, "The member's name."},
    {"value", T_OBJECT_EX, offsetof(cl_enum_member, value), READONLY, "The member's value, as a plain int."},
    {0},
};

/* `__new__` is a method and no slot, as in a class written in Python: only then does int.__new__ take these classes. */
static PyMethodDef member_methods[] = {
    {"__new__", CL_METHOD(member_new), METH_VARARGS | METH_KEYWORDS | METH_STATIC,
     "__new__(cls, /, *args, **kwargs)\n--\n\nThe member that has this value."},
    {"__reduce_ex__", member_reduce, METH_O, "__reduce_ex__($self, protocol, /)\n--\n\nHelper for pickle."},
    {"__setstate__", member_set_state, METH_O, "__setstate__($self, state, /)\n--\n\nHelper for pickle."},
    {0},
};

static PyObject *class_call(PyObject *type, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    Py_ssize_t count = PyVectorcall_NARGS(nargsf) + (kwnames ? PyTuple_GET_SIZE(kwnames) : 0);
    if (count != 1 || (kwnames && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(kwnames, 0), "value")))
        return PyErr_Format(PyExc_TypeError, "%s() takes one value", cl_short_name(((PyTypeObject *)type)->tp_name));
    return member_lookup(type, args[0]);
}

PyTypeObject cl_enum_type = {
    PyVarObject_HEAD_INIT(&cl_enum_metatype, 0).tp_name = "cuda.bindings._internal._fast_enum.FastEnum",
    .tp_doc = "FastEnum(value)\n--\n\nBase of the enums. A subclass lists its members as values or (value, doc) pairs.",
    .tp_basicsize = sizeof(cl_enum_member),
    .tp_dictoffset = offsetof(cl_enum_member, dict),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_vectorcall = class_call,
    .tp_getset = (PyGetSetDef[]){{"__dict__", PyObject_GenericGetDict, NULL, NULL, NULL}, {0}},
    .tp_dealloc = member_dealloc,
    .tp_repr = member_repr,
    .tp_members = member_fields,
    .tp_methods = member_methods,
};

/* ---- __doc__, which is the class's own text on the class and the member's on a member ---- */

typedef struct {
    PyObject_HEAD
    const char *text;
} class_doc;

static PyObject *class_doc_get(PyObject *self, PyObject *member, PyObject *Py_UNUSED(type)) {
    bool is_member = member && PyObject_TypeCheck(member, &cl_enum_type);
    const cl_enumerator *row = is_member ? ((cl_enum_member *)member)->row : NULL;
    return Py_BuildValue("z", row && row->doc ? row->doc : ((class_doc *)self)->text);
}

static PyTypeObject class_doc_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean.EnumDoc",
    .tp_basicsize = sizeof(class_doc),
    .tp_descr_get = class_doc_get,
};

/* ---- Classes ---- */

typedef struct {
    PyTypeObject *type;
    PyObject *members, *singletons; /* borrowed from the class */
} builder;

static int builder_start(builder *build, PyTypeObject *type) {
    PyObject *namespace = cl_type_namespace(type);
    *build = (builder){type, PyDict_New(), PyDict_New()};
    bool failed = !build->members || !build->singletons || PyDict_SetItem(namespace, members_key, build->members) < 0 ||
                  PyDict_SetItem(namespace, singletons_key, build->singletons) < 0;
    Py_XDECREF(build->members);
    Py_XDECREF(build->singletons);
    return failed ? -1 : 0;
}

static PyObject *member_create(PyTypeObject *type, PyObject *name, PyObject *value) {
    /* A member has room for no more digits. */
    int overflow;
    PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow && PyLong_AsUnsignedLongLong(value) == (unsigned long long)-1 && PyErr_Occurred())
        return NULL;
    PyObject *args = PyTuple_Pack(1, value);
    cl_enum_member *member = args ? (cl_enum_member *)PyLong_Type.tp_new(type, args, NULL) : NULL;
    Py_XDECREF(args);
    if (member) {
        member->name = Py_NewRef(name);
        member->value = Py_NewRef(value);
    }
    return (PyObject *)member;
}

/* Adds a name for an exact int. Returns the member, borrowed; a second name shares the first one's. */
static cl_enum_member *builder_add(builder *build, PyObject *name, PyObject *value) {
    PyObject *member;
    if (PyDict_GetItemRef(build->singletons, value, &member) == 0)
        member = member_create(build->type, name, value);
    bool failed = !member || PyDict_SetItem(build->singletons, value, member) < 0 ||
                  PyDict_SetItem(build->members, name, member) < 0 ||
                  PyDict_SetItem(cl_type_namespace(build->type), name, member) < 0;
    Py_XDECREF(member);
    return failed ? NULL : (cl_enum_member *)member;
}

/* The first name of a value wins. */
static void add_slot(const cl_enum_class *cls, int64_t number, PyObject *member) {
    size_t slot = (size_t)number;
    while (cls->slots[slot & cls->mask].member && cls->slots[slot & cls->mask].number != number)
        slot++;
    if (!cls->slots[slot & cls->mask].member)
        cls->slots[slot & cls->mask] = (cl_enum_slot){number, Py_NewRef(cl_immortal(member))};
}

static int add_enumerator(builder *build, const cl_type *type, const cl_enumerator *enumerator) {
    PyObject *name = PyUnicode_InternFromString(enumerator->name);
    PyObject *value = name ? cl_integer_to(type, enumerator->value) : NULL;
    cl_enum_member *member = value ? builder_add(build, name, value) : NULL;
    if (member && member->name == name) {
        add_slot(type->enum_class, enumerator->value, (PyObject *)member);
        cl_immortal(member->value);
        member->row = enumerator;
    }
    Py_XDECREF(name);
    Py_XDECREF(value);
    return member ? 0 : -1;
}

/* The enumerators of the release that is served, then NULL. The status dialect lists them by value. Headers nearly
   do, so an insertion sort has little to move. */
static void list_enumerators(const cl_type *type, const cl_enumerator **order) {
    uint32_t count = 0, place;
    for (const cl_enumerator *next = type->enumerators; next < type->enumerators + type->count; next++) {
        if (!cl_is_served(next->releases))
            continue;
        for (place = count++; place && !(type->flags & CL_RAISING) && order[place - 1]->value > next->value; place--)
            order[place] = order[place - 1];
        order[place] = next;
    }
}

static PyTypeObject *create_fast_enum(const cl_type *type, const cl_enumerator *const *order) {
    PyType_Spec spec = {type->name, 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, (PyType_Slot[]){{0}}};
    PyTypeObject *created = cl_type_derive(&spec, &cl_enum_type);
    class_doc *doc = created ? PyObject_New(class_doc, &class_doc_type) : NULL;
    if (doc)
        doc->text = type->doc;
    builder build;
    bool failed = !doc || PyDict_SetItem(cl_type_namespace(created), doc_key, (PyObject *)doc) < 0 ||
                  builder_start(&build, created) < 0;
    for (; !failed && *order; order++)
        failed = add_enumerator(&build, type, *order) < 0;
    Py_XDECREF(doc);
    /* Assigning it is what makes the class's slot call the method. */
    if (failed || PyObject_SetAttr((PyObject *)created, new_key, new_method) < 0) {
        Py_XDECREF(created);
        return NULL;
    }
    cl_immortal(build.singletons);
    created->tp_vectorcall = class_call;
    return created;
}

static PyTypeObject *create_int_enum(const cl_type *type, const cl_enumerator *const *order) {
    PyObject *make = cl_import("culean._releases", "int_enum"), *values = make ? PyDict_New() : NULL;
    PyObject *unshared = values ? PySet_New(NULL) : NULL;
    for (size_t i = 0; unshared && order[i]; i++) {
        PyObject *value = cl_integer_to(type, order[i]->value);
        if (!value || PyDict_SetItemString(values, order[i]->name, value) < 0 ||
            (order[i]->is_unshared && PySet_Add(unshared, value) < 0))
            Py_CLEAR(unshared);
        Py_XDECREF(value);
    }
    PyObject *created = unshared ? PyObject_CallFunction(make, "szOO", type->name, type->doc, values, unshared) : NULL;
    for (; created && *order; order++) {
        PyObject *member = PyMapping_GetItemString(created, (*order)->name);
        if (member)
            add_slot(type->enum_class, (*order)->value, member);
        else
            Py_CLEAR(created);
        Py_XDECREF(member);
    }
    Py_XDECREF(unshared);
    Py_XDECREF(values);
    Py_XDECREF(make);
    return (PyTypeObject *)created;
}

PyTypeObject *cl_enum_create(const cl_type *type) {
    const cl_releases with_fast_enums = {.since = Py_MAX(130200, type->int_enum_until + 1)};
    cl_enum_class *cls = type->enum_class;
    if (cls->type)
        return cls->type;
    for (cls->mask = 3; cls->mask < 2 * (size_t)type->count;)
        cls->mask = 2 * cls->mask + 1;
    cls->slots = PyMem_RawCalloc(cls->mask + 1, sizeof *cls->slots);
    const cl_enumerator **order =
        cls->slots ? (const cl_enumerator **)PyMem_Calloc(type->count + 1, sizeof *order) : NULL;
    if (!order)
        return (PyTypeObject *)PyErr_NoMemory();
    list_enumerators(type, order);
    cls->type = (cl_is_served(with_fast_enums) ? create_fast_enum : create_int_enum)(type, order);
    PyMem_Free((void *)order);
    return cls->type;
}

/* Makes a member of one entry of a class body, if it is an int or an (int, doc) pair. */
static int add_body_entry(builder *build, PyObject *name, PyObject *entry) {
    PyObject *doc = NULL;
    if (PyTuple_Check(entry) && PyTuple_GET_SIZE(entry) == 2) {
        doc = PyTuple_GET_ITEM(entry, 1);
        entry = PyTuple_GET_ITEM(entry, 0);
    }
    if (!PyLong_Check(entry) || !PyUnicode_Check(name))
        return 0;
    const char *text = PyUnicode_AsUTF8(name);
    if (!text || strncmp(text, "__", 2) == 0)
        return text ? 0 : -1;
    PyObject *value = plain_int(entry);
    cl_enum_member *member = value ? builder_add(build, name, value) : NULL;
    Py_XDECREF(value);
    if (!member)
        return -1;
    return doc && member->name == name ? PyObject_SetAttr((PyObject *)member, doc_key, doc) : 0;
}

static int metatype_init(PyObject *self, PyObject *args, PyObject *kwargs) {
    PyTypeObject *type = (PyTypeObject *)self;
    if (PyType_Type.tp_init(self, args, kwargs) < 0)
        return -1;
    if (!PyType_IsSubtype(type, &cl_enum_type) || !(type->tp_flags & Py_TPFLAGS_HEAPTYPE))
        return cl_refuse(PyExc_TypeError, "an enum class must derive from FastEnum");
    PyObject *body = PyDict_Items(cl_type_namespace(type));
    builder build;
    int outcome = body ? builder_start(&build, type) : -1;
    for (Py_ssize_t i = 0; outcome == 0 && i < PyList_GET_SIZE(body); i++) {
        PyObject *pair = PyList_GET_ITEM(body, i);
        outcome = add_body_entry(&build, PyTuple_GET_ITEM(pair, 0), PyTuple_GET_ITEM(pair, 1));
    }
    Py_XDECREF(body);
    PyType_Modified(type);
    return outcome;
}

static PyObject *metatype_iterate(PyObject *self) {
    PyObject *members = PyObject_GetAttr(self, singletons_key);
    PyObject *values = members ? PyMapping_Values(members) : NULL;
    PyObject *iterator = values ? PyObject_GetIter(values) : NULL;
    Py_XDECREF(values);
    Py_XDECREF(members);
    return iterator;
}

static Py_ssize_t metatype_length(PyObject *self) {
    PyObject *members = PyObject_GetAttr(self, singletons_key);
    Py_ssize_t length = members ? PyObject_Length(members) : -1;
    Py_XDECREF(members);
    return length;
}

static int metatype_contains(PyObject *self, PyObject *value) {
    if (!PyNumber_Check(value))
        return 0;
    PyObject *singletons = PyObject_GetAttr(self, singletons_key);
    int found = singletons ? PySequence_Contains(singletons, value) : -1;
    Py_XDECREF(singletons);
    return found;
}

static PyObject *metatype_subscript(PyObject *self, PyObject *name) {
    PyObject *members = PyObject_GetAttr(self, members_key);
    PyObject *member = members ? PyObject_GetItem(members, name) : NULL;
    Py_XDECREF(members);
    return member;
}

static PyObject *metatype_repr(PyObject *self) {
    return PyUnicode_FromFormat("<enum '%s'>", cl_short_name(((PyTypeObject *)self)->tp_name));
}

PyTypeObject cl_enum_metatype = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "cuda.bindings._internal._fast_enum.FastEnumMetaclass",
    .tp_doc = "FastEnumMetaclass(name, bases, dict, /, **kwds)\n--\n\n"
              "Metaclass of the enums: gives them len(), iteration, `in` and lookup by name.",
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_init = metatype_init,
    .tp_repr = metatype_repr,
    .tp_iter = metatype_iterate,
    .tp_as_sequence = &(PySequenceMethods){.sq_length = metatype_length, .sq_contains = metatype_contains},
    .tp_as_mapping = &(PyMappingMethods){.mp_subscript = metatype_subscript},
};

int cl_enums_ready(void) {
    cl_enum_metatype.tp_base = &PyType_Type;
    cl_enum_type.tp_base = &PyLong_Type;
    builder build;
    if (!(members_key = PyUnicode_InternFromString("__members__")) ||
        !(singletons_key = PyUnicode_InternFromString("__singletons__")) ||
        !(doc_key = PyUnicode_InternFromString("__doc__")) || PyType_Ready(&class_doc_type) < 0 ||
        PyType_Ready(&cl_enum_metatype) < 0 || PyType_Ready(&cl_enum_type) < 0 ||
        !(new_key = PyUnicode_InternFromString("__new__")) ||
        PyDict_GetItemRef(cl_type_namespace(&cl_enum_type), new_key, &new_method) < 0)
        return -1;
    return builder_start(&build, &cl_enum_type);
}
