/* The queue of released keepers. */
#include "call/keepers.h"

#include "call/exit_gate.h"

typedef struct keeper {
    struct keeper *next;
    PyObject *object;
} keeper;

void *_Atomic cl_released_keepers;
static _Atomic bool drain_requested;

void cl_keeper_drop(void *item) {
    Py_DECREF(((keeper *)item)->object);
    PyMem_RawFree(item);
}

static int drain(void *Py_UNUSED(ignored)) {
    drain_requested = false;
    /* An object that goes may release a keeper of its own. */
    while (cl_released_keepers) {
        for (keeper *item = atomic_exchange(&cl_released_keepers, NULL), *next; item; item = next) {
            next = item->next;
            cl_keeper_drop(item);
        }
    }
    return 0;
}

void cl_keepers_drain(void) { drain(NULL); }

void *cl_keeper_new(PyObject *object) {
    /* Pending calls run only on the main thread, which may be waiting while others work. */
    drain(NULL);
    if (cl_python_watch_exit() < 0)
        return NULL;
    keeper *item = PyMem_RawMalloc(sizeof *item);
    if (!item)
        return PyErr_NoMemory();
    *item = (keeper){NULL, Py_NewRef(object)};
    return item;
}

void cl_keeper_release(void *pointer) {
    keeper *item = pointer;
    void *first = cl_released_keepers;
    do
        item->next = first;
    while (!atomic_compare_exchange_weak(&cl_released_keepers, &first, item));
    if (!atomic_exchange(&drain_requested, true) && cl_python_enter()) {
        if (Py_AddPendingCall(drain, NULL) < 0)
            drain_requested = false;
        cl_python_leave();
    }
}
