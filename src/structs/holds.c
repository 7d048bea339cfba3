/* The hold object, and the copying of memory that has holds. */
#include "structs/holds.h"

#include "structs/memory.h"

static int hold_traverse(PyObject *object, visitproc visit, void *arg) {
    cl_hold *self = (cl_hold *)object;
    Py_VISIT(self->source);
    Py_VISIT((PyObject *)self->kept);
    return cl_arena_traverse(&self->arena, visit, arg);
}

/* Assigning to a member makes one hold and drops another, so one spare saves most allocations. */
static cl_hold *spare;

static void hold_dealloc(PyObject *object) {
    cl_hold *self = (cl_hold *)object;
    PyObject_GC_UnTrack(self);
    cl_arena_release(&self->arena);
    Py_XDECREF(self->source);
    Py_XDECREF(self->memory);
    Py_XDECREF((PyObject *)self->kept);
    if (CL_HAS_GIL && !spare)
        spare = self;
    else
        PyObject_GC_Del(self);
}

/* No tp_clear: every cycle through a hold passes a ledger, and the collector breaks it there. */
static PyTypeObject hold_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean.Hold",
    .tp_basicsize = sizeof(cl_hold),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = hold_traverse,
    .tp_dealloc = hold_dealloc,
};

int cl_holds_ready(void) { return cl_ledgers_ready() < 0 ? -1 : PyType_Ready(&hold_type); }

bool cl_is_hold(const PyObject *object) { return object->ob_type == &hold_type; }

cl_hold *cl_hold_new(const cl_member *member, PyObject *source) {
    cl_hold *hold =
        spare ? (cl_hold *)PyObject_Init((PyObject *)spare, &hold_type) : PyObject_GC_New(cl_hold, &hold_type);
    if (CL_HAS_GIL)
        spare = NULL;
    if (hold) {
        char *scratch = hold->scratch + (-(uintptr_t)hold->scratch & 15);
        hold->arena = (cl_arena){scratch, scratch + sizeof hold->scratch - 16, NULL};
        hold->span = (cl_span){NULL, CL_UNKNOWN};
        hold->member = member;
        hold->source = Py_XNewRef(source);
        hold->memory = NULL;
        atomic_init(&hold->kept, NULL);
        PyObject_GC_Track(hold);
    }
    return hold;
}

int cl_hold_allocate(cl_hold *hold, const cl_type *item, uint64_t count) {
    char *items = NULL;
    if (item->form == CL_STRUCT || item->form == CL_HANDLE)
        Py_XSETREF(hold->memory, cl_memory_new(item, count, &items));
    else
        items = cl_arena_allocate(&hold->arena, cl_times(count, item->size));
    hold->span = (cl_span){items, count};
    return items ? 0 : -1;
}

PyObject *cl_hold_ledger(cl_hold *hold) {
    PyObject *ledger = hold->kept;
    return ledger ? ledger : cl_publish(&hold->kept, cl_ledger_new());
}

static bool belongs_in(const cl_ledger *ledger, const cl_hold *hold) {
    if (CL_LIKELY(!ledger->lasts) || hold->arena.entries)
        return true;
    bool is_raw = hold->source && PyLong_CheckExact(hold->source) && !cl_is_low_address(hold->span.address);
    return hold->span.address && !is_raw;
}

int cl_hold_install(cl_place place, cl_hold *hold) {
    cl_ledger *ledger = (cl_ledger *)place.kept;
    /* The earlier hold outlives the section, since its finalizers may come back to this struct. */
    PyObject *earlier = NULL;
    bool adds = belongs_in(ledger, hold);
    int outcome = 0;
    Py_BEGIN_CRITICAL_SECTION(ledger);
    size_t position = cl_ledger_seek(ledger, place.offset);
    if (position < ledger->count && ledger->entries[position].offset == place.offset)
        earlier = ledger->entries[position].hold;
    /* Only growth can fail, and then there is no earlier one. */
    if ((earlier && adds) || (outcome = cl_ledger_splice(ledger, position, earlier != NULL, adds)) == 0) {
        if (adds)
            ledger->entries[position] = (cl_ledger_entry){place.offset, (PyObject *)hold};
        memcpy(place.data, (void *)&hold->span.address, sizeof(void *));
    }
    Py_END_CRITICAL_SECTION();
    if (outcome < 0 || !adds)
        Py_DECREF(hold);
    Py_XDECREF(earlier);
    return outcome;
}

