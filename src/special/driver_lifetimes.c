/* Ties the Python objects behind a callback to the stream, graph or library that will use them.

   Where the driver cannot take an object over, its keeper is never released: a leak is the lesser harm. */
#include "driver_special.h"

#include "callbacks.h"
#include "driver_relays.h"
#include "lifetimes.h"

/* A keeper for what a successful call retained. NULL if there is none to make, or with an exception. */
static void *invoke_with_keeper(cl_frame *frame) {
    PyObject *retained = cl_frame_retained(frame);
    void *keeper = retained ? cl_keeper_new(retained) : NULL;
    if (retained && !keeper)
        return NULL;
    if ((cl_frame_invoke(frame) < 0 || frame->status != CUDA_SUCCESS) && keeper) {
        cl_keeper_release(keeper);
        return NULL;
    }
    return keeper;
}

/* A user object passes from a graph to its clones and executable graphs, and outlasts their launches. */
static int give_to_graph(CUgraph graph, void *keeper) {
    __auto_type create = CL_FUNCTION(driver, cuUserObjectCreate);
    __auto_type retain = create ? CL_FUNCTION(driver, cuGraphRetainUserObject) : NULL;
    if (!retain)
        return -1;
    CUuserObject object;
    PyThreadState *thread = PyEval_SaveThread();
    if (create(&object, keeper, cl_keeper_release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) == CUDA_SUCCESS)
        retain(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    PyEval_RestoreThread(thread);
    return 0;
}

/* Releases the keeper once the stream has done the work that it has now. */
static int give_to_stream(CUstream stream, void *keeper) {
    /* The current ABI is of 12.3, and the work is queued already when a missing function is noticed. */
    __auto_type inspect =
        (PFN_cuStreamGetCaptureInfo_v11030)cl_symbol_address(CL_SYMBOL(driver, cuStreamGetCaptureInfo_v2));
    __auto_type enqueue = inspect ? CL_FUNCTION(driver, cuLaunchHostFunc) : NULL;
    if (!enqueue)
        return -1;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    CUgraph graph = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = inspect(stream, &capture, NULL, &graph, NULL, NULL);
    if (status == CUDA_SUCCESS && capture == CU_STREAM_CAPTURE_STATUS_NONE)
        enqueue(stream, cl_keeper_release, keeper);
    PyEval_RestoreThread(thread);
    return status == CUDA_SUCCESS && capture == CU_STREAM_CAPTURE_STATUS_ACTIVE ? give_to_graph(graph, keeper) : 0;
}

static int outcome_without_keeper(void) { return PyErr_Occurred() ? -1 : 0; }

int cl_driver_keep_with_stream(cl_frame *frame) {
    void *keeper = invoke_with_keeper(frame);
    return keeper ? give_to_stream(cl_frame_subject(frame), keeper) : outcome_without_keeper();
}

static int keep_with_graph(cl_frame *frame) {
    void *keeper = invoke_with_keeper(frame);
    return keeper ? give_to_graph(cl_frame_subject(frame), keeper) : outcome_without_keeper();
}

/* ---- Host nodes ---- */

/* The function and data in the node's parameters, which are the call's first struct. NULL for other types of node. */
static CUDA_HOST_NODE_PARAMS *host_call(const cl_frame *frame) {
    const cl_parameter *parameters = frame->function->parameters;
    int index = 0;
    while (parameters[index].type->form != CL_STRUCT)
        index++;
    if (parameters[index].type->size == sizeof(CUDA_HOST_NODE_PARAMS))
        return frame->values[index].p;
    CUgraphNodeParams *node = frame->values[index].p;
    return node->type == CU_GRAPH_NODE_TYPE_HOST ? (CUDA_HOST_NODE_PARAMS *)&node->host : NULL;
}

/* NULL before 13.1, or with an exception. The engine would ask the driver for a missing function each time. */
static __typeof__(&cuGraphNodeGetContainingGraph) graph_finder(void) {
    static _Atomic bool is_missing;
    if (is_missing)
        return NULL;
    __auto_type find = CL_FIND(driver, cuGraphNodeGetContainingGraph);
    if (!find && !PyErr_Occurred())
        is_missing = true;
    return find;
}

/* For a call that retains something and may make a host node. */
static int relay_if_needed(cl_frame *frame, CUDA_HOST_NODE_PARAMS *call) {
    if (graph_finder())
        return 0;
    PyObject *companions = PyErr_Occurred() ? NULL : PyDict_New();
    return cl_arena_keep(cl_frame_lasting_arena(frame), companions) < 0 ? -1 : cl_relay_insert(call, companions);
}

int cl_driver_keep_host_function(cl_frame *frame) {
    cl_value *function = &frame->values[frame->function->subject + 1], *data = function + 1;
    CUDA_HOST_NODE_PARAMS call = {(CUhostFn)function->p, data->p};
    if (cl_frame_retained(frame) && relay_if_needed(frame, &call) < 0)
        return -1;
    function->p = (void *)call.fn;
    data->p = call.userData;
    return cl_driver_keep_with_stream(frame);
}

int cl_driver_keep_with_new_node(cl_frame *frame) {
    CUDA_HOST_NODE_PARAMS *call = cl_frame_retained(frame) ? host_call(frame) : NULL;
    if (call && relay_if_needed(frame, call) < 0)
        return -1;
    int outcome = keep_with_graph(frame);
    /* What differs in the call's copy of the struct goes back to the caller's. */
    cl_relay_remove(call);
    return outcome;
}

/* Keeps each object once, however often it is given. The key has the address too, since a callable's data is a
   closure, and a new one each time. */
static int keep_once(PyObject *object, void *kept) {
    const cl_hold *hold = (cl_hold *)object;
    PyObject *key = Py_BuildValue("(KK)", (unsigned long long)hold->source, (unsigned long long)hold->span.address);
    int outcome = key && PyDict_SetDefault(kept, key, object) ? 0 : -1;
    Py_XDECREF(key);
    return outcome;
}

/* The successor lives with the node's relay. After a bare address with an integer there is none, and nothing tells
   when the successor may go. */
static int keep_with_predecessor(cl_frame *frame) {
    __auto_type read = CL_FUNCTION(driver, cuGraphHostNodeGetParams);
    if (!read)
        return -1;
    CUDA_HOST_NODE_PARAMS earlier = {0};
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = read(cl_frame_subject(frame), &earlier);
    PyEval_RestoreThread(thread);
    PyObject *kept = status == CUDA_SUCCESS ? cl_relay_companions(earlier) : NULL;
    CUDA_HOST_NODE_PARAMS *call = kept ? host_call(frame) : NULL;
    if (call && cl_relay_insert(call, kept) < 0)
        return -1;
    void *keeper = invoke_with_keeper(frame);
    cl_relay_remove(call);
    if (!keeper)
        return outcome_without_keeper();
    static PyObject *_Atomic orphans;
    if (!kept)
        kept = orphans ? orphans : cl_publish(&orphans, PyDict_New());
    if (kept && cl_arena_traverse(&frame->retained->arena, keep_once, kept) == 0)
        cl_keeper_release(keeper);
    return outcome_without_keeper();
}

int cl_driver_keep_with_node(cl_frame *frame) {
    if (!cl_frame_retained(frame))
        return cl_frame_invoke(frame);
    __auto_type find = graph_finder();
    if (!find)
        return PyErr_Occurred() ? -1 : keep_with_predecessor(frame);
    void *keeper = invoke_with_keeper(frame);
    if (!keeper)
        return outcome_without_keeper();
    CUgraph graph;
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = find(cl_frame_subject(frame), &graph);
    PyEval_RestoreThread(thread);
    return status == CUDA_SUCCESS ? give_to_graph(graph, keeper) : 0;
}

/* The parameters may go to another graph and outlast this one. */
int cl_driver_read_callback(cl_frame *frame) {
    if (cl_frame_invoke(frame) < 0)
        return -1;
    if (frame->status != CUDA_SUCCESS)
        return 0;
    cl_relay_remove(host_call(frame));
    return cl_struct_adopt_callbacks(frame->objects[frame->function->subject]);
}

/* ---- Recapture ---- */

static int retain_closures(cl_frame *frame, CUgraph graph);

static int retain_closures_of(cl_frame *frame, CUgraphNode node) {
    __auto_type get_type = CL_FUNCTION(driver, cuGraphNodeGetType);
    __auto_type get_child = get_type ? CL_FUNCTION(driver, cuGraphChildGraphNodeGetGraph) : NULL;
    __auto_type get_host = get_child ? CL_FUNCTION(driver, cuGraphHostNodeGetParams) : NULL;
    if (!get_host)
        return -1;
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUgraph child = NULL;
    CUDA_HOST_NODE_PARAMS host = {0};
    PyThreadState *thread = PyEval_SaveThread();
    get_type(node, &type);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH)
        get_child(node, &child);
    else if (type == CU_GRAPH_NODE_TYPE_HOST)
        get_host(node, &host);
    PyEval_RestoreThread(thread);
    if (cl_is_trampoline((void *)host.fn))
        return cl_frame_retain(frame, host.userData);
    return child ? retain_closures(frame, child) : 0;
}

