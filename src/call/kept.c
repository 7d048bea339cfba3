/* The dict behind kept.h. */
#include "call/kept.h"

#include "values/errors.h"

static PyObject *kept; /* (family, handle) -> list */

/* How many of its keys have each hash. Nearly every handle has nothing kept with it, and this says so at once. */
constexpr int TALLY_BITS = 12;
static _Atomic uint32_t tallies[1 << TALLY_BITS];

int cl_kept_ready(void) { return (kept = PyDict_New()) ? 0 : -1; }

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

int cl_run_and_keep(cl_frame *frame, cl_slot handle) {
    if (cl_frame_invoke(frame) < 0)
        return -1;
    PyObject *retained = cl_frame_retained(frame);
    return retained && frame->status == 0
               ? cl_keep_with(cl_frame_family(frame, handle), cl_frame_handle(frame, handle), retained)
               : 0;
}

int cl_run_and_listen(cl_frame *frame, cl_slot handle) {
    cl_any_call_may_wait = true;
    return cl_run_and_keep(frame, handle);
}

/* The entry goes before the call: after it, another thread may be given a new handle at the same address. */
int cl_run_and_release(cl_frame *frame, cl_slot slot) {
    uint32_t family = cl_frame_family(frame, slot);
    const void *handle = cl_frame_handle(frame, slot);
    PyObject *list;
    if (!cl_symbol_address(frame->function->symbol) || find_kept(family, handle, true, &list) < 0)
        return -1;
    int outcome = cl_frame_invoke(frame);
    for (Py_ssize_t i = 0; list && frame->status != 0 && i < PyList_GET_SIZE(list); i++)
        outcome |= cl_keep_with(family, handle, PyList_GET_ITEM(list, i));
    Py_XDECREF(list);
    return outcome;
}
