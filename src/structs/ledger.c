/* The ledger object. Every cycle through a struct's pointers passes one, so the collector breaks them here. */
#include "structs/ledger.h"

static int ledger_traverse(PyObject *object, visitproc visit, void *arg) {
    const cl_ledger *self = (cl_ledger *)object;
    for (size_t i = 0; i < self->count; i++)
        Py_VISIT(self->entries[i].hold);
    return 0;
}

static void set_count(cl_ledger *ledger, size_t count) {
    atomic_store_explicit(&ledger->count, count, memory_order_relaxed);
}

static int ledger_clear(PyObject *object) {
    cl_ledger *self = (cl_ledger *)object;
    for (size_t count; (count = self->count);) {
        set_count(self, count - 1);
        Py_DECREF(self->entries[count - 1].hold);
    }
    return 0;
}

static void ledger_dealloc(PyObject *object) {
    cl_ledger *self = (cl_ledger *)object;
    PyObject_GC_UnTrack(self);
    /* Structs can be chained to any depth through their lists. */
    Py_TRASHCAN_BEGIN(self, ledger_dealloc);
    ledger_clear(object);
    if (self->entries != self->first)
        PyMem_Free(self->entries);
    PyObject_GC_Del(self);
    Py_TRASHCAN_END;
}

static PyTypeObject ledger_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean.Ledger",
    .tp_basicsize = sizeof(cl_ledger),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = ledger_traverse,
    .tp_clear = ledger_clear,
    .tp_dealloc = ledger_dealloc,
};

int cl_ledgers_ready(void) { return PyType_Ready(&ledger_type); }

PyObject *cl_ledger_new(void) {
    cl_ledger *self = PyObject_GC_New(cl_ledger, &ledger_type);
    if (self) {
        set_count(self, 0);
        self->capacity = Py_ARRAY_LENGTH(self->first);
        self->entries = self->first;
        self->lasts = false;
        PyObject_GC_Track(self);
    }
    return (PyObject *)self;
}

size_t cl_ledger_seek(const cl_ledger *ledger, size_t offset) {
    size_t low = 0, high = ledger->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ledger->entries[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int cl_ledger_splice(cl_ledger *ledger, size_t start, size_t removed, size_t added) {
    size_t count = ledger->count, needed = count - removed + added;
    if (needed > ledger->capacity) {
        cl_ledger_entry *entries = PyMem_New(cl_ledger_entry, 2 * needed);
        if (!entries) {
            PyErr_NoMemory();
            return -1;
        }
        memcpy(entries, ledger->entries, count * sizeof *entries);
        if (ledger->entries != ledger->first)
            PyMem_Free(ledger->entries);
        ledger->entries = entries;
        ledger->capacity = 2 * needed;
    }
    if (start + removed < count)
        memmove(ledger->entries + start + added, ledger->entries + start + removed,
                (count - start - removed) * sizeof *ledger->entries);
    set_count(ledger, needed);
    return 0;
}
