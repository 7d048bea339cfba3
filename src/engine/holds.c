/* The hold object, and the dicts that map pointer members to holds. */
#include "holds.h"

#include "arrays.h"
#include "errors.h"
#include "frame.h"

static int hold_traverse(PyObject *object, visitproc visit, void *arg) {
    cl_hold *self = (cl_hold *)object;
    Py_VISIT(self->source);
    Py_VISIT(self->kept);
    return cl_arena_traverse(&self->arena, visit, arg);
}

static void hold_dealloc(PyObject *object) {
    cl_hold *self = (cl_hold *)object;
    PyObject_GC_UnTrack(self);
    cl_arena_release(&self->arena);
    Py_XDECREF(self->source);
    Py_XDECREF(self->kept);
    PyObject_GC_Del(self);
}

/* No tp_clear: every cycle through a hold passes a dict, and the collector breaks it there. */
static PyTypeObject hold_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean.Hold",
    .tp_basicsize = sizeof(cl_hold),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = hold_traverse,
    .tp_dealloc = hold_dealloc,
};

int cl_holds_ready(void) { return PyType_Ready(&hold_type); }

cl_hold *cl_hold_new(const cl_member *member, PyObject *source) {
    cl_hold *hold = PyObject_GC_New(cl_hold, &hold_type);
    if (hold) {
        hold->arena = (cl_arena){0};
        hold->span = (cl_span){NULL, CL_UNKNOWN};
        hold->member = member;
        hold->source = Py_XNewRef(source);
        hold->kept = NULL;
        PyObject_GC_Track(hold);
    }
    return hold;
}

static void *pointer_at(const char *memory) {
    void *pointer;
    memcpy((void *)&pointer, memory, sizeof pointer);
    return pointer;
}

int cl_hold_install(cl_place place, cl_hold *hold) {
    PyObject *key = PyLong_FromSize_t(place.offset), *earlier = NULL;
    int outcome = -1;
    if (key) {
        /* The earlier hold outlives the section, since its finalizers may come back to this struct. */
        Py_BEGIN_CRITICAL_SECTION(place.kept);
        if (PyDict_GetItemRef(place.kept, key, &earlier) >= 0)
            outcome = PyDict_SetItem(place.kept, key, (PyObject *)hold);
        if (outcome == 0)
            memcpy(place.data, (void *)&hold->span.address, sizeof(void *));
        Py_END_CRITICAL_SECTION();
    }
    Py_XDECREF(earlier);
    Py_XDECREF(key);
    Py_DECREF(hold);
    return outcome;
}

cl_hold *cl_hold_find(cl_place place) {
    PyObject *key = place.kept ? PyLong_FromSize_t(place.offset) : NULL, *hold = NULL;
    if (key && PyDict_GetItemRef(place.kept, key, &hold) > 0 &&
        ((cl_hold *)hold)->span.address != pointer_at(place.data))
        Py_CLEAR(hold);
    Py_XDECREF(key);
    return (cl_hold *)hold;
}

typedef struct found_hold {
    struct found_hold *next;
    cl_hold *hold;
    size_t offset; /* from the place that was searched */
} found_hold;

static int add_found(cl_arena *arena, found_hold **list, PyObject *hold, size_t offset) {
    found_hold *found = cl_arena_allocate(arena, sizeof *found);
    if (!found || cl_arena_keep(arena, Py_NewRef(hold)) < 0)
        return -1;
    *found = (found_hold){*list, (cl_hold *)hold, offset};
    *list = found;
    return 0;
}

/* One item of a long list asks for each slot that could hold a pointer, in place of reading the whole dict. */
static int probe_holds(cl_arena *arena, cl_place place, size_t size, found_hold **list) {
    int outcome = 0;
    for (size_t offset = 0; outcome >= 0 && offset < size; offset += sizeof(void *)) {
        PyObject *key = PyLong_FromSize_t(place.offset + offset), *hold = NULL;
        outcome = key ? PyDict_GetItemRef(place.kept, key, &hold) : -1;
        if (hold)
            outcome = add_found(arena, list, hold, offset);
        Py_XDECREF(hold);
        Py_XDECREF(key);
    }
    return outcome < 0 ? -1 : 0;
}

