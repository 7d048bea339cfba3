/* The structs whose address is known outside, and the one ledger of all other memory. */
#include "structs/addresses.h"

constexpr int BUCKET_BITS = 12;

/* Its offsets are addresses. Its critical section also guards the buckets. */
static PyObject *outside;
static cl_struct *buckets[1 << BUCKET_BITS];

int cl_addresses_ready(void) {
    if (!(outside = cl_ledger_new()))
        return -1;
    ((cl_ledger *)outside)->lasts = true;
    return 0;
}

static cl_struct **bucket_of(const void *address) { return &buckets[cl_scatter((uintptr_t)address, BUCKET_BITS)]; }

PyObject *cl_struct_tell_address(cl_struct *self) {
    if (self->type->flags & CL_HAS_POINTERS && !self->is_known) {
        Py_BEGIN_CRITICAL_SECTION(outside);
        if (!self->is_known) {
            self->next_known = *bucket_of(self->data);
            *bucket_of(self->data) = self;
            atomic_store_explicit(&self->is_known, true, memory_order_relaxed);
        }
        Py_END_CRITICAL_SECTION();
    }
    return PyLong_FromVoidPtr(self->data);
}

void cl_struct_forget_address(cl_struct *self) {
    Py_BEGIN_CRITICAL_SECTION(outside);
    cl_struct **link = bucket_of(self->data);
    while (*link != self)
        link = &(*link)->next_known;
    *link = self->next_known;
    atomic_store_explicit(&self->is_known, false, memory_order_relaxed);
    Py_END_CRITICAL_SECTION();
}

/* The place, with a new reference to its ledger. That is NULL only with an exception. */
static cl_place place_of(char *address, size_t size) {
    cl_place place = {address, NULL, (uintptr_t)address};
    cl_struct *owner;
    Py_BEGIN_CRITICAL_SECTION(outside);
    /* A subclass runs finalizers before it lets its struct go. */
    for (owner = *bucket_of(address); owner; owner = owner->next_known)
        if (owner->data == address && owner->memory && Py_REFCNT(owner) &&
            size <= (size_t)owner->count * owner->type->size)
            break;
    if (owner && owner->kept)
        place = cl_struct_place(owner);
    place.kept = Py_XNewRef(owner ? place.kept : outside);
    Py_END_CRITICAL_SECTION();
    /* Without the GIL every struct that has pointers has its ledger. */
    if (CL_HAS_GIL && owner && !place.kept) {
        Py_INCREF(owner);
        if (cl_struct_expect_holds(owner) == 0)
            place = (cl_place){address, Py_NewRef(owner->kept), owner->offset};
        Py_DECREF(owner);
    }
    return place;
}

cl_struct *cl_struct_at(PyTypeObject *cls, void *address, PyObject *memory, Py_ssize_t count) {
    const cl_type *type = cl_class_info(cls);
    if (!(type->flags & CL_HAS_POINTERS))
        return cl_struct_view(cls, (cl_place){.data = address}, memory, count);
    cl_place place = place_of(address, (size_t)count * type->size);
    cl_struct *view = place.kept ? cl_struct_view(cls, place, memory, count) : NULL;
    Py_XDECREF(place.kept);
    return view;
}
