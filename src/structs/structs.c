/* What the struct objects of both dialects share: memory, views and buffers. */
#include "structs/structs.h"

#include "structs/addresses.h"
#include "structs/memory.h"
#include "values/errors.h"
#include "values/values.h"

CL_INLINE cl_struct *struct_start(cl_struct *self, const cl_type *type, char *data, PyObject *memory,
                                  Py_ssize_t count) {
    self->data = data;
    self->type = type;
    self->memory = memory;
    self->offset = 0;
    self->count = count;
    self->readonly = self->reads_first = self->is_whole = false;
    atomic_init(&self->is_unsettled, false);
    atomic_init(&self->is_known, false);
    atomic_init(&self->kept, NULL);
    atomic_init(&self->columns, NULL);
    for (int i = 0; i < type->views; i++)
        atomic_init(&self->views[i], NULL);
    return self;
}

/* Steals `memory`. The collector is not told of the object until it refers to something that it tracks. */
static cl_struct *struct_allocate(PyTypeObject *cls, char *data, PyObject *memory, Py_ssize_t count) {
    const cl_type *type = cl_class_info(cls);
    cl_struct *self = cls == &type->cls->type ? PyObject_GC_New(cl_struct, cls) : (cl_struct *)cls->tp_alloc(cls, 0);
    if (!self) {
        Py_XDECREF(memory);
        return NULL;
    }
    return struct_start(self, type, data, memory, count);
}

static void struct_track(cl_struct *self) {
    if (!PyObject_GC_IsTracked((PyObject *)self))
        PyObject_GC_Track(self);
}

/* Without the GIL, the ledger is the lock of a struct's pointers, and so is there from the start. Steals `self`. */
CL_INLINE cl_struct *with_lock(cl_struct *self) {
    if (!CL_HAS_GIL && self && self->type->flags & CL_HAS_POINTERS && cl_struct_expect_holds(self) < 0)
        Py_CLEAR(self);
    return self;
}

void cl_struct_initialise(const cl_type *type, char *data, bool overwrites) {
    if (!(type->flags & (CL_VERSIONED | CL_PRESET)))
        return;
    for (const cl_member *member = type->members, *end = member + type->count; member < end; member++)
        if (member->has_initial && member->type->form == CL_STRUCT)
            cl_struct_initialise(member->type, data + member->offset, overwrites);
        else if (member->has_initial && (overwrites || !cl_integer_load(member->type, data + member->offset)))
            cl_value_store(member->type, data + member->offset, (cl_value){.u = member->initial});
}

/* A result is mostly dropped before the next is made, so one spare saves both allocations. */
static cl_struct *revive_spare(const cl_type *type) {
    cl_struct *self = (cl_struct *)PyObject_Init(type->cls->spare, &type->cls->type);
    type->cls->spare = NULL;
    memset(self->data, 0, type->size);
    if (type->flags & CL_PRESET)
        cl_struct_initialise(type, self->data, true);
    struct_start(self, type, self->data, self->memory, 1)->is_whole = true;
    return self;
}

cl_struct *cl_struct_new(PyTypeObject *cls, uint64_t count) {
    const cl_type *type = cl_class_info(cls);
    bool may_be_spare = CL_HAS_GIL && count == 1 && cls == &type->cls->type;
    if (may_be_spare && type->cls->spare)
        return revive_spare(type);
    char *data = NULL;
    PyObject *memory = cl_memory_new(type, count, &data);
    if (!memory)
        return NULL;
    for (uint64_t i = 0; type->flags & CL_PRESET && i < count; i++)
        cl_struct_initialise(type, data + i * type->size, true);
    cl_struct *self = struct_allocate(cls, data, memory, (Py_ssize_t)count);
    if (self)
        self->is_whole = may_be_spare;
    return with_lock(self);
}

PyObject *cl_struct_copy_of(const cl_type *type, const void *memory, uint64_t count) {
    cl_struct *self = cl_struct_new(&type->cls->type, count);
    if (self && count)
        memcpy(self->data, memory, count * type->size);
    return (PyObject *)self;
}

PyObject *cl_struct_copy_from(const cl_type *type, cl_place place) {
    cl_struct *self = cl_struct_new(&type->cls->type, 1);
    bool has_holds = type->flags & CL_HAS_POINTERS && !cl_ledger_is_empty(place.kept);
    if (!has_holds)
        place.kept = NULL;
    if (self && ((has_holds && cl_struct_expect_holds(self) < 0) ||
                 cl_place_copy(cl_struct_place(self), place, type->size) < 0))
        Py_CLEAR(self);
    return (PyObject *)self;
}

