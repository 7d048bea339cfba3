/* Builds a graph from a recording, and sets the nodes that differ from one. */
#include "launch/batch/graph.h"

/* How often the driver may refuse a graph whose launches it takes one by one, before it is not asked again; and how
   many launches in a row in another context move a graph there. */
constexpr unsigned MOST_FAILURES = 3;
constexpr unsigned MOST_MISSES = 4;

/* Goes through the entries that have blocks, beside their nodes. */
// NOLINTBEGIN(bugprone-macro-parentheses): it declares
#define FOR_EACH(entry, node, recording, graph)                                                                        \
    auto node = &(graph)->nodes[0];                                                                                    \
    for (cl_entry *entry = (recording)->entries, *end = entry + (recording)->entry_count; entry != end;                \
         node += cl_has_blocks(&entry->shape), entry++)                                                                \
        if (cl_has_blocks(&entry->shape))
// NOLINTEND(bugprone-macro-parentheses)

cl_graph *cl_graph_new(const cl_recording *recording, size_t count) {
    cl_graph *self = PyMem_Calloc(1, sizeof *self + count * sizeof(cl_node) + recording->byte_count);
    if (!self)
        return (cl_graph *)PyErr_NoMemory();
    self->count = count;
    FOR_EACH(entry, node, recording, self) {
        *node = (cl_node){entry->kernel, (char *)(self->nodes + count) + entry->offset, entry->shape};
        Py_INCREF(entry->kernel);
    }
    return self;
}

bool cl_graph_fits(const cl_graph *self, const cl_recording *recording) {
    FOR_EACH(entry, node, recording, self) {
        if (node == self->nodes + self->count || node->kernel != entry->kernel ||
            !cl_shapes_share_node(&node->shape, &entry->shape))
            return false;
    }
    return node == self->nodes + self->count;
}

/* The driver frees one that is still running when it ends. */
static int destroy(cl_graph *self, const cl_batch_driver *cuda) {
    if (self->source && cl_context_lives(cuda, self->context))
        CL_BESIDE_CAPTURES(cuda, {
            if (self->executable)
                cuda->cuGraphExecDestroy(self->executable);
            cuda->cuGraphDestroy(self->source);
        });
    self->source = NULL;
    self->executable = NULL;
    return 0;
}

void cl_graph_free(cl_graph *self, const cl_batch_driver *cuda) {
    if (self->source)
        (void)CL_WITHOUT_GIL(destroy(self, cuda));
    for (size_t i = 0; i < self->count; i++)
        Py_DECREF(self->nodes[i].kernel);
    PyMem_Free(self);
}

/* Makes the node's copy that of the entry, and gives what the driver needs for the same. */
CL_INLINE CUDA_KERNEL_NODE_PARAMS adopt(cl_node *node, const cl_recording *recording, const cl_entry *entry,
                                        void **arguments) {
    const cl_shape *shape = &entry->shape;
    node->shape = *shape;
    memcpy(node->bytes, recording->bytes + entry->offset, entry->kernel->block_size);
    return (CUDA_KERNEL_NODE_PARAMS){node->function,  shape->grid[0],  shape->grid[1],
                                     shape->grid[2],  shape->block[0], shape->block[1],
                                     shape->block[2], shape->shared,   cl_entry_arguments(recording, entry, arguments)};
}

/* A programmatic launch is an edge in a graph. The first node has none, and so waits for all that is before it. */
static bool add_node(cl_graph *self, const cl_batch_driver *cuda, cl_node *node,
                     const CUDA_KERNEL_NODE_PARAMS *params) {
    const CUgraphNode *before = node == self->nodes ? NULL : &node[-1].handle;
    bool overlaps = before && node->shape.is_programmatic;
    if (cuda->cuGraphAddKernelNode(&node->handle, self->source, overlaps ? NULL : before, before && !overlaps, params))
        return false;
    CUlaunchAttribute attributes[3];
    for (unsigned i = cl_attributes_of(&node->shape, attributes); i--;)
        if (attributes[i].id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
            cuda->cuGraphKernelNodeSetAttribute(node->handle, attributes[i].id, &attributes[i].value))
            return false;
    CUgraphEdgeData edge = {CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    return !overlaps || !cuda->cuGraphAddDependencies_v2(self->source, before, &node->handle, &edge, 1);
}

static Py_ssize_t build(cl_graph *self, const cl_batch_driver *cuda, const cl_recording *recording, void **arguments) {
    CUgraph source = NULL;
    CUgraphExec executable = NULL;
    if (cuda->cuGraphCreate(&source, 0))
        return -1;
    self->source = source;
    FOR_EACH(entry, node, recording, self) {
        node->function = entry->kernel->handle;
        if (!entry->kernel->context && cuda->cuKernelGetFunction(&node->function, entry->kernel->handle))
            return -1;
        CUDA_KERNEL_NODE_PARAMS params = adopt(node, recording, entry, arguments);
        if (!add_node(self, cuda, node, &params))
            return -1;
        entry->is_changed = false;
    }
    if (cuda->cuGraphInstantiateWithFlags(&executable, source, 0))
        return -1;
    self->executable = executable;
    return (Py_ssize_t)self->count;
}

/* Setting a node does not touch the launches of the graph that have been made. */
static Py_ssize_t update(cl_graph *self, const cl_batch_driver *cuda, const cl_recording *recording, void **arguments) {
    Py_ssize_t count = 0;
    FOR_EACH(entry, node, recording, self) {
        bool may_differ = entry->is_changed || recording->graph != self;
        entry->is_changed = false;
        if (!may_differ || (!memcmp(node->bytes, recording->bytes + entry->offset, entry->kernel->block_size) &&
                            !memcmp(&node->shape, &entry->shape, offsetof(cl_shape, is_cooperative))))
            continue;
        CUDA_KERNEL_NODE_PARAMS params = adopt(node, recording, entry, arguments);
        if (cuda->cuGraphExecKernelNodeSetParams(self->executable, node->handle, &params))
            return -1;
        count++;
    }
    return count;
}

Py_ssize_t cl_graph_launch(cl_graph *self, const cl_batch_driver *cuda, cl_recording *recording, cl_context context,
                           CUstream stream, void **arguments) {
    if (self->executable && self->context.id != context.id) {
        if (++self->misses < MOST_MISSES)
            return -1;
        destroy(self, cuda);
    }
    if (self->failures >= MOST_FAILURES)
        return -1;
    self->misses = 0;
    self->context = context;
    Py_ssize_t count;
    if (self->executable)
        count = update(self, cuda, recording, arguments);
    else
        CL_BESIDE_CAPTURES(cuda, count = build(self, cuda, recording, arguments));
    if (count >= 0 && !cuda->cuGraphLaunch(self->executable, stream))
        return count;
    self->failures++;
    destroy(self, cuda);
    return -1;
}
