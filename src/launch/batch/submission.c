/* Takes a recording to the driver, as a graph or as plain launches, in the right context and order. */
#include "launch/batch/batch.h"

#include "launch/arrays/torch_tensors.h"
#include "launch/batch/refresh.h"

typedef struct {
    cl_batch *batch;
    cl_launch launch;
    const cl_kernel *leader;
    cl_graph *graph; /* or NULL */
    bool has_flight;
    CUdevice device;
    Py_ssize_t nodes_set; /* -1 for plain launches */
    size_t refused;       /* the entry whose launch the driver has refused */
} submission;

/* ---- Without the GIL ---- */

static bool is_prepared(submission *self, CUcontext context) {
    const cl_recording *recording = &self->batch->recording;
    if ((self->leader->context && self->leader->context != context) ||
        !cl_is_placed_here(&self->batch->cuda.ask, &self->launch.arrays, &self->device))
        return false;
    for (size_t i = 0; recording->needs_limits && i < recording->entry_count; i++)
        if (!cl_is_within_limits(recording->entries[i].kernel, &recording->entries[i].shape, self->device))
            return false;
    return true;
}

static int send_plainly(submission *self, CUstream stream) {
    const cl_recording *recording = &self->batch->recording;
    for (self->refused = 0; self->refused < recording->entry_count; self->refused++) {
        const cl_entry *entry = &recording->entries[self->refused];
        if (!cl_has_blocks(&entry->shape))
            continue;
        void **arguments = cl_entry_arguments(recording, entry, self->launch.arguments);
        int status = cl_send(self->batch->cuda.cuLaunchKernelEx, entry->kernel, &entry->shape, arguments, stream);
        if (status)
            return status;
    }
    return CUDA_SUCCESS;
}

/* Returns the driver's status, or with `must_ask` perhaps CL_NOT_PREPARED. Plain launches join a capture, and they
   stand in for a graph that the driver refuses: if one of them is at fault, it then tells which. */
static int send(submission *self, bool must_ask) {
    const cl_batch_driver *cuda = &self->batch->cuda;
    cl_recording *recording = &self->batch->recording;
    CUstream stream = self->launch.arrays.ordering.stream;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    cl_context context = {};
    cuda->ask.get_context(&context.handle);
    if (must_ask && !is_prepared(self, context.handle))
        return CL_NOT_PREPARED;
    bool runs_now = (self->graph || self->has_flight) && !cuda->cuStreamIsCapturing(stream, &capture) &&
                    capture == CU_STREAM_CAPTURE_STATUS_NONE && !cuda->cuCtxGetId(context.handle, &context.id);
    if (runs_now && self->graph)
        self->nodes_set = cl_graph_launch(self->graph, cuda, recording, context, stream, self->launch.arguments);
    recording->graph = self->nodes_set < 0 ? NULL : self->graph;
    int status = self->nodes_set < 0 ? send_plainly(self, stream) : CUDA_SUCCESS;
    if (runs_now && self->has_flight)
        cl_flights_mark(&self->batch->flights, cuda, context, stream);
    return status;
}

/* ---- With it ---- */

/* The launches before one that was refused have been made, so they too count as writes, and are ordered. */
static int finish(submission *self, int status) {
    const cl_launch_arrays *arrays = &self->launch.arrays;
    cl_batch *batch = self->batch;
    int outcome = cl_torch_note_writes(arrays) < 0 ? -1 : cl_order_after(&arrays->ordering);
    if (CL_LIKELY(status == CUDA_SUCCESS))
        return outcome;
    PyErr_Clear();
    cl_shelf_forget(&batch->shelf, &batch->cuda, &batch->recording, self->graph);
    const cl_entry *entry = &batch->recording.entries[self->refused];
    cl_launch_failed(entry->kernel, &entry->shape, self->device, status);
    return cl_entry_failed(&batch->recording, self->refused);
}

static int prepare_and_send(submission *self) {
    cl_recording *recording = &self->batch->recording;
    if (cl_check_device(self->leader, &self->launch.arrays, &self->device) < 0)
        return -1;
    for (size_t i = 0; i < recording->entry_count; i++) {
        cl_entry *entry = &recording->entries[i];
        if (cl_has_blocks(&entry->shape) && cl_raise_limits(entry->kernel, &entry->shape, self->device) < 0)
            return cl_entry_failed(recording, i);
    }
    return cl_order_before(&self->launch.arrays.ordering) < 0 ? -1 : finish(self, CL_WITHOUT_GIL(send(self, false)));
}

static int send_in_context(submission *self) {
    int status =
        cl_ordering_is_needed(&self->launch.arrays.ordering) ? CL_NOT_PREPARED : CL_WITHOUT_GIL(send(self, true));
    if (CL_LIKELY(status != CL_NOT_PREPARED))
        return finish(self, status);
    CUcontext context;
    if (cl_choose_context(self->leader, &self->launch, &context) < 0 || CL_DRIVER(cuCtxPushCurrent, context) < 0)
        return -1;
    int outcome = prepare_and_send(self);
    return CL_DRIVER_FINALLY(outcome, cuCtxPopCurrent, &context);
}

static CL_COLD int note(const submission *self, PyObject *notes) {
    PyObject *how = self->nodes_set < 0 ? PyUnicode_FromString("as plain launches")
                                        : PyUnicode_FromFormat("as a graph of %zu nodes, %zd of them set",
                                                               self->graph->count, self->nodes_set);
    PyObject *both = Py_BuildValue("(NK)", how, (unsigned long long)(uintptr_t)self->launch.arrays.ordering.stream);
    int outcome = both ? PyList_SetSlice(notes, 0, 0, both) : -1;
    Py_XDECREF(both);
    return outcome;
}

int cl_batch_submit(cl_batch *batch, bool reads_slots, PyObject *notes) {
    cl_recording *recording = &batch->recording;
    if (!recording->entry_count)
        return 0;
    if (!batch->cuda.is_loaded && !cl_batch_driver_load(&batch->cuda))
        return -1;
    alignas(16) char scratch[4096];
    submission self = {batch, .leader = recording->entries[recording->leader].kernel, .nodes_set = -1};
    cl_launch_start(self.leader, &self.launch, (cl_arena){scratch, scratch + sizeof scratch, NULL}, NULL);
    self.launch.arrays.ordering = batch->given;
    self.has_flight = batch->given.is_given && recording->use_count;
    bool failed = cl_refresh(recording, &self.launch, reads_slots) < 0 ||
                  cl_shelf_choose(&batch->shelf, &batch->cuda, recording, &self.graph) < 0 ||
                  (self.has_flight && cl_flights_add(&batch->flights, recording) < 0) || send_in_context(&self) < 0 ||
                  (CL_UNLIKELY(notes) && note(&self, notes) < 0);
    if (self.has_flight)
        cl_flights_trim(&batch->flights);
    if (self.launch.arrays.arena.entries)
        cl_arena_release(&self.launch.arrays.arena);
    return failed ? -1 : 0;
}
