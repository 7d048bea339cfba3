/* Holds keep alive what the pointer members of a struct point at, and remember how large it is. */
#ifndef CULEAN_HOLDS_H
#define CULEAN_HOLDS_H

#include "ledger.h"
#include "pointers.h"

/* Immutable once it is installed, so structs that were copied from each other may share it. */
typedef struct {
    PyObject_HEAD
    cl_arena arena;
    cl_span span;
    const cl_member *member;
    PyObject *source;       /* what was assigned */
    PyObject *_Atomic kept; /* for a list of structs, the ledger of their own pointers, once they have any */
    char scratch[176];
} cl_hold;

/* A place in the memory of a struct or list. `kept`, which may be NULL, is the ledger that
   all views of that memory share, and `offset` is where `data` lies in it. */
typedef struct {
    char *data;
    PyObject *kept;
    size_t offset;
} cl_place;

int cl_holds_ready(void);
/* An empty hold. `member` and `source` may be NULL. */
CL_EXPORT cl_hold *cl_hold_new(const cl_member *member, PyObject *source);
/* The hold's own ledger, made if need be. Borrowed; NULL with an exception. */
PyObject *cl_hold_ledger(cl_hold *hold);
/* Points the pointer at `place` to hold->span and steals the hold, also on failure. */
CL_EXPORT int cl_hold_install(cl_place place, cl_hold *hold);
/* A new reference to the hold of the pointer at `place`. NULL if it has none, or if something has since
   overwritten the pointer. */
CL_EXPORT cl_hold *cl_hold_find(cl_place place);
/* Copies `size` bytes together with their holds. `to.kept` may be NULL only if `from.kept` is empty. */
CL_EXPORT int cl_place_copy(cl_place to, cl_place from, size_t size);
/* Checks `count` structs that a library is about to read: no count may exceed what its pointer holds. Their
   holds join the frame, so that no other thread can free them during the call. It is `copy` that is checked,
   once they have been copied there; it may be place.data. */
CL_EXPORT int cl_place_check(cl_frame *frame, const cl_type *type, cl_place place, uint64_t count, char *copy);

/* Whether the library would look at this member of the struct at `parent`. */
static inline bool cl_member_is_active(const cl_member *member, const void *parent) {
    return member->active ? member->active(parent) : !(member->flags & CL_IN_UNION);
}

static inline cl_place cl_place_at(cl_place place, size_t offset) {
    return (cl_place){place.data + offset, place.kept, place.offset + offset};
}

#endif
