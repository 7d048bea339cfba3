/* culean.Batch: collects launches, and submits them as one graph. */
#ifndef CULEAN_BATCH_H
#define CULEAN_BATCH_H

#include "launch/batch/flights.h"
#include "launch/batch/shelf.h"

/* Only whoever has set the state to CL_BATCH_BUSY touches the rest. Reading an argument or releasing an array may run
   any code, so that guards against this thread too. */
typedef enum { CL_BATCH_EMPTY, CL_BATCH_READY, CL_BATCH_COLLECTING, CL_BATCH_BUSY } cl_batch_state;

typedef struct {
    PyObject_HEAD
    _Atomic cl_batch_state state;
    _Atomic unsigned long collector; /* the thread whose block is open */
    PyObject *stream, *weak_references;
    cl_ordering given; /* has that stream, unless it is None */
    cl_recording recording;
    cl_shelf shelf;
    cl_flights flights;
    cl_batch_driver cuda;
} cl_batch;

extern PyTypeObject cl_batch_type;

/* A call of a Kernel whose stream is this batch. Otherwise as cl_kernel_launch. */
PyObject *cl_batch_collect(cl_batch *self, PyObject *kernel, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                           PyObject *notes);

/* Sends the recording to the GPU. `notes` is NULL, or a list that gets how, and then the stream. Returns 0 or -1. */
int cl_batch_submit(cl_batch *self, bool reads_slots, PyObject *notes);

#endif
