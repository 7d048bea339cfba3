/* A ledger lists the holds of one piece of memory, sorted by the offset of their pointers. */
#ifndef CULEAN_LEDGER_H
#define CULEAN_LEDGER_H

#include "platform/cpython.h"

typedef struct {
    size_t offset;
    PyObject *hold;
} cl_ledger_entry;

/* Read and changed only inside its critical section. */
typedef struct {
    PyObject_HEAD
    _Atomic size_t count;
    size_t capacity;
    bool lasts; /* as long as the process, so it lists only holds that have something to keep or to refuse */
    cl_ledger_entry *entries, first[2];
} cl_ledger;

int cl_ledgers_ready(void);
PyObject *cl_ledger_new(void);
/* The position of the first entry at or after `offset`. */
size_t cl_ledger_seek(const cl_ledger *ledger, size_t offset);
/* Replaces `removed` entries at `start` with room for `added`. The references of both are the caller's business.
   Changes nothing on failure. */
int cl_ledger_splice(cl_ledger *ledger, size_t start, size_t removed, size_t added);

/* `ledger` may be NULL. Without the GIL a count of 0 could be stale at once, so there no ledger passes for empty. */
static inline bool cl_ledger_is_empty(const PyObject *ledger) {
    return !ledger || (CL_HAS_GIL && !atomic_load_explicit(&((cl_ledger *)ledger)->count, memory_order_relaxed));
}

#endif
