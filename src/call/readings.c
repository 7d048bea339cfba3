/* The checks and copies of readings.h. */
#include "call/readings.h"

#include "call/frame.h"
#include "structs/arrays.h"
#include "values/errors.h"

const cl_member *cl_unset_list(const cl_type *type, const char *data) {
    for (const cl_member **next = type->cls->with_lists, *member; (member = *next); next++) {
        if (member->flags & CL_OPTIONAL || !cl_member_is_active(member, data))
            continue;
        if (member->type->form == CL_STRUCT ? cl_unset_list(member->type, data + member->offset) != NULL
                                            : !cl_pointer_at(data + member->offset) && member->length(data))
            return member;
    }
    return NULL;
}

static CL_COLD int refuse_unset_list(const cl_type *type, const char *data) {
    const cl_member *member = cl_unset_list(type, data);
    if (!member)
        return cl_refuse(PyExc_ValueError, "expected a struct that no other thread changes");
    if (member->type->form == CL_STRUCT)
        refuse_unset_list(member->type, data + member->offset);
    else
        cl_refuse_items(0, member->length(data));
    return cl_error_at("member '%s'", member->name);
}

/* The items of a list have live views too, so where `pointer` lies in a copy, it is pointed at a copy of them. */
static int read_items(cl_frame *frame, cl_hold *hold, uint64_t count, char *pointer, bool is_copy) {
    const cl_type *item = hold->member->type->item;
    cl_place items = {hold->span.address, hold->kept, 0};
    char *data = items.data;
    if (is_copy && !(hold->member->flags & CL_IN_PLACE)) {
        if (!(data = cl_arena_allocate(&frame->arena, cl_room(item, count))))
            return -1;
        memcpy(pointer, (void *)&data, sizeof data);
    } else if (cl_ledger_is_empty(items.kept)) {
        return 0;
    }
    /* A list can be made to contain itself. */
    if (Py_EnterRecursiveCall(" while checking a struct"))
        return -1;
    int outcome = cl_read_structs(frame, item, items, count, data, true);
    Py_LeaveRecursiveCall();
    return outcome;
}

static int check_hold(cl_frame *frame, cl_hold *hold, char *pointer, bool is_copy) {
    const cl_member *member = hold->member;
    uint64_t needed = member->length ? member->length(pointer - member->offset) : 0;
    if (member->flags & CL_RETAINED && cl_arena_has_objects(&hold->arena) &&
        cl_frame_retain(frame, (PyObject *)hold) < 0)
        return -1;
    if (member->flags & CL_ON_HOST && needed && cl_is_low_address(hold->span.address))
        return cl_refuse_low_address(hold->span.address);
    if (member->type->form != CL_ARRAY)
        return cl_check_bytes(hold->span.size, needed);
    /* A list that is `written` is one that the library replaces with its own. */
    if (member->flags & CL_WRITTEN || (!hold->span.address && member->flags & CL_OPTIONAL))
        return 0;
    if (cl_check_items(hold->span.size, needed) < 0)
        return -1;
    bool has_pointers = needed && hold->memory && member->type->item->flags & CL_HAS_POINTERS;
    return has_pointers ? read_items(frame, hold, needed, pointer, is_copy) : 0;
}

static int add_reading(cl_frame *frame, char *data, size_t size, cl_excerpt holds, char *origin) {
    cl_reading *reading = cl_arena_allocate(&frame->arena, sizeof *reading + (origin ? size : 0));
    if (!reading)
        return -1;
    *reading = (cl_reading){frame->readings, data, size, holds, origin};
    if (origin)
        reading->before = memcpy(reading + 1, data, size);
    frame->readings = reading;
    return 0;
}

int cl_read_structs(cl_frame *frame, const cl_type *type, cl_place place, uint64_t count, char *copy, bool is_written) {
    size_t size = count * type->size;
    bool is_copy = copy != place.data;
    cl_excerpt found;
    if (cl_place_read(&frame->arena, place, size, copy, &found) < 0)
        return -1;
    for (uint64_t i = 0; type->flags & CL_HAS_LISTS && i < count; i++)
        if (cl_unset_list(type, copy + i * type->size))
            return refuse_unset_list(type, copy + i * type->size);
    for (size_t i = 0; i < found.count; i++) {
        cl_hold *hold = (cl_hold *)found.entries[i].hold;
        char *pointer = copy + found.entries[i].offset;
        if (cl_pointer_at(pointer) == hold->span.address && check_hold(frame, hold, pointer, is_copy) < 0)
            return cl_error_at("member '%s'", hold->member->name);
    }
    char *origin = is_written && is_copy ? place.data : NULL;
    return found.count || origin ? add_reading(frame, copy, size, found, origin) : 0;
}

int cl_array_from(cl_frame *frame, const cl_type *type, PyObject *object, unsigned flags, cl_span *span) {
    flags &= CL_TAKES_ADDRESS | CL_PATH | CL_SKIPS_MARK;
    return cl_array_store(&(cl_destination){&frame->arena, flags, NULL, frame, cl_read_structs}, type->item, object,
                          span);
}

const cl_hold *cl_reading_hold(const cl_reading *reading, const void *pointer) {
    for (size_t i = 0; i < reading->holds.count; i++) {
        const cl_hold *hold = (cl_hold *)reading->holds.entries[i].hold;
        if (reading->data + reading->holds.entries[i].offset == pointer)
            return hold->span.address == cl_pointer_at(pointer) ? hold : NULL;
    }
    return NULL;
}

void cl_readings_return(cl_reading *first) {
    for (cl_reading *reading = first; reading; reading = reading->next) {
        reading->has_changed = reading->origin && memcmp(reading->data, reading->before, reading->size) != 0;
        for (size_t at = 0; reading->has_changed && at < reading->size; at += sizeof(void *))
            if (cl_pointer_at(reading->data + at) != cl_pointer_at(reading->before + at))
                memcpy(reading->origin + at, reading->data + at, sizeof(void *));
    }
}
