/* Collects launches: binds each as a plain one is bound, and keeps the result. */
#include "launch/batch/recording.h"

#include "launch/batch/moves.h"
#include "launch/batch/slots.h"
#include "launch/objects.h"

int cl_grow(void *items, size_t *room, size_t needed, size_t size) {
    void *larger = PyMem_Realloc(*(void **)items, 2 * needed * size);
    if (!larger) {
        PyErr_NoMemory();
        return -1;
    }
    *(void **)items = larger;
    *room = 2 * needed;
    return 0;
}

/* Each is off the list before its release runs any code. */
static void drop_uses(cl_recording *self, size_t kept) {
    while (self->use_count > kept) {
        cl_use use = self->uses[--self->use_count];
        Py_DECREF(use.object);
        Py_XDECREF(use.source);
    }
}

void cl_recording_reset(cl_recording *self, cl_ordering ordering) {
    drop_uses(self, 0);
    while (self->entry_count)
        Py_DECREF(self->entries[--self->entry_count].kernel);
    *self = (cl_recording){self->entries,
                           self->uses,
                           self->bytes,
                           .entry_room = self->entry_room,
                           .use_room = self->use_room,
                           .byte_room = self->byte_room,
                           .device = CL_ANY_DEVICE,
                           .ordering = ordering};
}

void cl_recording_release(cl_recording *self) {
    cl_recording_reset(self, (cl_ordering){});
    PyMem_Free(self->entries);
    PyMem_Free(self->uses);
    PyMem_Free(self->bytes);
    *self = (cl_recording){.device = CL_ANY_DEVICE};
}

int cl_recording_traverse(const cl_recording *self, visitproc visit, void *arg) {
    for (size_t i = 0; i < self->entry_count; i++)
        Py_VISIT(self->entries[i].kernel);
    for (size_t i = 0; i < self->use_count; i++) {
        Py_VISIT(self->uses[i].object);
        Py_VISIT(self->uses[i].source);
    }
    return 0;
}

int cl_entry_failed(const cl_recording *self, size_t index) {
    const cl_entry *entry = &self->entries[index];
    return cl_error_at("launch %zu, %V()", index + 1, entry->kind == CL_ENTRY_LAUNCH ? entry->kernel->name : NULL,
                       entry->kind == CL_ENTRY_FILL ? "fill" : "copy");
}

/* ---- Uses ---- */

CL_INLINE int classify(cl_recording *self, cl_use *use, const cl_kernel_parameter *parameter,
                       const cl_launch_arrays *arrays) {
    cl_protocol protocol;
    use->kind = CL_USE_VALUE;
    use->raises_version = false;
    if (parameter->passing != CL_PASS_POINTER || use->object == Py_None)
        return 0;
    if (cl_protocol_of(use->object, &protocol) < 0)
        return -1;
    if (protocol.source == CL_FROM_INTEGER || protocol.source == CL_FROM_HANDLE)
        return 0;
    use->kind = CL_USE_OTHER;
    use->raises_version = protocol.is_torch && !parameter->is_const;
    if (arrays->ordering.waits_after || arrays->device == CL_ANY_DEVICE)
        return 0;
    if (protocol.source == CL_FROM_CUPY)
        use->kind = CL_USE_CUPY;
    const cl_torch_layout *where = cl_known_torch_layout;
    if (protocol.is_torch && protocol.source == CL_FROM_EXCHANGE && where && where->is_known) {
        use->kind = CL_USE_TORCH;
        use->memory = cl_torch_memory_of(where, use->object);
        self->torch_table = protocol.exchange;
    }
    return 0;
}

int cl_use_classify(cl_recording *self, cl_use *use, const cl_launch_arrays *arrays) {
    return classify(self, use, &self->entries[use->entry].kernel->parameters.items[use->position], arrays);
}

