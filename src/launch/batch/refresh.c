/* Reads Slots, and arrays whose memory or stream only a new reading can tell, and asks for the libraries' streams. */
#include "launch/batch/refresh.h"

#include "launch/batch/moves.h"
#include "launch/batch/slots.h"
#include "launch/libraries.h"
#include "launch/signatures/lengths.h"

typedef struct {
    cl_recording *recording;
    cl_launch *launch;
    bool has_asked_torch, has_asked_cupy;
    bool follows, has_late;
} refresh;

CL_INLINE bool is_stale(const cl_use *use) {
    if (use->kind != CL_USE_TORCH)
        return use->kind == CL_USE_OTHER;
    cl_torch_memory now = cl_torch_memory_of(cl_known_torch_layout, use->object);
    return now.data != use->memory.data || now.size != use->memory.size;
}

/* For an array that is not read again. */
CL_INLINE int add_stream(refresh *self, const cl_use *use) {
    bool *has_asked = use->kind == CL_USE_TORCH ? &self->has_asked_torch : &self->has_asked_cupy;
    if (use->kind == CL_USE_VALUE || *has_asked)
        return 0;
    *has_asked = true;
    CUstream stream = NULL;
    int device = self->recording->device;
    if (use->kind == CL_USE_TORCH
            ? self->recording->torch_table->current_stream(CL_DLPACK_CUDA, device, (void **)&stream) != 0
            : cl_cupy_stream(device, &stream) < 0)
        return -1;
    cl_ordering_add(&self->launch->arrays.ordering, stream);
    return 0;
}

static int read_setting(cl_recording *recording, cl_entry *entry, const cl_use *use) {
    cl_shape before = entry->shape;
    if (cl_read_setting(&entry->shape, use->position, use->object) < 0)
        return -1;
    if (cl_has_blocks(&before) != cl_has_blocks(&entry->shape) || !cl_shapes_share_node(&before, &entry->shape))
        recording->graph = NULL;
    recording->needs_limits |= entry->shape.shared || entry->shape.cluster[0];
    return 0;
}

/* `round` is that of cl_read_late, or -1 for the first reading. */
static int read_use(refresh *self, cl_use *use, int round) {
    cl_recording *recording = self->recording;
    cl_launch_arrays *arrays = &self->launch->arrays;
    cl_entry *entry = &recording->entries[use->entry];
    entry->is_changed = use->is_fresh = true;
    if (use->position < 0)
        return use->position == CL_FILL_VALUE ? 0 : read_setting(recording, entry, use);
    const cl_kernel_parameter *parameter = &entry->kernel->parameters.items[use->position];
    cl_value *cell = cl_entry_cell(recording, entry, use->position);
    arrays->written_count = 0;
    int outcome = round < 0 ? cl_read_argument(self->launch, parameter, use->object, cell)
                            : cl_read_late(self->launch, parameter, use->object, cell, round);
    use->is_late = outcome > 0;
    self->has_late |= use->is_late;
    if (outcome)
        return outcome < 0 ? cl_argument_failed(entry->kernel, use->position) : 0;
    cl_trim_argument(parameter, cell);
    if (recording->device == CL_ANY_DEVICE && parameter->passing == CL_PASS_POINTER && round < 0)
        recording->device = arrays->device;
    if (cl_use_classify(recording, use, arrays) < 0)
        return -1;
    if (recording->device == CL_ANY_DEVICE && use->kind != CL_USE_VALUE)
        use->kind = CL_USE_OTHER;
    self->follows |= parameter->passing == CL_PASS_POINTER && use->kind == CL_USE_VALUE && use->object != Py_None;
    return 0;
}

/* From here until it has been read, nothing may rely on what kind of object it is. */
static int take_slots(cl_use *use) {
    PyObject *value = cl_without_slots(use->source);
    if (!value)
        return -1;
    use->kind = CL_USE_VALUE;
    Py_SETREF(use->object, value);
    return 0;
}

