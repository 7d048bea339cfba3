/* Keeps what a graph's host node calls alive: from when it is set until it is replaced, in each graph that has it. */
#include "driver/lifetimes.h"

#include "call/callbacks.h"

void *cl_driver_invoke_with_relay(cl_frame *frame, cl_host_call *call, cl_relay **relay) {
    *relay = call ? cl_relay_insert(frame, call) : NULL;
    if (call && !*relay)
        return NULL;
    void *keeper = cl_driver_invoke_with_keeper(frame, call ? (PyObject *)*relay : cl_frame_retained(frame));
    /* What differs in the call's copy of the struct goes back to the caller's. */
    if (call)
        *call = (*relay)->call;
    return keeper;
}

int cl_driver_keep_with_new_node(cl_frame *frame, CUgraph graph, cl_host_call *call) {
    cl_relay *relay;
    void *keeper = cl_driver_invoke_with_relay(frame, call, &relay);
    return keeper ? cl_driver_give_to_graph(graph, keeper, relay) : cl_outcome();
}

/* Finds the node's type, and its relay, which the frame keeps. That is NULL where it has none. */
static int inspect_node(cl_frame *frame, CUgraphNode node, CUgraphNodeType *type, cl_relay **relay) {
    auto get_type = CL_FUNCTION(driver, cuGraphNodeGetType);
    auto get_host = get_type ? CL_FUNCTION(driver, cuGraphHostNodeGetParams) : NULL;
    CUDA_HOST_NODE_PARAMS host = {};
    if (!get_host)
        return -1;
    *type = CU_GRAPH_NODE_TYPE_EMPTY;
    (void)CL_WITHOUT_GIL(get_type(node, type) || *type != CU_GRAPH_NODE_TYPE_HOST || get_host(node, &host));
    *relay = cl_relay_of((cl_host_call){host.fn, host.userData});
    return *relay ? cl_arena_keep(&frame->arena, Py_NewRef(*relay)) : 0;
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

int cl_driver_change_node(cl_frame *frame, CUgraphNode node, cl_host_call *call) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    cl_relay *earlier = NULL, *relay;
    if ((cl_relay_count || call) && inspect_node(frame, node, &type, &earlier) < 0)
        return -1;
    if (!earlier && !cl_frame_retained(frame))
        return cl_frame_invoke(frame);
    CUgraph graph = type == CU_GRAPH_NODE_TYPE_HOST ? cl_driver_graph_of(node) : NULL;
    if (!graph)
        return PyErr_Occurred() ? -1 : keep_for_good(frame);
    void *keeper = cl_driver_invoke_with_relay(frame, call, &relay);
    if (keeper ? cl_driver_give_to_graph(graph, keeper, relay) < 0 : cl_outcome() < 0)
        return -1;
    /* Its clones and executable graphs have references of their own. */
    if (frame->status == CUDA_SUCCESS && earlier && earlier->owner)
        (void)CL_STATUS(driver, cuGraphReleaseUserObject, graph, earlier->owner, 1);
    return cl_outcome();
}

/* The parameters may go to another graph and outlast this one. */
int cl_driver_read_callback(cl_frame *frame, cl_slot parameters) {
    if (cl_frame_invoke(frame) < 0)
        return -1;
    return frame->status == CUDA_SUCCESS ? cl_struct_adopt_callbacks(frame->objects[parameters.at]) : 0;
}

static int retain_relays(cl_frame *frame, CUgraph graph) {
    size_t room = 0;
    if (CL_STATUS(driver, cuGraphGetNodes, graph, NULL, &room) || !room)
        return cl_outcome();
    size_t count = room;
    CUgraphNode *nodes = (CUgraphNode *)cl_arena_allocate(&frame->arena, cl_times(room, sizeof(CUgraphNode)));
    if (!nodes || CL_STATUS(driver, cuGraphGetNodes, graph, nodes, &count))
        return cl_outcome();
    int outcome = 0;
    for (size_t i = 0; outcome == 0 && i < Py_MIN(count, room); i++) {
        CUgraphNodeType type;
        cl_relay *relay = NULL;
        CUgraph child = NULL;
        if ((outcome = inspect_node(frame, nodes[i], &type, &relay)) == 0 && relay) {
            relay->owner = NULL;
            outcome = cl_frame_retain(frame, (PyObject *)relay);
        } else if (outcome == 0 && type == CU_GRAPH_NODE_TYPE_GRAPH) {
            outcome = CL_STATUS(driver, cuGraphChildGraphNodeGetGraph, nodes[i], &child) ? cl_outcome()
                                                                                         : retain_relays(frame, child);
        }
    }
    return outcome;
}

/* A recapture starts by releasing the graph's user objects, though its nodes still point at their relays. */
int cl_driver_begin_recapture(cl_frame *frame, CUgraph graph) {
    if (cl_relay_count && retain_relays(frame, graph) < 0)
        return -1;
    void *keeper = cl_driver_invoke_with_keeper(frame, cl_frame_retained(frame));
    return keeper ? cl_driver_give_to_graph(graph, keeper, NULL) : cl_outcome();
}
