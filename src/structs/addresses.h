/* Structs that are made over an address. What is assigned through one must outlive it, so it has no ledger of its own.
 */
#ifndef CULEAN_ADDRESSES_H
#define CULEAN_ADDRESSES_H

#include "structs/structs.h"

int cl_addresses_ready(void);
/* The struct's address as an int. A view that is later made from it shares the struct's ledger. */
PyObject *cl_struct_tell_address(cl_struct *self);
/* Undoes that, before the struct goes or moves. Only where it `is_known`. */
void cl_struct_forget_address(cl_struct *self);
/* A view of `count` structs at an address. `memory` may be NULL. Where no struct of ours starts there, nothing tells
   when the memory goes, and a pointer keeps what it was assigned until it is assigned again. */
cl_struct *cl_struct_at(PyTypeObject *cls, void *address, PyObject *memory, Py_ssize_t count);

#endif
