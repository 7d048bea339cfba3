/* One executable graph: a chain of kernel nodes, with a copy of what each was last set to. */
#ifndef CULEAN_GRAPH_H
#define CULEAN_GRAPH_H

#include "launch/batch/driver.h"
#include "launch/batch/recording.h"

typedef struct {
    cl_kernel *kernel; /* owned, so that its code stays loaded */
    char *bytes;
    cl_shape shape;
    CUfunction function;
    CUgraphNode handle;
} cl_node;

typedef struct cl_graph {
    uint64_t hash, used_at;
    CUgraph source;
    CUgraphExec executable; /* NULL until its first launch, and after a failure */
    cl_context context;
    unsigned failures, misses; /* of the driver's; and launches in a row that were for another context */
    size_t count;
    cl_node nodes[]; /* one for each entry that has blocks; their bytes follow */
} cl_graph;

/* These need the GIL. A new one has nothing of the driver's yet; NULL is a failure, with an exception. */
cl_graph *cl_graph_new(const cl_recording *recording, size_t count);
void cl_graph_free(cl_graph *self, const cl_batch_driver *cuda);
bool cl_graph_fits(const cl_graph *self, const cl_recording *recording);

/* Without the GIL, in the context that is to run it: makes the graph or sets the nodes that differ, and launches it.
   Returns how many it has made or set, or -1 if nothing was launched. `arguments` is room for an entry's. */
Py_ssize_t cl_graph_launch(cl_graph *self, const cl_batch_driver *cuda, cl_recording *recording, cl_context context,
                           CUstream stream, void **arguments);

#endif