static int retain_closures(cl_frame *frame, CUgraph graph) {
    __auto_type list = CL_FUNCTION(driver, cuGraphGetNodes);
    if (!list)
        return -1;
    size_t count = 0;
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = list(graph, NULL, &count);
    PyEval_RestoreThread(thread);
    if (status != CUDA_SUCCESS || !count)
        return 0;
    size_t room = count;
    CUgraphNode *nodes = (CUgraphNode *)cl_arena_allocate(&frame->arena, cl_times(room, sizeof(CUgraphNode)));
    if (!nodes)
        return -1;
    thread = PyEval_SaveThread();
    status = list(graph, nodes, &count);
    PyEval_RestoreThread(thread);
    for (size_t i = 0; status == CUDA_SUCCESS && i < Py_MIN(count, room); i++)
        if (retain_closures_of(frame, nodes[i]) < 0)
            return -1;
    return 0;
}

/* A recapture starts by releasing the graph's user objects, though its nodes still point at their closures, and a
   Python callback is shown those nodes. */
int cl_driver_recapture_with(cl_frame *frame, const void *callback) {
    if (cl_is_trampoline(callback) && retain_closures(frame, cl_frame_subject(frame)) < 0)
        return -1;
    return keep_with_graph(frame);
}

int cl_driver_begin_recapture(cl_frame *frame) {
    return cl_driver_recapture_with(frame, frame->values[frame->function->subject + 1].p);
}

