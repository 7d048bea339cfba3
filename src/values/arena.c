/* The arena's list of entries. Newer entries come first, so each goes before the block that holds it. */
#include "values/arena.h"

struct cl_arena_entry {
    cl_arena_entry *next;
    enum { BLOCK, OBJECT, VIEW } what;
    alignas(16) char payload[];
};

enum { SMALL_BLOCK = 256, LARGE_BLOCK = 4096 };

static void *link_entry(cl_arena *arena, cl_arena_entry *entry, int what) {
    entry->what = what;
    entry->next = arena->entries;
    arena->entries = entry;
    return entry->payload;
}

static void *add_block(cl_arena *arena, uint64_t size, bool zeroed) {
    uint64_t total = cl_plus(size, sizeof(cl_arena_entry));
    cl_arena_entry *entry = zeroed ? PyMem_Calloc(1, total) : PyMem_Malloc(total);
    return entry ? link_entry(arena, entry, BLOCK) : PyErr_NoMemory();
}

void *cl_arena_grow(cl_arena *arena, uint64_t size) {
    if (!CL_ARENA_SHARES_BLOCKS || size >= SMALL_BLOCK)
        return add_block(arena, size, false);
    size_t capacity = arena->end ? LARGE_BLOCK : SMALL_BLOCK;
    char *block = add_block(arena, capacity, false);
    if (block) {
        arena->next = block + ((size + 15) & ~(uint64_t)15);
        arena->end = block + capacity;
    }
    return block;
}

void *cl_arena_zeroed(cl_arena *arena, uint64_t size) {
    if (size >= LARGE_BLOCK)
        return add_block(arena, size, true);
    void *memory = cl_arena_allocate(arena, size);
    return memory ? memset(memory, 0, size) : NULL;
}

int cl_arena_keep(cl_arena *arena, PyObject *object) {
    cl_arena_entry *entry = object ? cl_arena_allocate(arena, sizeof *entry + sizeof(PyObject *)) : NULL;
    if (!entry) {
        Py_XDECREF(object);
        return -1;
    }
    *(PyObject **)link_entry(arena, entry, OBJECT) = object;
    return 0;
}

Py_buffer *cl_arena_view(cl_arena *arena, PyObject *object, int request) {
    cl_arena_entry *entry = cl_arena_allocate(arena, sizeof *entry + sizeof(Py_buffer));
    if (!entry || PyObject_GetBuffer(object, (Py_buffer *)entry->payload, PyBUF_ANY_CONTIGUOUS | request) < 0)
        return NULL;
    return link_entry(arena, entry, VIEW);
}

bool cl_arena_has_objects(const cl_arena *arena) {
    const cl_arena_entry *entry = arena->entries;
    while (entry && entry->what == BLOCK)
        entry = entry->next;
    return entry != NULL;
}

int cl_arena_traverse(const cl_arena *arena, visitproc visit, void *arg) {
    for (cl_arena_entry *entry = arena->entries; entry; entry = entry->next) {
        if (entry->what == OBJECT)
            Py_VISIT(*(PyObject **)entry->payload);
        /* Before 3.13 the collector crashes when it clears a memoryview that is still exported. */
        else if (entry->what == VIEW && !PyMemoryView_Check(((Py_buffer *)entry->payload)->obj ?: Py_None))
            Py_VISIT(((Py_buffer *)entry->payload)->obj);
    }
    return 0;
}

void cl_arena_release(cl_arena *arena) {
    cl_arena_entry *entry = arena->entries;
    arena->entries = NULL;
    while (entry) {
        cl_arena_entry *next = entry->next;
        if (entry->what == OBJECT)
            Py_DECREF(*(PyObject **)entry->payload);
        else if (entry->what == VIEW)
            PyBuffer_Release((Py_buffer *)entry->payload);
        else
            PyMem_Free(entry);
        entry = next;
    }
}
