/* Keeps what an update puts in an executable graph's host node alive, whoever launches the graph.

   No user object can be given to an executable graph, so a dict that is kept with its handle has each node's relay.
   Its launches run in order, so a call of a relay proves that those which it replaced are done. Where no such call is
   in sight, the driver is made to tell: an upload waits for all earlier launches. */
#include "driver/lifetimes.h"

/* How many replaced relays may wait for a call of their successor. */
enum { MOST_WAITING = 3 };

typedef struct {
    __typeof__(&cuCtxGetId) get_id;
    __typeof__(&cuDeviceGetCount) count_devices;
    __typeof__(&cuDevicePrimaryCtxGetState) get_state;
    __typeof__(&cuDevicePrimaryCtxRetain) retain;
    __typeof__(&cuDevicePrimaryCtxRelease) release;
    __typeof__(&cuCtxPushCurrent) push;
    __typeof__(&cuCtxPopCurrent) pop;
    __typeof__(&cuThreadExchangeStreamCaptureMode) exchange_mode;
    __typeof__(&cuStreamCreate) create_stream;
    __typeof__(&cuStreamDestroy) destroy_stream;
    __typeof__(&cuGraphUpload) upload;
    __typeof__(&cuLaunchHostFunc) enqueue;
} functions;

static int find_functions(functions *cu) {
#define FIND(field, name) (cu->field = CL_FUNCTION(driver, name))
    bool has_all = FIND(get_id, cuCtxGetId) && FIND(count_devices, cuDeviceGetCount) &&
                   FIND(get_state, cuDevicePrimaryCtxGetState) && FIND(retain, cuDevicePrimaryCtxRetain) &&
                   FIND(release, cuDevicePrimaryCtxRelease) && FIND(push, cuCtxPushCurrent) &&
                   FIND(pop, cuCtxPopCurrent) && FIND(exchange_mode, cuThreadExchangeStreamCaptureMode) &&
                   FIND(create_stream, cuStreamCreate) && FIND(destroy_stream, cuStreamDestroy) &&
                   FIND(upload, cuGraphUpload) && FIND(enqueue, cuLaunchHostFunc);
#undef FIND
    return has_all ? 0 : -1;
}

/* ---- Waiting for the launches. None of this has the GIL. ---- */