/* ---- Executable graphs ---- */

/* What updates have brought to the executable graph `subject`: a dict from each node to what it uses now, and from
   None to a list of what was replaced since the last launch. A new reference; NULL if there is none to find or make,
   or with an exception. */
static PyObject *updates_of(const cl_frame *frame, bool makes) {
    uint32_t family = cl_subject_family(frame);
    PyObject *kept = cl_kept_with(family, cl_frame_subject(frame));
    PyObject *updates = kept ? PySequence_GetItem(kept, 0) : makes && !PyErr_Occurred() ? PyDict_New() : NULL;
    if (updates && !kept && cl_keep_with(family, cl_frame_subject(frame), updates) < 0)
        Py_CLEAR(updates);
    Py_XDECREF(kept);
    return updates;
}

static int record_update(PyObject *updates, void *node, PyObject *retained) {
    PyObject *key = PyLong_FromVoidPtr(node), *earlier = NULL, *replaced = NULL;
    int outcome = key ? PyDict_GetItemRef(updates, key, &earlier) : -1;
    if (earlier && earlier != Py_None) {
        replaced = PyObject_CallMethod(updates, "setdefault", "O[]", Py_None);
        outcome = replaced ? PyList_Append(replaced, earlier) : -1;
    }
    if (outcome >= 0)
        outcome = PyDict_SetItem(updates, key, retained ? retained : Py_None);
    Py_XDECREF(replaced);
    Py_XDECREF(earlier);
    Py_XDECREF(key);
    return outcome;
}

int cl_driver_update_executable(cl_frame *frame) {
    if (cl_frame_invoke(frame) < 0)
        return -1;
    if (frame->status != CUDA_SUCCESS)
        return 0;
    PyObject *retained = cl_frame_retained(frame), *updates = updates_of(frame, retained);
    int outcome = updates ? record_update(updates, frame->values[frame->function->subject + 1].p, retained)
                          : outcome_without_keeper();
    if (outcome < 0)
        Py_XINCREF(retained);
    Py_XDECREF(updates);
    return outcome;
}

/* An executable graph may be destroyed while it runs, so each launch holds what its updates brought. It also takes
   over what they replaced: a launch waits for all earlier ones, whoever made them. */
int cl_driver_launch_graph(cl_frame *frame) {
    PyObject *updates = updates_of(frame, false), *replaced = NULL;
    if (!updates)
        return PyErr_Occurred() ? -1 : cl_frame_invoke(frame);
    bool is_held = cl_frame_retain(frame, updates) == 0 && PyDict_GetItemRef(updates, Py_None, &replaced) >= 0 &&
                   (!replaced || cl_frame_retain(frame, replaced) == 0);
    void *keeper = is_held ? invoke_with_keeper(frame) : NULL;
    /* Another thread's launch may have come first. */
    if (keeper && replaced && PyDict_DelItem(updates, Py_None) < 0)
        PyErr_Clear();
    Py_XDECREF(replaced);
    Py_DECREF(updates);
    return keeper ? give_to_stream(frame->values[frame->function->subject + 1].p, keeper) : outcome_without_keeper();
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

int cl_driver_create_user_object(cl_frame *frame) {
    cl_value *data = &frame->values[frame->function->subject], *destroy = data + 1;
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
int cl_driver_load_library(cl_frame *frame) {
    const cl_value *end = frame->values + frame->function->count;
    bool has_options = end[-1].u || end[-4].u;
    return has_options ? cl_run_and_keep(frame) : cl_frame_invoke(frame);
}
