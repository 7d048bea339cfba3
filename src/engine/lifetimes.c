/* The queue of released keepers, the gate that closes at exit, and the objects kept with handles. */
#include "lifetimes.h"

#include "errors.h"
#include "system.h"

/* ---- The gate ---- */

static _Atomic bool exiting, watching;
static _Atomic int inside;
static _Thread_local bool runs_the_exit;

bool cl_python_enter(void) {
    inside++;
    /* The exiting thread goes on running finalizers, which may call CUDA, until it has no thread state left. */
    if (!exiting || (runs_the_exit && PyGILState_GetThisThreadState()))
        return true;
    inside--;
    return false;
}

void cl_python_leave(void) { inside--; }

/* A thread that asks for the GIL after this point would be ended or hung inside the library. This is the destructor
   of an exit handler's argument: atexit drops those once all handlers have run, and any of them may wait for CUDA. */
static void close_gate(PyObject *Py_UNUSED(capsule)) {
    enum { PATIENCE_MS = 5000 };
    /* Python code has only emptied the list of handlers, as multiprocessing does in a child. */
    if (PyEval_GetFrame()) {
        watching = false;
        return;
    }
    exiting = runs_the_exit = true;
    PyThreadState *thread = PyEval_SaveThread();
    for (int waited = 0; inside > 0 && waited < PATIENCE_MS; waited++)
        cl_system_pause();
    PyEval_RestoreThread(thread);
}

static void forget_other_threads(void) { inside = 0; }

int cl_python_watch_exit(void) {
    if (watching || Py_IsFinalizing())
        return 0;
    PyObject *add = cl_import("atexit", "register");
    PyObject *capsule = add ? PyCapsule_New((void *)&exiting, "culean.gate", NULL) : NULL;
    /* The handler itself has nothing to do, so it is bool(). */
    PyObject *outcome = capsule ? PyObject_CallFunctionObjArgs(add, &PyBool_Type, capsule, NULL) : NULL;
    if (outcome)
        PyCapsule_SetDestructor(capsule, close_gate);
    Py_XDECREF(capsule);
    Py_XDECREF(add);
    if (!outcome)
        return -1;
    Py_DECREF(outcome);
    cl_system_after_fork(forget_other_threads);
    watching = true;
    return 0;
}

/* ---- Keepers ---- */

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

/* ---- Objects kept with handles ---- */

static PyObject *kept; /* (family, handle) -> list */

/* How many of its keys have each hash. Nearly every handle has nothing kept with it, and this says so at once. */
enum { TALLY_BITS = 12 };
static _Atomic uint32_t tallies[1 << TALLY_BITS];

int cl_lifetimes_ready(void) { return (kept = PyDict_New()) ? 0 : -1; }

static _Atomic uint32_t *tally_of(uint32_t family, const void *handle) {
    return &tallies[cl_scatter((uintptr_t)handle + family, TALLY_BITS)];
}

static PyObject *key_of(uint32_t family, const void *handle) {
    uint64_t words[] = {family, (uintptr_t)handle};
    return PyBytes_FromStringAndSize((const char *)words, sizeof words);
}

int cl_keep_with(uint32_t family, const void *handle, PyObject *object) {
    PyObject *key = key_of(family, handle), *list = NULL;
    int outcome = -1;
    Py_BEGIN_CRITICAL_SECTION(kept);
    if (key && PyDict_GetItemRef(kept, key, &list) == 0 && (list = PyList_New(0))) {
        if (PyDict_SetItem(kept, key, list) == 0)
            ++*tally_of(family, handle);
        else
            Py_CLEAR(list);
    }
    if (list)
        outcome = PyList_Append(list, object);
    Py_END_CRITICAL_SECTION();
    /* The library has the object by now: a leak is the lesser harm. */
    if (outcome < 0)
        Py_INCREF(object);
    Py_XDECREF(list);
    Py_XDECREF(key);
    return outcome;
}

/* As PyDict_GetItemRef. */
static int find_kept(uint32_t family, const void *handle, bool removes, PyObject **list) {
    *list = NULL;
    if (CL_LIKELY(!*tally_of(family, handle)))
        return 0;
    PyObject *key = key_of(family, handle);
    int found;
    Py_BEGIN_CRITICAL_SECTION(kept);
    found = key ? PyDict_GetItemRef(kept, key, list) : -1;
    if (found > 0 && removes && PyDict_DelItem(kept, key) == 0)
        --*tally_of(family, handle);
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(key);
    return found;
}

PyObject *cl_kept_with(uint32_t family, const void *handle) {
    PyObject *list;
    find_kept(family, handle, false, &list);
    return list;
}

int cl_run_and_keep(cl_frame *frame) {
    if (cl_frame_invoke(frame) < 0)
        return -1;
    PyObject *retained = cl_frame_retained(frame);
    return retained && frame->status == 0 ? cl_keep_with(cl_subject_family(frame), cl_frame_subject(frame), retained)
                                          : 0;
}

int cl_run_and_listen(cl_frame *frame) {
    cl_any_call_may_wait = true;
    return cl_run_and_keep(frame);
}

/* The entry goes before the call: after it, another thread may be given a new handle at the same address. */
int cl_run_and_release(cl_frame *frame) {
    uint32_t family = cl_subject_family(frame);
    const void *handle = cl_frame_subject(frame);
    PyObject *list;
    if (!cl_symbol_address(frame->function->symbol) || find_kept(family, handle, true, &list) < 0)
        return -1;
    int outcome = cl_frame_invoke(frame);
    for (Py_ssize_t i = 0; list && frame->status != 0 && i < PyList_GET_SIZE(list); i++)
        outcome |= cl_keep_with(family, handle, PyList_GET_ITEM(list, i));
    Py_XDECREF(list);
    return outcome;
}
