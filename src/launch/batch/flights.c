/* Keeps arrays until their submission's event has passed. */
#include "launch/batch/flights.h"

int cl_flights_add(cl_flights *self, const cl_recording *recording) {
    if (CL_RESERVE(self->items, self->room, self->count + 1) < 0)
        return -1;
    PyObject *arrays = PyTuple_New((Py_ssize_t)recording->use_count);
    if (!arrays)
        return -1;
    for (size_t i = 0; i < recording->use_count; i++)
        PyTuple_SET_ITEM(arrays, i, Py_NewRef(recording->uses[i].object));
    self->items[self->count++] = (cl_flight){arrays};
    return 0;
}

/* Counts those that have ended, up to the `end`th. `ask` queries an event or waits for it. */
static size_t land(cl_flights *self, const cl_batch_driver *cuda, size_t end, typeof(&cuEventQuery) ask) {
    CL_BESIDE_CAPTURES(cuda, {
        for (; self->landed < end; self->landed++) {
            const cl_flight *flight = &self->items[self->landed];
            if (!flight->event || !cl_context_lives(cuda, flight->context))
                continue;
            if (ask(flight->event) == CUDA_ERROR_NOT_READY)
                break;
            cuda->cuEventDestroy(flight->event);
        }
    });
    return self->landed;
}

void cl_flights_mark(cl_flights *self, const cl_batch_driver *cuda, cl_context context, CUstream stream) {
    CUevent event = NULL;
    bool is_made = !cuda->cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (!is_made || cuda->cuEventRecord(event, stream))
        cuda->cuStreamSynchronize(stream);
    self->items[self->count - 1].event = is_made ? event : NULL;
    self->items[self->count - 1].context = context;
    land(self, cuda, self->count - 1, cuda->cuEventQuery);
}

void cl_flights_trim(cl_flights *self) {
    if (self->count > self->landed && !self->items[self->count - 1].event)
        Py_DECREF(self->items[--self->count].arrays);
    if (!self->landed)
        return;
    for (size_t i = 0; i < self->landed; i++)
        Py_CLEAR(self->items[i].arrays);
    self->count -= self->landed;
    memmove(self->items, self->items + self->landed, self->count * sizeof *self->items);
    self->landed = 0;
}

void cl_flights_release(cl_flights *self, const cl_batch_driver *cuda) {
    if (self->count)
        (void)CL_WITHOUT_GIL(land(self, cuda, self->count, cuda->cuEventSynchronize));
    cl_flights_trim(self);
    PyMem_Free(self->items);
    *self = (cl_flights){};
}

int cl_flights_traverse(const cl_flights *self, visitproc visit, void *arg) {
    for (size_t i = 0; i < self->count; i++)
        Py_VISIT(self->items[i].arrays);
    return 0;
}