/* An id, unlike a handle, can be compared after its context is destroyed. 0 stands for any. */
static CUstream stream_in(const functions *cu, unsigned long long context) {
    unsigned long long current = 0;
    CUstream stream = NULL;
    bool suits = cu->get_id(NULL, &current) == CUDA_SUCCESS && (!context || current == context);
    return suits && cu->create_stream(&stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS ? stream : NULL;
}

/* For a thread with another context or none, as a finalizer may run on. */
static CUstream stream_in_primary(const functions *cu, unsigned long long context) {
    CUstream stream = NULL;
    int count = 0, is_active = 0;
    unsigned flags;
    CUcontext primary;
    cu->count_devices(&count);
    for (CUdevice device = 0; !stream && device < count; device++) {
        if (cu->get_state(device, &flags, &is_active) != CUDA_SUCCESS || !is_active ||
            cu->retain(&primary, device) != CUDA_SUCCESS)
            continue;
        if (cu->push(primary) == CUDA_SUCCESS) {
            stream = stream_in(cu, context);
            cu->pop(&primary);
        }
        cu->release(device);
    }
    return stream;
}

/* A new stream that waits for all launches of the graph so far, or NULL. */
static CUstream stream_after_launches(const functions *cu, CUgraphExec executable, unsigned long long context) {
    /* In any other mode these calls might invalidate someone's capture. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cu->exchange_mode(&mode);
    CUstream stream = stream_in(cu, context);
    stream = stream ? stream : stream_in_primary(cu, context);
    if (stream && cu->upload(executable, stream) != CUDA_SUCCESS) {
        cu->destroy_stream(stream);
        stream = NULL;
    }
    cu->exchange_mode(&mode);
    return stream;
}

/* Ends such a stream. `keeper` may be NULL. */
static void release_after(const functions *cu, CUstream stream, void *keeper) {
    if (keeper)
        cu->enqueue(stream, cl_keeper_release, keeper);
    cu->destroy_stream(stream);
}

/* ---- The dict: each node's relay, and under None the id of the graph's context ---- */

static PyObject *new_updates(const functions *cu) {
    unsigned long long context = 0;
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = cu->get_id(NULL, &context);
    PyEval_RestoreThread(thread);
    return Py_BuildValue("{OK}", Py_None, status == CUDA_SUCCESS ? context : 0);
}

/* Borrowed from the frame. NULL if there is none to find or make, or with an exception. */
static PyObject *updates_of(cl_frame *frame, bool makes, functions *cu) {
    uint32_t family = cl_subject_family(frame);
    PyObject *kept = cl_kept_with(family, cl_frame_subject(frame)), *updates = NULL;
    if ((kept || (makes && !PyErr_Occurred())) && find_functions(cu) == 0)
        updates = kept ? PySequence_GetItem(kept, 0) : new_updates(cu);
    if (updates && !kept && cl_keep_with(family, cl_frame_subject(frame), updates) < 0)
        Py_CLEAR(updates);
    Py_XDECREF(kept);
    return updates && cl_arena_keep(&frame->arena, updates) == 0 ? updates : NULL;
}

static unsigned long long context_of(PyObject *updates) {
    return PyLong_AsUnsignedLongLong(PyDict_GetItem(updates, Py_None));
}

/* Returns 1 if the relay will be released, 0 if the driver cannot tell when, or -1 with an exception. */
static int retire(const functions *cu, CUgraphExec executable, unsigned long long context, PyObject *relay) {
    void *keeper = cl_keeper_new(relay);
    if (!keeper)
        return -1;
    PyThreadState *thread = PyEval_SaveThread();
    CUstream stream = stream_after_launches(cu, executable, context);
    if (stream)
        release_after(cu, stream, keeper);
    else
        cl_keeper_release(keeper);
    PyEval_RestoreThread(thread);
    return stream != NULL;
}

/* `relay` is NULL where the node now has a plain address. On a failure the earlier relay stays in the dict. */
static int replace(const functions *cu, CUgraphExec executable, PyObject *updates, PyObject *node, cl_relay *relay) {
    PyObject *earlier;
    int outcome = PyDict_GetItemRef(updates, node, &earlier);
    unsigned depth = earlier && ((cl_relay *)earlier)->replaced ? ((cl_relay *)earlier)->depth + 1 : 1;
    int is_retired =
        earlier && (!relay || depth > MOST_WAITING) ? retire(cu, executable, context_of(updates), earlier) : 0;
    if (earlier && relay && !is_retired) {
        void *keeper = cl_keeper_new(earlier);
        relay->depth = depth;
        relay->replaced = keeper;
        outcome = keeper ? 0 : -1;
    }
    if (outcome >= 0 && is_retired >= 0)
        outcome = relay        ? PyDict_SetItem(updates, node, (PyObject *)relay)
                  : is_retired ? PyDict_DelItem(updates, node)
                               : 0;
    Py_XDECREF(earlier);
    return outcome < 0 || is_retired < 0 ? -1 : 0;
}

int cl_driver_update_executable(cl_frame *frame) {
    cl_relay *relay;
    void *keeper = cl_driver_invoke_with_relay(frame, &relay);
    if (!keeper && (PyErr_Occurred() || frame->status != CUDA_SUCCESS))
        return cl_outcome();
    functions cu;
    PyObject *updates = updates_of(frame, relay != NULL, &cu);
    PyObject *node = updates ? PyLong_FromVoidPtr(frame->values[frame->function->subject + 1].p) : NULL;
    int outcome = node ? replace(&cu, cl_frame_subject(frame), updates, node, relay) : cl_outcome();
    Py_XDECREF(node);
    if (keeper && outcome == 0)
        cl_keeper_drop(keeper);
    return outcome;
}

/* It may be destroyed while it runs. */
int cl_driver_destroy_executable(cl_frame *frame) {
    functions cu;
    PyObject *updates = updates_of(frame, false, &cu);
    void *keeper = updates ? cl_keeper_new(updates) : NULL;
    if (!keeper)
        return PyErr_Occurred() ? -1 : cl_frame_invoke(frame);
    unsigned long long context = context_of(updates);
    PyThreadState *thread = PyEval_SaveThread();
    CUstream stream = stream_after_launches(&cu, cl_frame_subject(frame), context);
    PyEval_RestoreThread(thread);
    int outcome = cl_run_and_release(frame);
    bool is_destroyed = outcome == 0 && frame->status == CUDA_SUCCESS;
    if (!is_destroyed)
        cl_keeper_drop(keeper);
    thread = PyEval_SaveThread();
    if (stream)
        release_after(&cu, stream, is_destroyed ? keeper : NULL);
    PyEval_RestoreThread(thread);
    return outcome;
}