/* `given` is what the caller wrote, and `object` the same without Slots. There is room. */
CL_INLINE cl_use *add_use(cl_recording *self, int position, PyObject *given, PyObject *object) {
    PyObject *source = given == object ? NULL : PyList_Check(given) ? PyList_AsTuple(given) : Py_NewRef(given);
    if (given != object && !source)
        return NULL;
    cl_use *use = &self->uses[self->use_count];
    *use = (cl_use){Py_NewRef(object), source, .entry = (uint32_t)self->entry_count, .position = position};
    self->use_count++;
    return use;
}

/* ---- An entry ---- */

typedef struct {
    cl_kernel *kernel;
    PyObject *const *given, *const *objects; /* the call's values, with their Slots and without */
    Py_ssize_t count;                        /* of those by position */
    PyObject *keywords;                      /* NULL if there is none but `stream` */
    PyObject *notes;
    cl_entry_kind kind;
} call;

static int add_settings(cl_recording *self, const call *made) {
    Py_ssize_t keywords = made->keywords ? PyTuple_GET_SIZE(made->keywords) : 0;
    for (Py_ssize_t i = 0; i < 2 + keywords; i++) {
        Py_ssize_t at = i < 2 ? i : made->count + i - 2;
        int position = i ? CL_BLOCK : CL_GRID;
        if (i >= 2) {
            PyObject *name = PyTuple_GET_ITEM(made->keywords, i - 2);
            if (made->given[at] == made->objects[at] || !PyUnicode_CompareWithASCIIString(name, "stream"))
                continue;
            position = !PyUnicode_CompareWithASCIIString(name, "shared") ? CL_SHARED : CL_CLUSTER;
            if (position == CL_CLUSTER && PyUnicode_CompareWithASCIIString(name, "cluster"))
                return cl_refuse(PyExc_TypeError, "%U: expected a bool, got a Slot", name);
        }
        if (made->given[at] != made->objects[at] && !add_use(self, position, made->given[at], made->objects[at]))
            return -1;
    }
    return 0;
}

/* Returns how many are arrays, or -1. */
CL_INLINE int add_arguments(cl_recording *self, const call *made, const cl_launch *launch) {
    const cl_kernel_parameters *parameters = &made->kernel->parameters;
    char *block = self->bytes + self->byte_count;
    int arrays = 0;
    if (parameters->count)
        memcpy(block, launch->arguments[0], made->kernel->block_size);
    for (int i = 0; i < parameters->count; i++) {
        const cl_kernel_parameter *parameter = &parameters->items[i];
        PyObject *given = made->given[2 + i], *object = made->objects[2 + i];
        cl_trim_argument(parameter, (cl_value *)(block + parameter->offset));
        if (given == object && (parameter->passing != CL_PASS_POINTER || PyLong_CheckExact(object)))
            continue;
        cl_use *use = add_use(self, i, given, object);
        if (!use || classify(self, use, parameter, &launch->arrays) < 0)
            return -1;
        arrays += use->kind != CL_USE_VALUE;
    }
    return arrays;
}

CL_INLINE int check_place(const cl_recording *self, const cl_kernel *kernel) {
    if (!kernel->context || !self->entry_count)
        return 0;
    CUcontext context = self->entries[self->leader].kernel->context;
    if ((!context || context == kernel->context) && (self->device == CL_ANY_DEVICE || self->device == kernel->device))
        return 0;
    return cl_refuse(PyExc_ValueError, "the kernel is bound to another context than the batch's earlier launches");
}

CL_INLINE int bind(cl_recording *self, const call *made, cl_launch *launch) {
    if (check_place(self, made->kernel) < 0 ||
        cl_read_configuration(made->kernel, launch, made->objects, made->count, made->keywords) < 0)
        return -1;
    launch->arrays.ordering = self->ordering;
    launch->arrays.asked = self->asked;
    if (self->device != CL_ANY_DEVICE)
        launch->arrays.device = self->device;
    return cl_read_arguments(made->kernel, launch, made->objects + 2);
}

