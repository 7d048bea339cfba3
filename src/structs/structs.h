/* Struct objects: their memory, and the views that share it. */
#ifndef CULEAN_STRUCTS_H
#define CULEAN_STRUCTS_H

#include "structs/holds.h"
#include "values/handles.h"

/* A struct caches the views of its members, and those refer to its memory, not to it: there is no cycle. */
typedef struct cl_struct {
    PyObject_HEAD
    char *data;
    const cl_type *type;
    PyObject *memory;          /* keeps `data` alive; NULL for a raw address */
    PyObject *_Atomic kept;    /* see cl_place; made when first needed */
    PyObject *_Atomic columns; /* a dict from a member's position to its NumPy column, once one has been read */
    size_t offset;
    Py_ssize_t count; /* 1, except for a CL_SEQUENCE */
    bool readonly;
    bool reads_first;          /* see CL_READS_FIRST */
    bool is_whole;             /* `memory` was made for this one struct */
    _Atomic bool is_unsettled; /* its memory may still be replaced, once: see cl_struct_settle */
    _Atomic bool is_known;     /* its address has been told: see addresses.h */
    struct cl_struct *next_known;
    PyObject *_Atomic views[];
} cl_struct;

/* The base of all struct classes. */
extern PyTypeObject cl_struct_type;
void cl_struct_dealloc(PyObject *self);

/* `count` structs, zeroed but for what is CL_PRESET. `cls` is the type's class or a subclass. */
cl_struct *cl_struct_new(PyTypeObject *cls, uint64_t count);
PyObject *cl_struct_copy_of(const cl_type *type, const void *memory, uint64_t count);
/* A struct that owns a copy of the one at `place`, and shares its holds. */
PyObject *cl_struct_copy_from(const cl_type *type, cl_place place);
/* A subclass's constructor and a pickle tell only later what the struct is to be. This gives it the memory of `other`,
   a new struct of its type, which may be NULL to keep what it has. Refuses a struct that has been settled. */
int cl_struct_settle(cl_struct *self, cl_struct *other);
/* `count` structs at `place`. `memory` may be NULL. */
cl_struct *cl_struct_view(PyTypeObject *cls, cl_place place, PyObject *memory, Py_ssize_t count);
/* A view of `count` structs at `offset` bytes into `parent`. */
PyObject *cl_struct_part(cl_struct *parent, const cl_type *type, size_t offset, Py_ssize_t count);
/* Writes the members' `initial` values: all of them, or only over zeros. */
void cl_struct_initialise(const cl_type *type, char *data, bool overwrites);
/* Makes sure that the struct has its ledger. */
int cl_struct_expect_holds(cl_struct *self);
/* Refuses to write to a read-only struct. */
int cl_struct_check_writable(const cl_struct *self);
/* The object as a struct of this type's family, or NULL with TypeError. */
cl_struct *cl_struct_from(const cl_type *type, PyObject *object);
/* The table behind the class that a class method was called on, or NULL with TypeError for a base. */
const cl_type *cl_struct_class_info(PyObject *cls);
CL_INLINE bool cl_is_struct(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    return type->tp_dealloc == cl_struct_dealloc ||
           ((type->tp_flags & Py_TPFLAGS_HEAPTYPE) && PyType_IsSubtype(type, &cl_struct_type));
}

CL_INLINE Py_ssize_t cl_struct_bytes(const cl_struct *self) { return self->count * (Py_ssize_t)self->type->size; }

CL_INLINE cl_place cl_struct_place(cl_struct *self) {
    return (cl_place){self->data, atomic_load_explicit(&self->kept, memory_order_acquire), self->offset};
}

/* Whether the object is one struct of exactly this class, whose pointers keep nothing alive. */
CL_INLINE bool cl_struct_is_plain(const cl_type *type, PyObject *object) {
    cl_struct *given = (cl_struct *)object;
    return Py_IS_TYPE(object, &type->cls->type) && given->count == 1 && cl_ledger_is_empty(cl_struct_place(given).kept);
}

#endif