static int read_uses(refresh *self, bool reads_slots) {
    cl_recording *recording = self->recording;
    for (cl_use *use = recording->uses, *end = use + recording->use_count; use != end; use++) {
        bool takes_slots = reads_slots && use->source;
        use->is_fresh = false;
        if (takes_slots && take_slots(use) < 0)
            return -1;
        if ((takes_slots || recording->is_doubtful || is_stale(use) ? read_use(self, use, -1) : add_stream(self, use)) <
            0)
            return cl_entry_failed(recording, use->entry);
    }
    return 0;
}

static int read_late_uses(refresh *self) {
    cl_recording *recording = self->recording;
    for (int round = 0; round < 2; round++)
        for (cl_use *use = recording->uses, *end = use + recording->use_count; use != end; use++)
            if (use->is_late && read_use(self, use, round) < 0)
                return cl_entry_failed(recording, use->entry);
    return 0;
}

/* `last` is the entry's last use, which for a fill is its value. */
static int check_entry(cl_recording *recording, cl_entry *entry, const cl_use *last, void **arguments) {
    if (entry->kind == CL_ENTRY_LAUNCH)
        return entry->kernel->parameters.has_lengths
                   ? cl_lengths_check(&entry->kernel->parameters, cl_entry_arguments(recording, entry, arguments))
                   : 0;
    bool had_blocks = cl_has_blocks(&entry->shape);
    if (cl_move_settle(recording, entry, last->object) < 0)
        return -1;
    if (had_blocks != cl_has_blocks(&entry->shape))
        recording->graph = NULL;
    return 0;
}

/* Checks each entry that has had something read, and lists the tensors that are written. Raising a version is an
   atomic operation, so a run of launches that write one tensor lists it once. */
static int finish_entries(cl_recording *recording, cl_launch *launch) {
    PyObject **written = launch->arrays.written;
    Py_ssize_t count = 0;
    for (const cl_use *first = recording->uses, *end = first + recording->use_count, *use; first != end; first = use) {
        cl_entry *entry = &recording->entries[first->entry];
        Py_ssize_t before = count;
        bool is_fresh = false;
        for (use = first; use != end && use->entry == first->entry; use++) {
            is_fresh |= use->is_fresh;
            if (use->raises_version && !(count && written[count - 1] == use->object))
                written[count++] = use->object;
        }
        if (is_fresh && check_entry(recording, entry, use - 1, launch->arguments) < 0)
            return cl_entry_failed(recording, first->entry);
        if (!cl_has_blocks(&entry->shape))
            count = before;
    }
    launch->arrays.written_count = count;
    return 0;
}

static int read_all(cl_recording *recording, cl_launch *launch, bool reads_slots) {
    cl_launch_arrays *arrays = &launch->arrays;
    bool is_given = arrays->ordering.is_given;
    refresh self = {recording, launch, is_given, is_given, recording->has_bare_entry};
    size_t parameters = recording->most_parameters, uses = recording->use_count;
    void **room =
        (void **)cl_arena_allocate(&arrays->arena, (parameters + 2 * uses + CL_LIBRARY_COUNT) * sizeof(void *));
    if (!room)
        return -1;
    launch->arguments = room;
    arrays->written = (PyObject **)(room + parameters);
    arrays->ordering.others = (CUstream *)(room + parameters + uses);
    arrays->device = recording->device;
    const cl_entry *leader = &recording->entries[recording->leader];
    cl_entry_arguments(recording, leader, room);
    if (read_uses(&self, reads_slots) < 0)
        return -1;
    bool follows = !is_given && (self.follows || cl_follows_libraries(&arrays->ordering));
    if (((follows || self.has_late) && cl_settle_place(leader->kernel, launch, follows, self.has_late) < 0) ||
        (self.has_late && read_late_uses(&self) < 0) || finish_entries(recording, launch) < 0)
        return -1;
    cl_entry_arguments(recording, leader, room);
    return 0;
}

int cl_refresh(cl_recording *recording, cl_launch *launch, bool reads_slots) {
    recording->is_doubtful = read_all(recording, launch, reads_slots) < 0;
    if (!recording->is_doubtful)
        return 0;
    recording->graph = NULL;
    return -1;
}
