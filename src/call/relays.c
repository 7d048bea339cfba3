/* The relays of relays.h. */
#include "call/relays.h"

#include "call/keepers.h"
#include "call/kinds/kinds.h"

_Atomic size_t cl_relay_count;

static void release_replaced(cl_relay *self) {
    void *keeper = self->replaced ? atomic_exchange(&self->replaced, NULL) : NULL;
    if (keeper)
        cl_keeper_release(keeper);
}

/* Runs on the library's thread, without the GIL. */
static void run_relay(void *data) {
    cl_relay *self = data;
    release_replaced(self);
    self->call.function(self->call.data);
}

static void relay_dealloc(PyObject *object) {
    cl_relay *self = (cl_relay *)object;
    cl_relay_count--;
    release_replaced(self);
    Py_XDECREF(self->function);
    Py_XDECREF(self->data);
    Py_DECREF(self->retained);
    PyObject_Free(self);
}

static PyTypeObject relay_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean.Relay",
    .tp_basicsize = sizeof(cl_relay),
    .tp_dealloc = relay_dealloc,
};

int cl_relays_ready(void) { return PyType_Ready(&relay_type); }

static void take_source(PyObject **half, PyObject *source) { Py_XSETREF(*half, Py_NewRef(source)); }

/* Where the callback is a member, the frame retains the holds of those halves that are more than numbers. */
static int take_held_source(PyObject *object, void *relay) {
    const cl_hold *hold = (cl_hold *)object;
    const cl_access *access = cl_is_hold(object) && hold->member ? hold->member->access : NULL;
    if (access == &cl_access_callback || access == &cl_access_callback_data)
        take_source(access == &cl_access_callback ? &((cl_relay *)relay)->function : &((cl_relay *)relay)->data,
                    hold->source);
    return 0;
}

cl_relay *cl_relay_insert(cl_frame *frame, cl_host_call *call) {
    cl_relay *self = PyObject_New(cl_relay, &relay_type);
    if (!self)
        return NULL;
    cl_relay_count++;
    self->call = *call;
    self->retained = Py_NewRef(frame->retained);
    self->depth = 0;
    atomic_init(&self->owner, NULL);
    atomic_init(&self->replaced, NULL);
    self->function = PyLong_FromVoidPtr((void *)call->function);
    self->data = self->function ? PyLong_FromVoidPtr(call->data) : NULL;
    if (cl_arena_keep(&frame->arena, (PyObject *)self) < 0 || !self->data)
        return NULL;
    cl_arena_traverse(&frame->retained->arena, take_held_source, self);
    for (int i = 0; i < frame->function->count; i++) {
        const cl_kind *kind = frame->function->parameters[i].kind;
        if (kind == &cl_kind_callback || kind == &cl_kind_callback_data)
            take_source(kind == &cl_kind_callback ? &self->function : &self->data, frame->objects[i]);
    }
    if (call->function)
        *call = (cl_host_call){run_relay, self};
    return self;
}

cl_relay *cl_relay_of(cl_host_call call) { return call.function == run_relay ? call.data : NULL; }