CL_INLINE int keep(cl_recording *self, const call *made, const cl_launch *launch) {
    cl_kernel *kernel = made->kernel;
    size_t parameters = (size_t)kernel->parameters.count;
    if (CL_RESERVE(self->entries, self->entry_room, self->entry_count + 1) < 0 ||
        CL_RESERVE(self->uses, self->use_room, self->use_count + parameters + 4) < 0 ||
        CL_RESERVE(self->bytes, self->byte_room, self->byte_count + kernel->block_size + 1) < 0 ||
        (made->given != made->objects && add_settings(self, made) < 0))
        return -1;
    int arrays = add_arguments(self, made, launch);
    if (arrays < 0)
        return -1;
    cl_entry *entry = &self->entries[self->entry_count];
    *entry = (cl_entry){kernel, self->byte_count, launch->shape, made->kind};
    /* A fill's value follows its arguments. */
    if (made->kind == CL_ENTRY_FILL &&
        !add_use(self, CL_FILL_VALUE, made->given[made->count], made->objects[made->count]))
        return -1;
    if (made->kind != CL_ENTRY_LAUNCH && cl_move_settle(self, entry, made->objects[made->count]) < 0)
        return -1;
    Py_INCREF(kernel);
    if (kernel->context)
        self->leader = self->entry_count;
    if (arrays || kernel->context)
        self->device = launch->arrays.device;
    if (arrays && !self->ordering.is_settled && launch->arrays.ordering.is_settled) {
        self->ordering = (cl_ordering){launch->arrays.ordering.stream, .is_settled = true};
        self->asked = launch->arrays.asked;
    }
    self->has_bare_entry |= !arrays;
    self->needs_limits |= launch->shape.shared || launch->shape.cluster[0];
    self->most_parameters = Py_MAX(self->most_parameters, parameters);
    self->byte_count += kernel->block_size;
    self->entry_count++;
    return 0;
}

static int add(cl_recording *self, const call *made) {
    alignas(16) char scratch[2048];
    cl_launch launch;
    size_t uses = self->use_count;
    cl_launch_start(made->kernel, &launch, (cl_arena){scratch, scratch + sizeof scratch, NULL}, made->notes);
    int outcome = bind(self, made, &launch) < 0 ? -1 : keep(self, made, &launch);
    if (outcome < 0)
        drop_uses(self, uses);
    if (launch.arrays.arena.entries)
        cl_arena_release(&launch.arrays.arena);
    return outcome;
}

/* For a call whose values cannot be bound as they are. `total` counts them. */
static int add_without_slots(cl_recording *self, call *made, Py_ssize_t total) {
    PyObject *objects = cl_all_without_slots(made->given, total);
    if (!objects)
        return -1;
    for (Py_ssize_t i = 0; made->keywords && i < PyTuple_GET_SIZE(made->keywords); i++)
        if (!PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(made->keywords, i), "stream"))
            Py_SETREF(PyTuple_GET_ITEM(objects, made->count + i), Py_NewRef(Py_None));
    made->objects = &PyTuple_GET_ITEM(objects, 0);
    int outcome = add(self, made);
    Py_DECREF(objects);
    return outcome;
}

int cl_recording_add(cl_recording *self, cl_kernel *kernel, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                     PyObject *notes) {
    call made = {kernel, args, args, nargs, PyTuple_GET_SIZE(kwnames) > 1 ? kwnames : NULL, notes};
    return made.keywords || cl_any_has_slot(args, nargs)
               ? add_without_slots(self, &made, nargs + PyTuple_GET_SIZE(kwnames))
               : add(self, &made);
}

int cl_recording_add_move(cl_recording *self, cl_entry_kind kind, PyObject *destination, PyObject *source) {
    PyObject *zero = cl_small_int(0), *from = kind == CL_ENTRY_COPY ? source : zero;
    PyObject *args[] = {zero, zero, destination, from, zero, zero, zero, source};
    call made = {cl_move_kernel(), args, args, Py_ARRAY_LENGTH(args) - 1, .kind = kind};
    return made.kernel ? add_without_slots(self, &made, Py_ARRAY_LENGTH(args)) : -1;
}
