/* Before 13.1 a driver does not tell which graph a node is in. There a host function that has Python objects behind it
   is called through a relay, which lives as long as the graph and keeps alive whatever is set in the node later. */
#ifndef CULEAN_DRIVER_RELAYS_H
#define CULEAN_DRIVER_RELAYS_H

#include "driver_symbols.h"

/* Puts a relay in the place of the function. It lives in the dict `companions`. Returns 0, or -1 with an exception. */
int cl_relay_insert(CUDA_HOST_NODE_PARAMS *call, PyObject *companions);
/* Takes the relay out again, if there is one. `call` may be NULL. */
void cl_relay_remove(CUDA_HOST_NODE_PARAMS *call);
/* The dict, borrowed, whose values live as long as the relay. NULL if there is no relay. */
PyObject *cl_relay_companions(CUDA_HOST_NODE_PARAMS call);

#endif
