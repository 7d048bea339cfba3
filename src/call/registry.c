/* A hash table that only grows, so that it needs no lock. Allocators reuse addresses, which keeps it small. */
#include "call/registry.h"

#include "call/kept.h"
#include "values/errors.h"

typedef struct text {
    struct text *next;
    char characters[];
} text;

typedef struct entry {
    struct entry *next;
    const cl_library *library;
    const void *handle;
    _Atomic cl_registry_state state;
    text *_Atomic texts;
} entry;

constexpr int BUCKET_BITS = 13;

static entry *_Atomic buckets[1 << BUCKET_BITS];

static entry *_Atomic *bucket_of(const void *handle) { return &buckets[cl_scatter((uintptr_t)handle, BUCKET_BITS)]; }

static entry *search(entry *item, const cl_library *library, const void *handle) {
    while (item && (item->handle != handle || item->library != library))
        item = item->next;
    return item;
}

static entry *find_or_add(const cl_library *library, const void *handle) {
    entry *_Atomic *bucket = bucket_of(handle);
    entry *first = *bucket, *found = search(first, library, handle);
    entry *added = found ? NULL : PyMem_RawMalloc(sizeof *added);
    while (added && !found) {
        *added = (entry){first, library, handle, CL_NEVER_SEEN};
        if (atomic_compare_exchange_weak(bucket, &first, added))
            return added;
        found = search(first, library, handle);
    }
    if (added)
        PyMem_RawFree(added);
    return found;
}

cl_registry_state cl_registry_find(const cl_library *library, const void *handle) {
    const entry *item = search(*bucket_of(handle), library, handle);
    return item ? item->state : CL_NEVER_SEEN;
}

static void free_texts(entry *item) {
    for (text *first = item->texts ? atomic_exchange(&item->texts, NULL) : NULL, *next; first; first = next) {
        next = first->next;
        PyMem_RawFree(first);
    }
}

cl_registry_state cl_registry_mark(const cl_library *library, const void *handle, cl_registry_state state) {
    entry *item = handle ? find_or_add(library, handle) : NULL;
    if (item && state == CL_LIVE)
        free_texts(item);
    return item ? atomic_exchange(&item->state, state) : CL_NEVER_SEEN;
}

const char *cl_registry_copy_text(const cl_library *library, const void *handle, const char *characters) {
    entry *item = find_or_add(library, handle);
    text *latest = item ? item->texts : NULL;
    if (latest && strcmp(latest->characters, characters) == 0)
        return latest->characters;
    size_t size = strlen(characters) + 1;
    text *copy = item ? PyMem_RawMalloc(sizeof *copy + size) : NULL;
    if (!copy)
        return NULL;
    memcpy(copy->characters, characters, size);
    copy->next = latest;
    while (!atomic_compare_exchange_weak(&item->texts, &copy->next, copy))
        continue;
    return copy->characters;
}

void cl_registry_restore(const cl_library *library, const void *handle, cl_registry_state earlier) {
    entry *item = search(*bucket_of(handle), library, handle);
    cl_registry_state expected = CL_DESTROYED;
    if (item)
        atomic_compare_exchange_strong(&item->state, &expected, earlier);
}

int cl_run_create(cl_frame *frame, cl_slot slot) {
    if (cl_frame_invoke(frame) < 0)
        return -1;
    if (frame->status == 0)
        cl_registry_mark(frame->function->symbol->library, cl_frame_handle(frame, slot), CL_LIVE);
    return 0;
}

int cl_run_destroy(cl_frame *frame, cl_slot slot) {
    const cl_library *library = frame->function->symbol->library;
    const void *handle = cl_frame_handle(frame, slot);
    cl_registry_state earlier = cl_registry_mark(library, handle, CL_DESTROYED);
    if (CL_UNLIKELY(earlier == CL_DESTROYED)) {
        cl_refuse(PyExc_ValueError, "expected a live handle, got %p, which is destroyed already", handle);
        return cl_frame_failed(frame, slot.at);
    }
    int outcome = cl_run_and_release(frame, slot);
    if (outcome < 0 || frame->status != 0)
        cl_registry_restore(library, handle, earlier);
    return outcome;
}
