/* The launches that a batch has collected, as bytes, and the objects that those bytes depend on. */
#ifndef CULEAN_RECORDING_H
#define CULEAN_RECORDING_H

#include "launch/arrays/torch_layout.h"
#include "launch/launch.h"

typedef enum : uint8_t { CL_ENTRY_LAUNCH, CL_ENTRY_FILL, CL_ENTRY_COPY } cl_entry_kind;

/* One launch. */
typedef struct {
    cl_kernel *kernel; /* owned */
    size_t offset;     /* of its block of arguments, whose padding is zero so that blocks can be compared */
    cl_shape shape;
    cl_entry_kind kind;
    bool is_changed; /* since the recording last went out as a graph */
} cl_entry;

/* The `position` of a fill's value. */
constexpr int CL_FILL_VALUE = -5;

/* An argument that is an array or was given as a Slot, or a part of a shape that was. Those of an entry are in a row.
 */
typedef struct {
    PyObject *object; /* owned: what was last read */
    PyObject *source; /* owned: the Slot, or a tuple with Slots; or NULL */
    cl_torch_memory memory;
    uint32_t entry;
    int32_t position; /* of a parameter, or a cl_setting */
    enum : uint8_t {
        CL_USE_VALUE, /* no array */
        CL_USE_TORCH, /* read again only if `memory` is no longer its own */
        CL_USE_CUPY,  /* never read again: its memory is fixed */
        CL_USE_OTHER, /* read at each submission, which is how it tells or is told its stream */
    } kind;
    bool raises_version, is_fresh;
    bool is_late; /* it waits for cl_read_late */
} cl_use;

/* All zero is an empty one, apart from `device`. */
typedef struct {
    cl_entry *entries;
    cl_use *uses;
    char *bytes;
    size_t entry_count, entry_room, use_count, use_room, byte_count, byte_room;
    size_t most_parameters;
    int device;
    size_t leader; /* the entry that chooses the context: one whose kernel is bound, if there is any */
    const cl_dlpack_exchange *torch_table;
    bool has_bare_entry; /* one with no array, which follows the libraries' streams */
    bool needs_limits;   /* some entry has had shared memory or a cluster */
    bool is_doubtful;    /* a reading has failed midway, so all must be read again */
    /* The graph whose nodes equal the entries, apart from those that are marked as changed; or NULL. */
    struct cl_graph *graph;
    /* While collecting, a stream for the arrays' readers. The true one is chosen at each submission. */
    cl_ordering ordering;
    const void *asked;
} cl_recording;

/* Drops the entries and keeps the room. `ordering` has the batch's own stream, if it was given one. */
void cl_recording_reset(cl_recording *self, cl_ordering ordering);
void cl_recording_release(cl_recording *self);
int cl_recording_traverse(const cl_recording *self, visitproc visit, void *arg);

/* Checks a launch and appends it, or on failure nothing. Any `stream` among its keywords is the batch. */
int cl_recording_add(cl_recording *self, cl_kernel *kernel, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                     PyObject *notes);
/* The same for a fill with a value, or a copy from an array. */
int cl_recording_add_move(cl_recording *self, cl_entry_kind kind, PyObject *destination, PyObject *source);

/* Notes what kind of object a use's is, after it has been read without error. Returns 0 or -1. */
int cl_use_classify(cl_recording *self, cl_use *use, const cl_launch_arrays *arrays);

CL_INLINE void *cl_entry_cell(const cl_recording *self, const cl_entry *entry, Py_ssize_t position) {
    return self->bytes + entry->offset + entry->kernel->parameters.items[position].offset;
}

/* Points `arguments`, which has room for `most_parameters`, at an entry's. Returns it. */
CL_INLINE void **cl_entry_arguments(const cl_recording *self, const cl_entry *entry, void **arguments) {
    for (Py_ssize_t i = 0; i < entry->kernel->parameters.count; i++)
        arguments[i] = cl_entry_cell(self, entry, i);
    return arguments;
}

/* Zeroes what a conversion may have left in the last cell beyond the argument's size. */
CL_INLINE void cl_trim_argument(const cl_kernel_parameter *parameter, cl_value *cells) {
    if (parameter->size % sizeof *cells)
        cells[parameter->size / sizeof *cells].u &= (UINT64_C(1) << 8 * (parameter->size % sizeof *cells)) - 1;
}

/* Whether one graph's node can serve both. The driver checks a cluster or a cooperative launch when it makes a
   node, so for those no size may differ. */
CL_INLINE bool cl_shapes_share_node(const cl_shape *a, const cl_shape *b) {
    if (a->is_cooperative != b->is_cooperative || a->is_programmatic != b->is_programmatic)
        return false;
    return !(a->is_cooperative || a->cluster[0] || b->cluster[0]) || !memcmp(a, b, offsetof(cl_shape, is_cooperative));
}

/* Adds to the pending exception which entry it was. Returns -1. */
CL_COLD int cl_entry_failed(const cl_recording *self, size_t index);

/* Makes the room for `needed` items of `size` bytes. Returns 0 or -1. */
CL_COLD int cl_grow(void *items, size_t *room, size_t needed, size_t size);
#define CL_RESERVE(items, room, needed)                                                                                \
    (CL_LIKELY((needed) <= (room)) ? 0 : cl_grow((void *)&(items), &(room), needed, sizeof *(items)))

#endif
