/* The gate of exit_gate.h. */
#include "call/exit_gate.h"

#include "platform/system.h"

static _Atomic bool exiting, watching;
static _Atomic int inside;
static thread_local bool runs_the_exit;

bool cl_python_enter(void) {
    inside++;
    /* The exiting thread goes on running finalizers, which may call CUDA, until it has no thread state left. */
    if (!exiting || (runs_the_exit && PyGILState_GetThisThreadState()))
        return true;
    inside--;
    return false;
}

void cl_python_leave(void) { inside--; }

static bool wait_for_callbacks(void) {
    constexpr int PATIENCE_MS = 5000;
    for (int waited = 0; inside > 0 && waited < PATIENCE_MS; waited++)
        cl_system_pause();
    return !inside;
}

/* A thread that asks for the GIL after this point would be ended or hung inside the library. This is the destructor
   of an exit handler's argument: atexit drops those once all handlers have run, and any of them may wait for CUDA. */
static void close_gate(PyObject *Py_UNUSED(capsule)) {
    /* Python code has only emptied the list of handlers, as multiprocessing does in a child. */
    if (PyEval_GetFrame()) {
        watching = false;
        return;
    }
    exiting = runs_the_exit = true;
    (void)CL_WITHOUT_GIL(wait_for_callbacks());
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
