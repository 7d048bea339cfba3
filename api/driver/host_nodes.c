/* Keeps what a graph's host node calls alive: from when it is set until it is replaced, in each graph that has it. */
#include "driver/lifetimes.h"

#include "call/callbacks.h"

/* The function and data in the node's parameters, which are the call's first struct. NULL for other types of node. */
static cl_host_call *host_call(const cl_frame *frame) {
    const cl_parameter *parameters = frame->function->parameters;
    int index = 0;
    while (parameters[index].type->form != CL_STRUCT)
        index++;
    if (parameters[index].type->size == sizeof(CUDA_HOST_NODE_PARAMS))
        return frame->values[index].p;
    CUgraphNodeParams *node = frame->values[index].p;
    return node->type == CU_GRAPH_NODE_TYPE_HOST ? (cl_host_call *)&node->host : NULL;
}

void *cl_driver_invoke_with_relay(cl_frame *frame, cl_relay **relay) {
    PyObject *retained = cl_frame_retained(frame);
    cl_host_call *call = retained ? host_call(frame) : NULL;
    *relay = call ? cl_relay_insert(frame, call) : NULL;
    if (call && !*relay)
        return NULL;
    void *keeper = cl_driver_invoke_with_keeper(frame, call ? (PyObject *)*relay : retained);
    /* What differs in the call's copy of the struct goes back to the caller's. */
    if (call)
        *call = (*relay)->call;
    return keeper;
}

int cl_driver_keep_with_new_node(cl_frame *frame) {
    cl_relay *relay;
    void *keeper = cl_driver_invoke_with_relay(frame, &relay);
    return keeper ? cl_driver_give_to_graph(cl_frame_subject(frame), keeper, relay) : cl_outcome();
}

/* The node's relay, which the frame keeps, or its child graph. Either stays NULL where it has none. */
static int inspect_node(cl_frame *frame, CUgraphNode node, cl_relay **relay, CUgraph *child) {
    __auto_type get_type = CL_FUNCTION(driver, cuGraphNodeGetType);
    __auto_type get_child = get_type ? CL_FUNCTION(driver, cuGraphChildGraphNodeGetGraph) : NULL;
    __auto_type get_host = get_child ? CL_FUNCTION(driver, cuGraphHostNodeGetParams) : NULL;
    if (!get_host)
        return -1;
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUDA_HOST_NODE_PARAMS host = {0};
    PyThreadState *thread = PyEval_SaveThread();
    get_type(node, &type);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH && child)
        get_child(node, child);
    else if (type == CU_GRAPH_NODE_TYPE_HOST)
        get_host(node, &host);
    PyEval_RestoreThread(thread);
    *relay = cl_relay_of((cl_host_call){host.fn, host.userData});
    return *relay ? cl_arena_keep(&frame->arena, Py_NewRef(*relay)) : 0;
}

/* Its clones and executable graphs have references of their own. */
static int take_from_graph(CUgraph graph, const cl_relay *relay) {
    CUuserObject object = relay ? relay->owner : NULL;
    __auto_type release = object ? CL_FUNCTION(driver, cuGraphReleaseUserObject) : NULL;
    if (!release)
        return cl_outcome();
    PyThreadState *thread = PyEval_SaveThread();
    release(graph, object, 1);
    PyEval_RestoreThread(thread);
    return 0;
}

/* The key has the address too, since a callable's data is a closure, and a new one each time. */
static int keep_once(PyObject *object, void *kept) {
    const cl_hold *hold = (cl_hold *)object;
    PyObject *key = Py_BuildValue("(KK)", (unsigned long long)hold->source, (unsigned long long)hold->span.address);
    int outcome = key && PyDict_SetDefault(kept, key, object) ? 0 : -1;
    Py_XDECREF(key);
    return outcome;
}

/* Without the node's graph nothing tells when its objects may go. Each is kept once, however often it is given. */
static int keep_for_good(cl_frame *frame) {
    static PyObject *_Atomic orphans;
    void *keeper = cl_driver_invoke_with_keeper(frame, cl_frame_retained(frame));
    PyObject *kept = !keeper ? NULL : orphans ? orphans : cl_publish(&orphans, PyDict_New());
    if (kept && cl_arena_traverse(&frame->retained->arena, keep_once, kept) == 0)
        cl_keeper_release(keeper);
    return cl_outcome();
}

int cl_driver_change_node(cl_frame *frame) {
    CUgraphNode node = cl_frame_subject(frame);
    cl_relay *earlier = NULL, *relay;
    if (cl_relay_count && inspect_node(frame, node, &earlier, NULL) < 0)
        return -1;
    if (!earlier && !cl_frame_retained(frame))
        return cl_frame_invoke(frame);
    CUgraph graph = cl_driver_graph_of(&frame->arena, node);
    if (!graph)
        return PyErr_Occurred() ? -1 : keep_for_good(frame);
    void *keeper = cl_driver_invoke_with_relay(frame, &relay);
    if (keeper ? cl_driver_give_to_graph(graph, keeper, relay) < 0 : cl_outcome() < 0)
        return -1;
    return frame->status == CUDA_SUCCESS ? take_from_graph(graph, earlier) : 0;
}

/* The parameters may go to another graph and outlast this one. */
int cl_driver_read_callback(cl_frame *frame) {
    if (cl_frame_invoke(frame) < 0)
        return -1;
    return frame->status == CUDA_SUCCESS ? cl_struct_adopt_callbacks(frame->objects[frame->function->subject]) : 0;
}

static int retain_relays(cl_frame *frame, CUgraph graph) {
    CUgraphNode *nodes;
    size_t count;
    int outcome = cl_driver_list_nodes(&frame->arena, graph, &nodes, &count);
    for (size_t i = 0; outcome == 0 && i < count; i++) {
        cl_relay *relay = NULL;
        CUgraph child = NULL;
        if ((outcome = inspect_node(frame, nodes[i], &relay, &child)) == 0 && relay) {
            relay->owner = NULL;
            outcome = cl_frame_retain(frame, (PyObject *)relay);
        } else if (child) {
            outcome = retain_relays(frame, child);
        }
    }
    return outcome;
}

/* A recapture starts by releasing the graph's user objects, though its nodes still point at their relays. */
int cl_driver_begin_recapture(cl_frame *frame) {
    if (cl_relay_count && retain_relays(frame, cl_frame_subject(frame)) < 0)
        return -1;
    void *keeper = cl_driver_invoke_with_keeper(frame, cl_frame_retained(frame));
    return keeper ? cl_driver_give_to_graph(cl_frame_subject(frame), keeper, NULL) : cl_outcome();
}
