/* Ties the Python objects behind a callback to the stream, graph, user object or library that will use them.

   Where the driver cannot take an object over, its keeper is never released: a leak is the lesser harm. */
#include "driver/lifetimes.h"

void *cl_driver_invoke_with_keeper(cl_frame *frame, PyObject *object) {
    void *keeper = object ? cl_keeper_new(object) : NULL;
    if (object && !keeper)
        return NULL;
    if ((cl_frame_invoke(frame) < 0 || frame->status != CUDA_SUCCESS) && keeper) {
        cl_keeper_drop(keeper);
        return NULL;
    }
    return keeper;
}

int cl_driver_give_to_graph(CUgraph graph, void *keeper, cl_relay *relay) {
    CUuserObject object = NULL;
    if (!CL_STATUS(driver, cuUserObjectCreate, &object, keeper, cl_keeper_release, 1,
                   CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) &&
        !CL_STATUS(driver, cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE) && relay)
        relay->owner = object;
    return cl_outcome();
}

/* Releases the keeper once the stream has done the work that it has now. */
static int give_to_stream(CUstream stream, void *keeper, cl_relay *relay) {
    /* The current ABI is of 12.3, and the work is queued already when a missing function is noticed. */
    auto inspect = (PFN_cuStreamGetCaptureInfo_v11030)cl_symbol_address(CL_SYMBOL(driver, cuStreamGetCaptureInfo_v2));
    auto enqueue = inspect ? CL_FUNCTION(driver, cuLaunchHostFunc) : NULL;
    if (!enqueue)
        return -1;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    CUgraph graph = NULL;
    bool failed =
        CL_WITHOUT_GIL(inspect(stream, &capture, NULL, &graph, NULL, NULL) ||
                       (capture == CU_STREAM_CAPTURE_STATUS_NONE && enqueue(stream, cl_keeper_release, keeper)));
    return !failed && capture == CU_STREAM_CAPTURE_STATUS_ACTIVE ? cl_driver_give_to_graph(graph, keeper, relay) : 0;
}

int cl_driver_keep_with_stream(cl_frame *frame, CUstream stream) {
    void *keeper = cl_driver_invoke_with_keeper(frame, cl_frame_retained(frame));
    return keeper ? give_to_stream(stream, keeper, NULL) : cl_outcome();
}

/* It gets a relay since the stream may be in capture, which makes a node of it. */
int cl_driver_keep_host_function(cl_frame *frame, CUstream stream, cl_slot function, cl_slot data) {
    if (!cl_frame_retained(frame))
        return cl_frame_invoke(frame);
    cl_host_call call = {(CUhostFn)frame->values[function.at].p, frame->values[data.at].p};
    cl_relay *relay = cl_relay_insert(frame, &call);
    frame->values[function.at].p = (void *)call.function;
    frame->values[data.at].p = call.data;
    void *keeper = relay ? cl_driver_invoke_with_keeper(frame, (PyObject *)relay) : NULL;
    return keeper ? give_to_stream(stream, keeper, relay) : cl_outcome();
}

/* ---- User objects and libraries ---- */

typedef struct {
    CUhostFn destroy;
    void *data, *keeper;
} user_object;

static void destroy_user_object(void *pointer) {
    user_object *object = pointer;
    object->destroy(object->data);
    cl_keeper_release(object->keeper);
}

int cl_driver_create_user_object(cl_frame *frame, cl_slot data_slot, cl_slot destroy_slot) {
    cl_value *data = &frame->values[data_slot.at], *destroy = &frame->values[destroy_slot.at];
    PyObject *retained = cl_frame_retained(frame);
    if (!retained || !destroy->p)
        return cl_frame_invoke(frame);
    user_object *object = cl_arena_allocate(cl_frame_lasting_arena(frame), sizeof *object);
    void *keeper = object ? cl_keeper_new(retained) : NULL;
    if (!keeper)
        return -1;
    *object = (user_object){(CUhostFn)destroy->p, data->p, keeper};
    data->p = object;
    destroy->p = (void *)destroy_user_object;
    int outcome = cl_frame_invoke(frame);
    if (outcome < 0 || frame->status != CUDA_SUCCESS)
        cl_keeper_release(keeper);
    return outcome;
}

/* Without options the driver has copied all that it needs, and the image can go. */
int cl_driver_load_library(cl_frame *frame, cl_slot library, bool has_options) {
    return has_options ? cl_run_and_keep(frame, library) : cl_frame_invoke(frame);
}
