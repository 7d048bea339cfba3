/* Which graph a node is in. From 13.1 the driver tells. Before that no call does, but the node has its graph's handle
   in one of its words. That place is not assumed: it is found once, as the word on which three sample nodes agree. */
#include "driver/lifetimes.h"

#include "platform/system.h"

enum { SAMPLES = 3, MOST_WORDS = 128 };
enum { UNASKED = -1, TOLD = -2, UNKNOWN = -3 };

/* CUDA 12's headers lack it, but its programs run on later drivers. */
static cl_symbol finder = {"cuGraphNodeGetContainingGraph", &cl_driver_library, "cuGraphNodeGetContainingGraph", 13010,
                           13010};

static void do_nothing(void *Py_UNUSED(data)) {}

/* A node, its twin in a clone, and a second node of that clone. */
static bool make_samples(CUgraph *graphs, CUgraphNode *nodes) {
    const CUDA_HOST_NODE_PARAMS host = {do_nothing, NULL};
    return !CL_STATUS(driver, cuGraphCreate, &graphs[0], 0) &&
           !CL_STATUS(driver, cuGraphAddHostNode, &nodes[0], graphs[0], NULL, 0, &host) &&
           !CL_STATUS(driver, cuGraphClone, &graphs[1], graphs[0]) &&
           !CL_STATUS(driver, cuGraphNodeFindInClone, &nodes[1], nodes[0], graphs[1]) &&
           !CL_STATUS(driver, cuGraphAddHostNode, &nodes[2], graphs[1], &nodes[1], 1, &host);
}

static int find_word(const CUgraph *graphs, const CUgraphNode *nodes) {
    for (int word = 0; word < MOST_WORDS; word++) {
        int agreeing = 0;
        for (int i = 0; i < SAMPLES; i++)
            agreeing += cl_system_word_at((void **)nodes[i] + word) == graphs[i > 0];
        if (agreeing == SAMPLES)
            return word;
    }
    return UNKNOWN;
}

/* Where the samples cannot be made, as in a thread without a context, the next call tries again. */
static int learn_word(void) {
    if (cl_symbol_find(&finder))
        return TOLD;
    CUgraph graphs[2] = {NULL};
    CUgraphNode nodes[SAMPLES] = {NULL};
    int word =
        !PyErr_Occurred() && make_samples(graphs, nodes) && graphs[0] != graphs[1] ? find_word(graphs, nodes) : UNASKED;
    for (int i = 0; i < 2 && graphs[i]; i++)
        (void)CL_STATUS(driver, cuGraphDestroy, graphs[i]);
    return word;
}

CUgraph cl_driver_graph_of(CUgraphNode node) {
    static _Atomic int known = UNASKED;
    int word = known == UNASKED ? known = learn_word() : known;
    CUgraph graph = word >= 0 ? ((CUgraph *)node)[word] : NULL;
    CUresult (*find)(CUgraphNode, CUgraph *) = finder.address;
    return word == TOLD && CL_WITHOUT_GIL(find(node, &graph)) ? NULL : graph;
}