int cl_struct_settle(cl_struct *self, cl_struct *other) {
    if (!atomic_exchange(&self->is_unsettled, false) && other)
        return cl_refuse(PyExc_ValueError, "this %s has its memory already", cl_short_name(self->type->name));
    if (!other)
        return 0;
    /* The earlier memory stays with the struct, since its buffer may have been taken. */
    PyObject *columns = Py_BuildValue("{OO}", Py_None, self->memory ? self->memory : Py_None);
    if (!columns)
        return -1;
    if (self->is_known)
        cl_struct_forget_address(self);
    for (int i = 0; i < self->type->views; i++)
        Py_XDECREF(atomic_exchange(&self->views[i], NULL));
    Py_XDECREF(atomic_exchange(&self->columns, columns));
    Py_XSETREF(self->memory, Py_XNewRef(other->memory));
    self->data = other->data;
    self->offset = other->offset;
    self->count = other->count;
    self->is_whole = false;
    struct_track(self);
    Py_XDECREF(atomic_exchange(&self->kept, Py_XNewRef((PyObject *)other->kept)));
    return 0;
}

cl_struct *cl_struct_view(PyTypeObject *cls, cl_place place, PyObject *memory, Py_ssize_t count) {
    cl_struct *self = struct_allocate(cls, place.data, Py_XNewRef(memory), count);
    if (self) {
        self->offset = place.offset;
        atomic_init(&self->kept, Py_XNewRef(place.kept));
        if (place.kept || (memory && PyObject_IS_GC(memory)))
            struct_track(self);
    }
    return with_lock(self);
}

int cl_struct_expect_holds(cl_struct *self) {
    if (self->kept)
        return 0;
    Py_BEGIN_CRITICAL_SECTION(self);
    if (cl_publish(&self->kept, cl_ledger_new()))
        struct_track(self);
    Py_END_CRITICAL_SECTION();
    return self->kept ? 0 : -1;
}

PyObject *cl_struct_part(cl_struct *parent, const cl_type *type, size_t offset, Py_ssize_t count) {
    if (type->flags & CL_HAS_POINTERS && cl_struct_expect_holds(parent) < 0)
        return NULL;
    cl_place place = cl_place_at(cl_struct_place(parent), offset);
    if (!(type->flags & CL_HAS_POINTERS))
        place.kept = NULL;
    cl_struct *view = cl_struct_view(&type->cls->type, place, parent->memory, count);
    if (view)
        view->readonly = parent->readonly;
    return (PyObject *)view;
}

int cl_struct_check_writable(const cl_struct *self) {
    return self->readonly ? cl_refuse(PyExc_ValueError, "this %s is read-only", cl_short_name(self->type->name)) : 0;
}

cl_struct *cl_struct_from(const cl_type *type, PyObject *object) {
    if (cl_is_struct(object) && ((cl_struct *)object)->type->family == type->family)
        return (cl_struct *)object;
    /* The two dialects and the two APIs have classes of one name, so this one is named in full. */
    PyErr_Format(PyExc_TypeError, "expected a %s, got %s", type->name, Py_TYPE(object)->tp_name);
    return NULL;
}

static int struct_traverse(PyObject *object, visitproc visit, void *arg) {
    cl_struct *self = (cl_struct *)object;
    Py_VISIT(self->memory);
    Py_VISIT((PyObject *)self->kept);
    for (int i = 0; self->type && i < self->type->views; i++)
        Py_VISIT((PyObject *)self->views[i]);
    return 0;
}

void cl_struct_dealloc(PyObject *object) {
    cl_struct *self = (cl_struct *)object;
    PyObject_GC_UnTrack(self);
    if (CL_UNLIKELY(atomic_load_explicit(&self->is_known, memory_order_relaxed)))
        cl_struct_forget_address(self);
    for (int i = 0; i < self->type->views; i++)
        Py_XDECREF(atomic_load_explicit(&self->views[i], memory_order_relaxed));
    Py_XDECREF(atomic_load_explicit(&self->kept, memory_order_relaxed));
    Py_XDECREF(atomic_load_explicit(&self->columns, memory_order_relaxed));
    if (self->is_whole && Py_REFCNT(self->memory) == 1 && !self->type->cls->spare) {
        self->type->cls->spare = self;
        return;
    }
    Py_XDECREF(self->memory);
    PyObject_GC_Del(self);
}

static int struct_get_buffer(PyObject *object, Py_buffer *view, int flags) {
    cl_struct *self = (cl_struct *)object;
    return PyBuffer_FillInfo(view, object, self->data, cl_struct_bytes(self), self->readonly, flags);
}

const cl_type *cl_struct_class_info(PyObject *cls) {
    if (((PyTypeObject *)cls)->tp_new)
        return cl_class_info((PyTypeObject *)cls);
    cl_refuse(PyExc_TypeError, "%s is an abstract class", ((PyTypeObject *)cls)->tp_name);
    return NULL;
}

PyTypeObject cl_struct_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "cuda.bindings._internal._types.Struct",
    .tp_doc = "Base of the struct and union classes.",
    .tp_basicsize = sizeof(cl_struct),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = cl_struct_dealloc,
    .tp_traverse = struct_traverse,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = struct_get_buffer},
};
