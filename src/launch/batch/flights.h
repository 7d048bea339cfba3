/* Submissions to a given stream that may still be running, each with its arrays.

   An allocator hands out a freed array at once for work on its own stream. That is safe after work that went there, or
   was ordered with it. On a given stream neither is so, and the arrays are kept until an event has passed. */
#ifndef CULEAN_FLIGHTS_H
#define CULEAN_FLIGHTS_H

#include "launch/batch/driver.h"
#include "launch/batch/recording.h"

typedef struct {
    PyObject *arrays; /* a tuple */
    CUevent event;    /* NULL if there is nothing to wait for */
    cl_context context;
} cl_flight;

/* All zero is an empty one. The oldest comes first. */
typedef struct {
    cl_flight *items;
    size_t count, room;
    size_t landed; /* how many are known to have ended */
} cl_flights;

/* Before a submission: adds its flight, which has no event yet. Returns 0 or -1. */
int cl_flights_add(cl_flights *self, const cl_recording *recording);
/* After it, without the GIL: gives that one its event, and finds the earlier ones that have ended. */
void cl_flights_mark(cl_flights *self, const cl_batch_driver *cuda, cl_context context, CUstream stream);
/* Then, with the GIL, whatever has happened: lets go of the arrays that need no keeping. */
void cl_flights_trim(cl_flights *self);
/* Waits for them all. */
void cl_flights_release(cl_flights *self, const cl_batch_driver *cuda);
int cl_flights_traverse(const cl_flights *self, visitproc visit, void *arg);

#endif
