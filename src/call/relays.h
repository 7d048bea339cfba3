/* A relay stands in for a host function that has Python objects behind it. It is one use of that function, so a node
   that is read back tells what keeps it alive, and a call tells that the uses before it are over. */
#ifndef CULEAN_RELAYS_H
#define CULEAN_RELAYS_H

#include "call/frame.h"

typedef struct {
    void (*function)(void *data);
    void *data;
} cl_host_call;

typedef struct {
    PyObject_HEAD
    cl_host_call call;
    PyObject *function, *data; /* what `call` was made from */
    PyObject *retained;
    void *_Atomic owner;    /* the library's handle for its reference to the relay, or NULL */
    void *_Atomic replaced; /* a keeper that is released when the relay is called, or NULL */
    unsigned depth;         /* how many relays that keeper holds, one through the other */
} cl_relay;

/* How many exist. Nearly always none, and then no node needs to be asked for its function. */
extern _Atomic size_t cl_relay_count;

int cl_relays_ready(void);
/* Puts a relay in the place of `call`, which is the frame's callback, and has it keep what the frame retains. Borrowed
   from the frame; NULL with an exception. A null function stays in place, for the library to refuse. */
cl_relay *cl_relay_insert(cl_frame *frame, cl_host_call *call);
/* The relay that `call` is, borrowed, or NULL. */
cl_relay *cl_relay_of(cl_host_call call);

#endif
