/* Sequences as C arrays, and C arrays as Python containers. `type` is always a CL_ARRAY. */
#ifndef CULEAN_ARRAYS_H
#define CULEAN_ARRAYS_H

#include "holds.h"

/* Both a RuntimeError, which cuda-bindings raises for a short list, and a ValueError. */
extern PyObject *cl_list_too_short;

int cl_arrays_ready(void);
CL_EXPORT CL_COLD int cl_refuse_items(uint64_t size, uint64_t needed);

/* Refuses `size` items where `needed` will be touched. */
CL_INLINE int cl_check_items(uint64_t size, uint64_t needed) {
    return CL_LIKELY(needed <= size) ? 0 : cl_refuse_items(size, needed);
}

/* Copies a sequence for a call. Structs are checked as cl_read_structs does. An empty one gives NULL. */
CL_EXPORT int cl_array_from(cl_frame *frame, const cl_type *type, PyObject *object, unsigned flags, cl_span *span);
/* Copies a sequence, or None, into a hold that owns everything the items point at. */
CL_EXPORT int cl_array_hold(cl_hold *hold, const cl_type *type, PyObject *object);
/* Overwrites `count` items with those of an equally long list of plain values, none of which may be a view of them.
   Otherwise returns false, having changed nothing and with no exception. */
bool cl_array_overwrite(const cl_type *item, PyObject *object, void *items, uint64_t count);
/* A new container, of the kind that the type's flags ask for, with a copy of `count` items. */
CL_EXPORT PyObject *cl_array_to(const cl_type *type, const void *items, uint64_t count);
/* Whether the object is a sequence, or any other iterable that has a length. A str is not. */
CL_EXPORT bool cl_is_collection(PyObject *object);
/* A tuple of the collection's items that nothing else can change, borrowed from `arena` or `object` itself. */
CL_EXPORT PyObject *cl_sequence_snapshot(cl_arena *arena, PyObject *object);

#endif
