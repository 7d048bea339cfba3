/* Sequences as C arrays, and C arrays as Python containers. `type` is always a CL_ARRAY. */
#ifndef CULEAN_ARRAYS_H
#define CULEAN_ARRAYS_H

#include "structs/structs.h"
#include "values/values.h"

/* Both a RuntimeError, which cuda-bindings raises for a short list, and a ValueError. */
extern PyObject *cl_list_too_short;

int cl_arrays_ready(void);
CL_COLD int cl_refuse_items(uint64_t size, uint64_t needed);

/* Refuses `size` items where `needed` will be touched. */
CL_INLINE int cl_check_items(uint64_t size, uint64_t needed) {
    return CL_LIKELY(needed <= size) ? 0 : cl_refuse_items(size, needed);
}

/* Where the items go: into a hold and its span, or into a call's frame, which has its own way to copy a struct. */
typedef struct {
    cl_arena *arena;
    unsigned flags;
    cl_hold *hold;
    cl_frame *frame;
    int (*read_structs)(cl_frame *frame, const cl_type *type, cl_place place, uint64_t count, char *copy,
                        bool is_written);
} cl_destination;

int cl_array_store(const cl_destination *to, const cl_type *item, PyObject *object, cl_span *span);
/* Copies a sequence, or None, into a hold that owns everything the items point at. */
int cl_array_hold(cl_hold *hold, const cl_type *type, PyObject *object);
/* Overwrites `count` items with those of an equally long list of plain values, none of which may be a view of them.
   Otherwise returns false, having changed nothing and with no exception. */
bool cl_array_overwrite(const cl_type *item, PyObject *object, void *items, uint64_t count);
/* A new container, of the kind that the type's flags ask for, with a copy of `count` items. */
PyObject *cl_array_to(const cl_type *type, const void *items, uint64_t count);
/* A new object that holds a copy of the value at `memory`, of any form. */
CL_INLINE PyObject *cl_copy_to(const cl_type *type, const void *memory) {
    return type->form == CL_STRUCT  ? cl_struct_copy_of(type, memory, 1)
           : type->form == CL_ARRAY ? cl_array_to(type, memory, type->count)
                                    : cl_value_to(type, memory);
}

/* Whether the object is a sequence, or any other iterable that has a length. A str is not. */
bool cl_is_collection(PyObject *object);
/* A tuple of the collection's items that nothing else can change, borrowed from `arena` or `object` itself. */
PyObject *cl_sequence_snapshot(cl_arena *arena, PyObject *object);

#endif