/* Lists the holds in `size` bytes from `place`. The arena keeps them. */
static int find_holds(cl_arena *arena, cl_place place, size_t size, found_hold **list) {
    *list = NULL;
    if (!place.kept)
        return 0;
    if ((size_t)PyDict_GET_SIZE(place.kept) > size)
        return probe_holds(arena, place, size, list);
    int outcome = 0;
    PyObject *key, *hold;
    Py_BEGIN_CRITICAL_SECTION(place.kept);
    for (Py_ssize_t position = 0; outcome == 0 && PyDict_Next(place.kept, &position, &key, &hold);) {
        int64_t offset = 0;
        cl_long_read(key, &offset);
        if ((size_t)offset - place.offset < size)
            outcome = add_found(arena, list, hold, (size_t)offset - place.offset);
    }
    Py_END_CRITICAL_SECTION();
    return outcome;
}

static int set_hold(cl_place place, size_t offset, cl_hold *hold) {
    PyObject *key = PyLong_FromSize_t(place.offset + offset);
    if (!key)
        return -1;
    int outcome = hold ? PyDict_SetItem(place.kept, key, (PyObject *)hold) : PyDict_DelItem(place.kept, key);
    Py_DECREF(key);
    return outcome;
}

int cl_place_copy(cl_place to, cl_place from, size_t size) {
    if (!to.kept) {
        memmove(to.data, from.data, size);
        return 0;
    }
    _Alignas(16) char scratch[256];
    cl_arena arena = {scratch, scratch + sizeof scratch, NULL};
    found_hold *added, *dropped;
    int outcome = find_holds(&arena, from, size, &added);
    Py_BEGIN_CRITICAL_SECTION(to.kept);
    if (outcome == 0 && (outcome = find_holds(&arena, to, size, &dropped)) == 0) {
        for (; outcome == 0 && dropped; dropped = dropped->next)
            outcome = set_hold(to, dropped->offset, NULL);
        for (; outcome == 0 && added; added = added->next)
            outcome = set_hold(to, added->offset, added->hold);
        /* Half-moved holds would leave pointers to freed memory behind. */
        if (outcome == 0)
            memmove(to.data, from.data, size);
        else
            memset(to.data, 0, size);
    }
    Py_END_CRITICAL_SECTION();
    cl_arena_release(&arena);
    return outcome;
}

/* A count over a pointer that was never assigned has no hold to be checked against. */
static int check_unset_lists(const cl_type *type, const char *data) {
    for (const cl_member *member = type->members; member < type->members + type->count; member++) {
        bool is_list = member->length && member->type->form == CL_ARRAY && !(member->flags & CL_OPTIONAL);
        bool is_nested = member->type->form == CL_STRUCT && member->type->flags & CL_HAS_LISTS;
        if (!(is_list || is_nested) || !cl_member_is_active(member, data))
            continue;
        if (is_nested ? check_unset_lists(member->type, data + member->offset) < 0
                      : !pointer_at(data + member->offset) && cl_check_items(0, member->length(data)) < 0)
            return cl_error_at("member '%s'", member->name);
    }
    return 0;
}

static int check_hold(cl_frame *frame, cl_hold *hold, const char *pointer) {
    const cl_member *member = hold->member;
    uint64_t needed = member->length ? member->length(pointer - member->offset) : 0;
    if (member->flags & CL_RETAINED && cl_arena_has_objects(&hold->arena) &&
        cl_frame_retain(frame, (PyObject *)hold) < 0)
        return -1;
    if (member->type->form != CL_ARRAY)
        return cl_check_bytes(hold->span.size, needed);
    if (!hold->span.address && member->flags & CL_OPTIONAL)
        return 0;
    if (cl_check_items(hold->span.size, needed) < 0)
        return -1;
    if (!hold->kept)
        return 0;
    /* A list can be made to contain itself. */
    if (Py_EnterRecursiveCall(" while checking a struct"))
        return -1;
    int outcome = cl_place_check(frame, member->type->item, (cl_place){hold->span.address, hold->kept, 0}, needed);
    Py_LeaveRecursiveCall();
    return outcome;
}

int cl_place_check(cl_frame *frame, const cl_type *type, cl_place place, uint64_t count) {
    for (uint64_t i = 0; type->flags & CL_HAS_LISTS && i < count; i++)
        if (check_unset_lists(type, place.data + i * type->size) < 0)
            return -1;
    found_hold *found;
    if (find_holds(&frame->arena, place, count * type->size, &found) < 0)
        return -1;
    for (; found; found = found->next) {
        const char *pointer = place.data + found->offset;
        if (pointer_at(pointer) == found->hold->span.address && check_hold(frame, found->hold, pointer) < 0)
            return cl_error_at("member '%s'", found->hold->member->name);
    }
    return 0;
}
