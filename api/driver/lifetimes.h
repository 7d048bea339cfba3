/* What the files that keep callbacks alive share. Each function needs the GIL. */
#ifndef CULEAN_DRIVER_LIFETIMES_H
#define CULEAN_DRIVER_LIFETIMES_H

#include "call/keepers.h"
#include "call/kept.h"
#include "driver/hooks.h"

/* For a step whose NULL means either nothing more to do or an exception. */
static inline int cl_outcome(void) { return PyErr_Occurred() ? -1 : 0; }

/* ---- lifetimes.c ---- */

/* Makes the call, and returns a keeper for `object` if it has succeeded. `object` may be NULL, and so may the result,
   with or without an exception. */
void *cl_driver_invoke_with_keeper(cl_frame *frame, PyObject *object);
/* Has a user object of the graph release the keeper. One passes from a graph to its clones and executable graphs, and
   outlasts their launches. It becomes the `owner` of the relay, which may be NULL. */
int cl_driver_give_to_graph(CUgraph graph, void *keeper, cl_relay *relay);

/* ---- host_nodes.c ---- */

/* Makes a call that takes a node's parameters, with a relay in the place of `call` unless that is NULL. Returns a
   keeper as cl_driver_invoke_with_keeper does: for `*relay`, or without one for what the frame retains. */
void *cl_driver_invoke_with_relay(cl_frame *frame, cl_host_call *call, cl_relay **relay);

/* ---- node_graphs.c ---- */

/* The graph that a live host node is in. NULL if that cannot be known, or with an exception. */
CUgraph cl_driver_graph_of(CUgraphNode node);

#endif
