/* An arena owns what a conversion borrows or builds: memory, references and buffer views. */
#ifndef CULEAN_ARENA_H
#define CULEAN_ARENA_H

#include "values/tables.h"

typedef struct cl_arena_entry cl_arena_entry;

/* All zero is an empty arena. `next` and `end` may start on memory of the owner's, aligned to 16. */
typedef struct {
    char *next, *end;
    cl_arena_entry *entries;
} cl_arena;

/* AddressSanitizer sees where an allocation ends only if it is a block of its own. */
#ifdef __SANITIZE_ADDRESS__
#define CL_ARENA_SHARES_BLOCKS false
#else
#define CL_ARENA_SHARES_BLOCKS true
#endif

void *cl_arena_grow(cl_arena *arena, uint64_t size);

/* Whether cl_arena_take can give `size` bytes and one more. */
CL_INLINE bool cl_arena_has_room(const cl_arena *arena, uint64_t size) {
    return CL_ARENA_SHARES_BLOCKS && size < (uint64_t)(arena->end - arena->next);
}

CL_INLINE void *cl_arena_take(cl_arena *arena, uint64_t size) {
    char *memory = arena->next;
    arena->next += (size + 15) & ~(uint64_t)15;
    return memory;
}

/* Uninitialised memory aligned to 16, or NULL with MemoryError. */
CL_INLINE void *cl_arena_allocate(cl_arena *arena, uint64_t size) {
    return CL_LIKELY(cl_arena_has_room(arena, size)) ? cl_arena_take(arena, size) : cl_arena_grow(arena, size);
}

/* Zeroed memory. Large blocks come from calloc, so pages that nothing writes cost nothing. */
void *cl_arena_zeroed(cl_arena *arena, uint64_t size);
/* Steals `object`, also on failure. A NULL `object` is a failure whose exception is already set. */
int cl_arena_keep(cl_arena *arena, PyObject *object);
/* A contiguous view of `object`, or NULL with an exception. `request` adds PyBUF_ flags. */
Py_buffer *cl_arena_view(cl_arena *arena, PyObject *object, int request);
bool cl_arena_has_objects(const cl_arena *arena);
int cl_arena_traverse(const cl_arena *arena, visitproc visit, void *arg);
void cl_arena_release(cl_arena *arena);

#endif
