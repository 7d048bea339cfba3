/* Keeps what an update puts in an executable graph's host node alive, whoever launches the graph.

   No user object can be given to an executable graph, so a dict that is kept with its handle has each node's relay.
   Its launches run in order, so a call of a relay proves that those which it replaced are done. Where no such call is
   in sight, the driver is made to tell: an upload waits for all earlier launches. */
#include "driver/lifetimes.h"

/* How many replaced relays may wait for a call of their successor. */
constexpr int MOST_WAITING = 3;

#define CALL(name, ...) CL_STATUS(driver, name, __VA_ARGS__)

/* ---- Waiting for the launches ---- */

/* An id, unlike a handle, can be compared after its context is destroyed. 0 stands for any. */
static CUstream stream_in(unsigned long long context) {
    unsigned long long current = 0;
    CUstream stream = NULL;
    bool suits = !CALL(cuCtxGetId, NULL, &current) && (!context || current == context);
    return suits && !CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING) ? stream : NULL;
}

/* For a thread with another context or none, as a finalizer may run on. */
static CUstream stream_in_primary(unsigned long long context) {
    CUstream stream = NULL;
    int count = 0, is_active = 0;
    unsigned flags;
    CUcontext primary;
    CALL(cuDeviceGetCount, &count);
    for (CUdevice device = 0; !stream && device < count; device++) {
        if (CALL(cuDevicePrimaryCtxGetState, device, &flags, &is_active) || !is_active ||
            CALL(cuDevicePrimaryCtxRetain, &primary, device))
            continue;
        if (!CALL(cuCtxPushCurrent, primary)) {
            stream = stream_in(context);
            CALL(cuCtxPopCurrent, &primary);
        }
        CALL(cuDevicePrimaryCtxRelease, device);
    }
    return stream;
}

/* A new stream that waits for all launches of the graph so far, or NULL. */
static CUstream stream_after_launches(CUgraphExec executable, PyObject *updates) {
    unsigned long long context = PyLong_AsUnsignedLongLong(PyDict_GetItem(updates, Py_None));
    /* In any other mode these calls might invalidate someone's capture. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CALL(cuThreadExchangeStreamCaptureMode, &mode);
    CUstream stream = stream_in(context);
    stream = stream ? stream : stream_in_primary(context);
    if (stream && CALL(cuGraphUpload, executable, stream)) {
        CALL(cuStreamDestroy, stream);
        stream = NULL;
    }
    CALL(cuThreadExchangeStreamCaptureMode, &mode);
    return stream;
}

/* Ends such a stream. `keeper` may be NULL. */
static void release_after(CUstream stream, void *keeper) {
    if (keeper)
        CALL(cuLaunchHostFunc, stream, cl_keeper_release, keeper);
    CALL(cuStreamDestroy, stream);
}

/* ---- The dict: each node's relay, and under None the id of the graph's context ---- */

static PyObject *new_updates(void) {
    unsigned long long context = 0;
    int status = CALL(cuCtxGetId, NULL, &context);
    return status == CL_NOT_LOADED ? NULL : Py_BuildValue("{OK}", Py_None, status ? 0 : context);
}

/* Borrowed from the frame. NULL if there is none to find or make, or with an exception. */
static PyObject *updates_of(cl_frame *frame, cl_slot executable, bool makes) {
    uint32_t family = cl_frame_family(frame, executable);
    PyObject *kept = cl_kept_with(family, frame->values[executable.at].p);
    PyObject *updates = kept ? PySequence_GetItem(kept, 0) : makes && !PyErr_Occurred() ? new_updates() : NULL;
    if (updates && !kept && cl_keep_with(family, frame->values[executable.at].p, updates) < 0)
        Py_CLEAR(updates);
    Py_XDECREF(kept);
    return updates && cl_arena_keep(&frame->arena, updates) == 0 ? updates : NULL;
}

/* Returns 1 if the relay will be released, 0 if the driver cannot tell when, or -1 with an exception. */
static int retire(CUgraphExec executable, PyObject *updates, PyObject *relay) {
    void *keeper = cl_keeper_new(relay);
    if (!keeper)
        return -1;
    CUstream stream = stream_after_launches(executable, updates);
    if (stream)
        release_after(stream, keeper);
    else
        cl_keeper_drop(keeper);
    return PyErr_Occurred() ? -1 : stream != NULL;
}

/* `relay` is NULL where the node now has a plain address. On a failure the earlier relay stays in the dict. */
static int replace(CUgraphExec executable, PyObject *updates, PyObject *node, cl_relay *relay) {
    PyObject *earlier;
    int outcome = PyDict_GetItemRef(updates, node, &earlier);
    unsigned depth = earlier && ((cl_relay *)earlier)->replaced ? ((cl_relay *)earlier)->depth + 1 : 1;
    int is_retired = earlier && (!relay || depth > MOST_WAITING) ? retire(executable, updates, earlier) : 0;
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

int cl_driver_update_executable(cl_frame *frame, cl_slot executable, CUgraphNode node, cl_host_call *call) {
    cl_relay *relay;
    void *keeper = cl_driver_invoke_with_relay(frame, call, &relay);
    if (!keeper && (PyErr_Occurred() || frame->status != CUDA_SUCCESS))
        return cl_outcome();
    PyObject *updates = updates_of(frame, executable, relay != NULL);
    PyObject *key = updates ? PyLong_FromVoidPtr(node) : NULL;
    int outcome = key ? replace(frame->values[executable.at].p, updates, key, relay) : cl_outcome();
    Py_XDECREF(key);
    if (keeper && outcome == 0)
        cl_keeper_drop(keeper);
    return outcome;
}

/* It may be destroyed while it runs. */
int cl_driver_destroy_executable(cl_frame *frame, cl_slot executable) {
    PyObject *updates = updates_of(frame, executable, false);
    void *keeper = updates ? cl_keeper_new(updates) : NULL;
    if (!keeper)
        return PyErr_Occurred() ? -1 : cl_frame_invoke(frame);
    CUstream stream = stream_after_launches(frame->values[executable.at].p, updates);
    int outcome = PyErr_Occurred() ? -1 : cl_run_and_release(frame, executable);
    bool is_destroyed = outcome == 0 && frame->status == CUDA_SUCCESS;
    if (!is_destroyed)
        cl_keeper_drop(keeper);
    if (stream)
        release_after(stream, is_destroyed ? keeper : NULL);
    return cl_outcome();
}
