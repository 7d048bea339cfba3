/* Holds keep alive what the pointer members of a struct point at, and remember how large it is. */
#ifndef CULEAN_HOLDS_H
#define CULEAN_HOLDS_H

#include "structs/ledger.h"
#include "values/pointers.h"

/* Immutable once it is installed, so structs that were copied from each other may share it. */
typedef struct {
    PyObject_HEAD
    cl_arena arena;
    cl_span span;
    const cl_member *member;
    PyObject *source; /* what was assigned */
    /* The items of a list of structs or handles. Their views keep this and not the hold, since the collector cannot
       see through a handle. */
    PyObject *memory;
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

/* A ledger's entries for some bytes, with offsets from the start of those. */
typedef struct {
    cl_ledger_entry *entries;
    size_t count;
} cl_excerpt;

int cl_holds_ready(void);
bool cl_is_hold(const PyObject *object);
/* An empty hold. `member` and `source` may be NULL. */
cl_hold *cl_hold_new(const cl_member *member, PyObject *source);
/* Makes hold->span room for `count` items. */
int cl_hold_allocate(cl_hold *hold, const cl_type *item, uint64_t count);
/* The hold's own ledger, made if need be. Borrowed; NULL with an exception. */
PyObject *cl_hold_ledger(cl_hold *hold);
/* Points the pointer at `place` to hold->span and steals the hold, also on failure. */
int cl_hold_install(cl_place place, cl_hold *hold);
/* The same for two pointers side by side, as one step. It steals nothing. */
int cl_hold_install_pair(cl_place place, cl_hold *first, cl_hold *second);
/* A new reference to the hold of the pointer at `place`. NULL if it has none, or if something has since
   overwritten the pointer. */
cl_hold *cl_hold_find(cl_place place);
/* Copies `size` bytes together with their holds. `to.kept` may be NULL only if `from.kept` is empty. */
int cl_place_copy(cl_place to, cl_place from, size_t size);
/* Copies `size` bytes to `copy`, which may be place.data, and lists their holds, both as of one moment. The arena
   keeps the holds. */
int cl_place_read(cl_arena *arena, cl_place place, size_t size, char *copy, cl_excerpt *found);

static inline void *cl_pointer_at(const void *memory) {
    void *pointer;
    memcpy((void *)&pointer, memory, sizeof pointer);
    return pointer;
}

/* Whether the library would look at this member of the struct at `parent`. */
static inline bool cl_member_is_active(const cl_member *member, const void *parent) {
    return member->active ? member->active(parent) : !(member->flags & CL_IN_UNION);
}

static inline cl_place cl_place_at(cl_place place, size_t offset) {
    return (cl_place){place.data + offset, place.kept, place.offset + offset};
}

#endif