cl_hold *cl_hold_find(cl_place place) {
    cl_ledger *ledger = (cl_ledger *)place.kept;
    cl_hold *hold = NULL;
    if (!ledger)
        return NULL;
    Py_BEGIN_CRITICAL_SECTION(ledger);
    const cl_ledger_entry *entry = ledger->entries + cl_ledger_seek(ledger, place.offset);
    if (entry < ledger->entries + ledger->count && entry->offset == place.offset &&
        ((cl_hold *)entry->hold)->span.address == cl_pointer_at(place.data))
        hold = (cl_hold *)Py_NewRef(entry->hold);
    Py_END_CRITICAL_SECTION();
    return hold;
}

/* The arena keeps the holds. The caller is inside the ledger's critical section. */
static int excerpt_of(cl_arena *arena, cl_place place, size_t size, cl_excerpt *found) {
    const cl_ledger *ledger = (cl_ledger *)place.kept;
    size_t start = cl_ledger_seek(ledger, place.offset);
    found->count = cl_ledger_seek(ledger, place.offset + size) - start;
    if (!(found->entries = cl_arena_allocate(arena, found->count * sizeof *found->entries)))
        return -1;
    for (size_t i = 0; i < found->count; i++) {
        found->entries[i] = ledger->entries[start + i];
        found->entries[i].offset -= place.offset;
        if (cl_arena_keep(arena, Py_NewRef(found->entries[i].hold)) < 0)
            return -1;
    }
    return 0;
}

int cl_place_read(cl_arena *arena, cl_place place, size_t size, char *copy, cl_excerpt *found) {
    *found = (cl_excerpt){};
    if (cl_ledger_is_empty(place.kept)) {
        if (copy != place.data)
            memmove(copy, place.data, size);
        return 0;
    }
    int outcome;
    Py_BEGIN_CRITICAL_SECTION(place.kept);
    if (copy != place.data)
        memmove(copy, place.data, size);
    outcome = excerpt_of(arena, place, size, found);
    Py_END_CRITICAL_SECTION();
    return outcome;
}

static int write_place(cl_arena *arena, cl_place place, size_t size, const char *bytes, cl_excerpt added) {
    cl_ledger *ledger = (cl_ledger *)place.kept;
    size_t start = cl_ledger_seek(ledger, place.offset);
    size_t count = 0;
    for (size_t i = 0; i < added.count; i++)
        if (belongs_in(ledger, (cl_hold *)added.entries[i].hold))
            added.entries[count++] = added.entries[i];
    added.count = count;
    cl_excerpt dropped;
    if (excerpt_of(arena, place, size, &dropped) < 0 || cl_ledger_splice(ledger, start, dropped.count, added.count) < 0)
        return -1;
    for (size_t i = 0; i < added.count; i++)
        ledger->entries[start + i] =
            (cl_ledger_entry){place.offset + added.entries[i].offset, Py_NewRef(added.entries[i].hold)};
    memcpy(place.data, bytes, size);
    /* The arena has a reference too, so no finalizer runs yet. */
    for (size_t i = 0; i < dropped.count; i++)
        Py_DECREF(dropped.entries[i].hold);
    return 0;
}

int cl_hold_install_pair(cl_place place, cl_hold *first, cl_hold *second) {
    alignas(16) char scratch[256];
    cl_arena arena = {scratch, scratch + sizeof scratch, NULL};
    void *pointers[] = {first->span.address, second->span.address};
    cl_ledger_entry entries[] = {{0, (PyObject *)first}, {sizeof(void *), (PyObject *)second}};
    int outcome;
    Py_BEGIN_CRITICAL_SECTION(place.kept);
    outcome = write_place(&arena, place, sizeof pointers, (char *)pointers, (cl_excerpt){entries, 2});
    Py_END_CRITICAL_SECTION();
    cl_arena_release(&arena);
    return outcome;
}

int cl_place_copy(cl_place to, cl_place from, size_t size) {
    if (!to.kept || (cl_ledger_is_empty(to.kept) && cl_ledger_is_empty(from.kept))) {
        memmove(to.data, from.data, size);
        return 0;
    }
    alignas(16) char scratch[512];
    cl_arena arena = {scratch, scratch + sizeof scratch, NULL};
    char *bytes = cl_arena_allocate(&arena, size);
    cl_excerpt added;
    int outcome = bytes ? cl_place_read(&arena, from, size, bytes, &added) : -1;
    if (outcome == 0) {
        Py_BEGIN_CRITICAL_SECTION(to.kept);
        outcome = write_place(&arena, to, size, bytes, added);
        Py_END_CRITICAL_SECTION();
    }
    cl_arena_release(&arena);
    return outcome;
}
