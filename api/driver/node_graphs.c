/* Which graph a node is in. From 13.1 the driver tells. Before that, the calls that hand out nodes leave a note, which
   is believed only while its graph has not been destroyed and still lists the node. */
#include "driver/lifetimes.h"

#include "call/kinds/kinds.h"
#include "call/registry.h"

/* NULL before 13.1. The engine would ask the driver for a missing function each time. */
static __typeof__(&cuGraphNodeGetContainingGraph) graph_finder(void) {
    static _Atomic bool is_missing;
    __auto_type find = is_missing ? NULL : CL_FIND(driver, cuGraphNodeGetContainingGraph);
    if (!find && !is_missing) {
        PyErr_Clear();
        is_missing = true;
    }
    return find;
}

/* ---- An open hash table that only grows. The driver reuses addresses, which bounds it. ---- */

typedef struct {
    CUgraphNode node;
    CUgraph graph;
} note;

/* Any object will do for the critical section. */
#define NOTES_LOCK ((PyObject *)&cl_handle_type)

static note *notes;
static size_t used;
static int bits;

static note *place_of(CUgraphNode node) {
    size_t slot = cl_scatter((uintptr_t)node, bits), mask = ((size_t)1 << bits) - 1;
    while (notes[slot].node && notes[slot].node != node)
        slot = (slot + 1) & mask;
    return &notes[slot];
}

static void grow(void) {
    enum { FIRST_BITS = 8 };
    note *earlier = notes, *larger = PyMem_RawCalloc((size_t)1 << (bits ? bits + 1 : FIRST_BITS), sizeof *larger);
    if (!larger)
        return;
    size_t size = earlier ? (size_t)1 << bits : 0;
    notes = larger;
    bits = bits ? bits + 1 : FIRST_BITS;
    for (size_t i = 0; i < size; i++)
        if (earlier[i].node)
            *place_of(earlier[i].node) = earlier[i];
    PyMem_RawFree(earlier);
}

/* Without memory for it there is no note, and the graph is not known. */
static void write_note(CUgraphNode node, CUgraph graph) {
    if (2 * (used + 1) > (size_t)1 << bits)
        grow();
    note *place = notes ? place_of(node) : NULL;
    if (place && (place->node || 2 * (used + 1) <= (size_t)1 << bits)) {
        used += !place->node;
        *place = (note){node, graph};
    }
}

static CUgraph noted_graph(CUgraphNode node) {
    CUgraph graph;
    Py_BEGIN_CRITICAL_SECTION(NOTES_LOCK);
    graph = notes ? place_of(node)->graph : NULL;
    Py_END_CRITICAL_SECTION();
    return graph;
}

/* ---- Hooks ---- */

static void note_output(const cl_frame *frame, const cl_parameter *output, int index) {
    const cl_parameter *origin = &frame->function->parameters[output->second];
    const cl_type *item = output->type->form == CL_ARRAY ? output->type->item : output->type;
    CUgraph graph = (origin->result >= 0 ? frame->cells : frame->values)[output->second].p;
    if (origin->type->family == item->family)
        graph = noted_graph((CUgraphNode)graph);
    else if (cl_registry_find(&cl_driver_library, graph) != CL_LIVE)
        cl_registry_mark(&cl_driver_library, graph, CL_LIVE);
    bool is_borrowed = output->kind == &cl_kind_borrowed_out;
    const CUgraphNode *nodes = (is_borrowed ? frame->cells : frame->values)[index].p;
    uint64_t count = is_borrowed                      ? output->filled(frame->values)
                     : output->type->form == CL_ARRAY ? frame->sizes[index]
                                                      : 1;
    Py_BEGIN_CRITICAL_SECTION(NOTES_LOCK);
    for (uint64_t i = 0; nodes && i < count && nodes[i]; i++)
        write_note(nodes[i], graph);
    Py_END_CRITICAL_SECTION();
}

void cl_driver_note_nodes(cl_frame *frame) {
    for (int i = 0; !graph_finder() && i < frame->function->count; i++) {
        const cl_parameter *parameter = &frame->function->parameters[i];
        if (parameter->result >= 0 && parameter->second >= 0)
            note_output(frame, parameter, i);
    }
}

void cl_driver_forget_graph(CUgraph graph) {
    if (cl_registry_find(&cl_driver_library, graph) == CL_LIVE)
        cl_registry_mark(&cl_driver_library, graph, CL_DESTROYED);
}

int cl_driver_list_nodes(cl_arena *arena, CUgraph graph, CUgraphNode **nodes, size_t *count) {
    __auto_type list = CL_FUNCTION(driver, cuGraphGetNodes);
    size_t room = *count = 0;
    if (!list)
        return -1;
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = list(graph, NULL, &room);
    PyEval_RestoreThread(thread);
    if (status != CUDA_SUCCESS || !room)
        return 0;
    if (!(*nodes = (CUgraphNode *)cl_arena_allocate(arena, cl_times(room, sizeof(CUgraphNode)))))
        return -1;
    *count = room;
    thread = PyEval_SaveThread();
    status = list(graph, *nodes, count);
    PyEval_RestoreThread(thread);
    *count = status == CUDA_SUCCESS ? Py_MIN(*count, room) : 0;
    return 0;
}

CUgraph cl_driver_graph_of(cl_arena *arena, CUgraphNode node) {
    __auto_type find = graph_finder();
    CUgraph graph = find ? NULL : noted_graph(node);
    if (find) {
        PyThreadState *thread = PyEval_SaveThread();
        CUresult status = find(node, &graph);
        PyEval_RestoreThread(thread);
        return status == CUDA_SUCCESS ? graph : NULL;
    }
    CUgraphNode *nodes = NULL;
    size_t count = 0;
    if (cl_registry_find(&cl_driver_library, graph) == CL_LIVE &&
        cl_driver_list_nodes(arena, graph, &nodes, &count) < 0)
        return NULL;
    while (count && nodes[count - 1] != node)
        count--;
    return count ? graph : NULL;
}
