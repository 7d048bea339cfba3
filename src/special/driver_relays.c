/* The relays of driver_relays.h. They run without the GIL. */
#include "driver_relays.h"

typedef struct {
    CUDA_HOST_NODE_PARAMS call;
    PyObject *companions; /* borrowed: it holds the relay, as the content of a bytes object */
} relay;

static void run_relay(void *data) {
    const relay *self = data;
    self->call.fn(self->call.userData);
}

int cl_relay_insert(CUDA_HOST_NODE_PARAMS *call, PyObject *companions) {
    if (!call->fn)
        return 0;
    PyObject *made = PyBytes_FromStringAndSize((const char *)&(relay){*call, companions}, sizeof(relay));
    PyObject *first = made ? PyDict_SetDefault(companions, made, made) : NULL;
    if (first)
        *call = (CUDA_HOST_NODE_PARAMS){run_relay, PyBytes_AS_STRING(first)};
    Py_XDECREF(made);
    return first ? 0 : -1;
}

void cl_relay_remove(CUDA_HOST_NODE_PARAMS *call) {
    if (call && call->fn == run_relay)
        *call = ((const relay *)call->userData)->call;
}

PyObject *cl_relay_companions(CUDA_HOST_NODE_PARAMS call) {
    return call.fn == run_relay ? ((const relay *)call.userData)->companions : NULL;
}
