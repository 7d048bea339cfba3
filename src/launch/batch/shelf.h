/* The graphs that a batch keeps, and the choice of which sequences of kernels get one. All of it needs the GIL. */
#ifndef CULEAN_SHELF_H
#define CULEAN_SHELF_H

#include "launch/batch/graph.h"

constexpr size_t CL_MOST_GRAPHS = 64;

/* All zero is an empty one. */
typedef struct {
    cl_graph *graphs[CL_MOST_GRAPHS];
    size_t count, node_count;
    uint64_t clock;                /* counts submissions */
    struct cl_sighting *sightings; /* of sequences that have no graph */
} cl_shelf;

/* The graph for this recording, or NULL in `out` if it is to go out as plain launches. Returns 0 or -1. */
int cl_shelf_choose(cl_shelf *self, const cl_batch_driver *cuda, const cl_recording *recording, cl_graph **out);
/* For a sequence whose launches the driver has refused: it has to pass as plain launches again before it gets a graph.
 */
void cl_shelf_forget(cl_shelf *self, const cl_batch_driver *cuda, const cl_recording *recording, cl_graph *graph);
void cl_shelf_release(cl_shelf *self, const cl_batch_driver *cuda);
int cl_shelf_traverse(const cl_shelf *self, visitproc visit, void *arg);

#endif
