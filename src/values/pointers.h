/* Python objects as pointers to bytes: addresses, buffers and text. */
#ifndef CULEAN_POINTERS_H
#define CULEAN_POINTERS_H

#include "values/arena.h"

#define CL_UNKNOWN UINT64_MAX

typedef struct {
    void *address;
    uint64_t size; /* bytes or items; CL_UNKNOWN for a raw address, which is the caller's promise */
} cl_span;

/* The flags are those of the parameter or member. What `span` points at lives as long as `arena`, provided
   that `object` does. Each returns 0, or -1 with an exception that does not yet say where. */

/* Takes None, an int, a handle or a contiguous buffer. */
int cl_span_from(cl_arena *arena, PyObject *object, unsigned flags, cl_span *span);
/* Takes str, a path or a buffer. The text ends with a NUL, which span->size does not count. */
int cl_text_from(cl_arena *arena, PyObject *object, unsigned flags, cl_span *span);
/* Moves past a UTF-8 byte order mark, if the bytes start with one. */
void cl_span_skip_mark(cl_span *span);
/* Whether the object stands for its bytes and not for a number. */
bool cl_is_buffer(PyObject *object);
/* No memory is mapped in the first 64 KiB, so such an address is a number that was given in place of its bytes. */
static inline bool cl_is_low_address(const void *address) { return (uintptr_t)address - 1 < 0xFFFF; }
CL_COLD int cl_refuse_low_address(const void *address);
/* Refuses a buffer of `size` bytes where `needed` will be touched. */
int cl_check_bytes(uint64_t size, uint64_t needed);

#endif
