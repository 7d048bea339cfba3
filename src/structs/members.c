/* One getter and one setter for each shape of member. */
#include "structs/members.h"

#include "structs/arrays.h"
#include "structs/numpy_bridge.h"
#include "values/errors.h"
#include "values/numbers.h"
#include "values/values.h"

int cl_member_failed(PyObject *self, const cl_member *member) {
    return cl_error_at("%s.%s", cl_short_name(((cl_struct *)self)->type->name), member->name);
}

/* ---- Scalars ---- */

PyObject *cl_member_get_value(PyObject *object, void *closure) {
    const cl_member *member = closure;
    cl_struct *self = (cl_struct *)object;
    if (CL_UNLIKELY(self->count != 1) && !self->reads_first)
        return cl_numpy_get_column(self, member);
    return cl_value_to(member->type, self->data + member->offset);
}

static CL_COLD int set_value_slowly(cl_struct *self, PyObject *object, const cl_member *member) {
    cl_value value;
    if (cl_member_check_assignment(self, object) < 0)
        return -1;
    if (self->count != 1 && !self->reads_first)
        return cl_numpy_set_column(self, member, object);
    /* In an array of any length, a member also takes what NumPy makes a column of. */
    bool suits_numpy = self->type->flags & CL_SEQUENCE && (PyUnicode_Check(object) || PyList_Check(object) ||
                                                           PyTuple_Check(object) || cl_numpy_array_of(object));
    if (cl_value_from(member->type, object, &value) < 0) {
        if (!suits_numpy || !PyErr_ExceptionMatches(PyExc_TypeError))
            return -1;
        PyErr_Clear();
        return cl_numpy_set_column(self, member, object);
    }
    cl_value_store(member->type, self->data + member->offset, value);
    return 0;
}

static int set_value(PyObject *object, PyObject *given, void *closure) {
    const cl_member *member = closure;
    cl_struct *self = (cl_struct *)object;
    cl_value value;
    if (CL_LIKELY(given && !self->readonly && self->count == 1 && cl_value_from_quickly(member->type, given, &value))) {
        cl_value_store(member->type, self->data + member->offset, value);
        return 0;
    }
    return set_value_slowly(self, given, member) < 0 ? cl_member_failed(object, member) : 0;
}

const cl_access cl_access_value = {cl_member_get_value, set_value};

/* ---- Handles and nested structs ---- */

static PyObject *view_of(cl_struct *self, const cl_type *type, size_t offset) {
    return type->form == CL_HANDLE ? cl_handle_view(type, self->data + offset, self->memory)
                                   : cl_struct_part(self, type, offset, 1);
}

static PyObject *get_view(PyObject *object, void *closure) {
    const cl_member *member = closure;
    cl_struct *self = (cl_struct *)object;
    PyObject *view = atomic_load_explicit(&self->views[member->view], memory_order_acquire);
    if (CL_LIKELY(view))
        return Py_NewRef(view);
    if (self->count != 1)
        return cl_numpy_get_column(self, member);
    return Py_XNewRef(cl_publish(&self->views[member->view], view_of(self, member->type, member->offset)));
}

static int copy_in(cl_struct *self, size_t offset, cl_struct *source, Py_ssize_t count) {
    if (source->count != count)
        return cl_refuse(PyExc_ValueError, "expected %zd structs, got %zd", count, source->count);
    cl_place from = cl_struct_place(source);
    if (!cl_ledger_is_empty(from.kept) && cl_struct_expect_holds(self) < 0)
        return -1;
    return cl_place_copy(cl_place_at(cl_struct_place(self), offset), from, (size_t)count * source->type->size);
}

static int set_view(PyObject *object, PyObject *value, void *closure) {
    const cl_member *member = closure;
    cl_struct *self = (cl_struct *)object;
    if (member->type->form == CL_HANDLE || self->count != 1)
        return set_value(object, value, closure);
    if (self->type->flags & CL_SEQUENCE && value && !cl_is_struct(value) && !self->readonly)
        return cl_numpy_set_column(self, member, value) < 0 ? cl_member_failed(object, member) : 0;
    cl_struct *source = cl_member_check_assignment(self, value) < 0 ? NULL : cl_struct_from(member->type, value);
    return source && copy_in(self, member->offset, source, 1) == 0 ? 0 : cl_member_failed(object, member);
}

const cl_access cl_access_view = {get_view, set_view};

/* ---- Arrays inside the struct ---- */

/* A list of `count` items at `place`. They are copies, except that the raising dialect's structs are live views that
   keep `memory` alive. */
static PyObject *items_of(const cl_type *item, cl_place place, PyObject *memory, uint64_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (uint64_t i = 0; list && i < count; i++) {
        cl_place at = cl_place_at(place, i * item->size);
        PyObject *object = item->form != CL_STRUCT    ? cl_copy_to(item, at.data)
                           : item->flags & CL_RAISING ? (PyObject *)cl_struct_view(&item->cls->type, at, memory, 1)
                                                      : cl_struct_copy_from(item, at);
        if (object)
            PyList_SET_ITEM(list, (Py_ssize_t)i, object);
        else
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *get_fixed(PyObject *object, void *closure) {
    const cl_member *member = closure;
    const cl_type *type = member->type;
    cl_struct *self = (cl_struct *)object;
    if (self->count != 1)
        return cl_numpy_get_column(self, member);
    if (type->form != CL_ARRAY)
        return cl_value_to_any(type, self->data + member->offset);
    uint64_t count = member->length ? Py_MIN(member->length(self->data), type->count) : type->count;
    if (type->flags & CL_AS_STRUCTS) {
        cl_struct *items = (cl_struct *)cl_struct_part(self, type->item, member->offset, (Py_ssize_t)count);
        if (items)
            items->reads_first = member->flags & CL_READS_FIRST;
        return (PyObject *)items;
    }
    if (type->flags & CL_AS_NUMPY)
        return cl_numpy_view(object, type->item, member->offset, count);
    if (type->item->flags & CL_HAS_POINTERS && cl_struct_expect_holds(self) < 0)
        return NULL;
    PyObject *list = items_of(type->item, cl_member_place(object, member), self->memory, count);
    for (uint64_t i = 0; list && self->readonly && type->item->form == CL_STRUCT && i < count; i++)
        ((cl_struct *)PyList_GET_ITEM(list, (Py_ssize_t)i))->readonly = true;
    return list;
}

/* Bytes from a collection of ints, which may have either sign as C's chars do. */
static int bytes_from_numbers(cl_hold *converted, PyObject *value) {
    static const cl_type byte = {"a byte", .form = CL_INTEGER, CL_EITHER_SIGN(char)};
    static const cl_type bytes = {"array", .form = CL_ARRAY, .item = &byte};
    return cl_is_collection(value) ? cl_array_hold(converted, &bytes, value) : cl_refuse_type("bytes", value);
}

/* The status dialect gives a whole array as it is: with no NUL if the text fills it, or with anything after one. */
static int characters_from(const cl_type *type, cl_hold *converted, PyObject *value, bool may_fill) {
    cl_span *span = &converted->span;
    if (type->form == CL_STRING && !(may_fill && cl_is_collection(value) && PyObject_Length(value) == type->count)) {
        PyErr_Clear();
        return cl_text_from(&converted->arena, value, 0, span);
    }
    if (!cl_is_buffer(value))
        return bytes_from_numbers(converted, value);
    if (cl_span_from(&converted->arena, value, 0, span) < 0)
        return -1;
    /* An array of wider integers has one for each byte. */
    bool is_wide = span->size > type->count && cl_is_collection(value) && PyObject_Length(value) == type->count;
    PyErr_Clear();
    return is_wide ? bytes_from_numbers(converted, value) : 0;
}

/* Converts everything before it writes anything, so that a refused value leaves the member as it was. */
static int store_fixed(cl_struct *self, const cl_member *member, PyObject *value, cl_hold *converted) {
    const cl_type *type = member->type;
    cl_span *span = &converted->span;
    uint64_t each = type->form == CL_ARRAY ? type->item->size : 1;
    bool may_fill = type->form != CL_STRING || !(self->type->flags & CL_RAISING);
    if ((type->form == CL_ARRAY ? cl_array_hold(converted, type, value)
                                : characters_from(type, converted, value, may_fill)) < 0)
        return -1;
    bool may_be_short = type->form == CL_STRING || member->length;
    uint64_t most = type->count - !may_fill;
    if (may_be_short ? span->size > most : span->size != most)
        return cl_refuse(type->form == CL_ARRAY && !(type->flags & CL_RAISING) ? PyExc_IndexError : PyExc_ValueError,
                         "expected a length of %s%llu, got %llu", may_be_short ? "at most " : "",
                         (unsigned long long)most, (unsigned long long)span->size);
    if (converted->kept && cl_struct_expect_holds(self) < 0)
        return -1;
    cl_place place = cl_member_place((PyObject *)self, member);
    if (span->size && cl_place_copy(place, (cl_place){span->address, converted->kept, 0}, span->size * each) < 0)
        return -1;
    memset(place.data + span->size * each, 0, type->size - span->size * each);
    if (member->flags & CL_SETS_COUNT)
        cl_value_store(member->other->type, self->data + member->other->offset, (cl_value){.u = span->size});
    return 0;
}

static int set_fixed(PyObject *object, PyObject *value, void *closure) {
    const cl_member *member = closure;
    cl_struct *self = (cl_struct *)object;
    if (self->count != 1)
        return set_value(object, value, closure);
    const cl_type *type = member->type;
    bool has_numbers = type->form == CL_ARRAY && type->item->form != CL_HANDLE && type->item->form <= CL_FLOAT;
    if (has_numbers && value && !self->readonly && !(member->flags & CL_SETS_COUNT) &&
        cl_array_overwrite(type->item, value, self->data + member->offset, type->count))
        return 0;
    cl_hold *converted = cl_member_check_assignment(self, value) < 0 ? NULL : cl_hold_new(member, NULL);
    int outcome = converted ? store_fixed(self, member, value, converted) : -1;
    Py_XDECREF(converted);
    return outcome < 0 ? cl_member_failed(object, member) : 0;
}

const cl_access cl_access_fixed = {get_fixed, set_fixed};

/* ---- Pointers ---- */

int cl_member_set_held(PyObject *object, PyObject *value, const cl_member *member, cl_hold_filler fill) {
    cl_struct *self = (cl_struct *)object;
    if (cl_member_check_assignment(self, value) < 0)
        return cl_member_failed(object, member);
    if (self->count != 1)
        return cl_numpy_set_column(self, member, value) < 0 ? cl_member_failed(object, member) : 0;
    cl_hold *hold = cl_hold_new(member, value);
    if (!hold || fill(hold, value) < 0 || cl_struct_expect_holds(self) < 0) {
        Py_XDECREF(hold);
        return cl_member_failed(object, member);
    }
    cl_value count = {.u = hold->span.size};
    if (cl_hold_install(cl_member_place(object, member), hold) < 0)
        return -1;
    if (member->flags & CL_SETS_COUNT && count.u != CL_UNKNOWN)
        cl_value_store(member->other->type, self->data + member->other->offset, count);
    return 0;
}

static int fill_address(cl_hold *hold, PyObject *object) {
    return cl_span_from(&hold->arena, object, hold->member->flags, &hold->span);
}

static int set_address(PyObject *self, PyObject *value, void *member) {
    /* A raw address needs no hold, unless there may be an earlier one to let go of, or a call may have to refuse it. */
    cl_value address;
    if (value && PyLong_CheckExact(value) && cl_ledger_is_empty(cl_struct_place((cl_struct *)self).kept) &&
        !(((cl_member *)member)->flags & CL_ON_HOST && cl_long_fits(&cl_type_address, value, &address) &&
          cl_is_low_address(address.p)))
        return set_value(self, value, member);
    return cl_member_set_held(self, value, member, fill_address);
}

const cl_access cl_access_address = {cl_member_get_value, set_address};

static int fill_text(cl_hold *hold, PyObject *object) {
    return cl_text_from(&hold->arena, object, hold->member->flags | CL_OPTIONAL, &hold->span);
}

static int set_text(PyObject *self, PyObject *value, void *member) {
    return cl_member_set_held(self, value, member, fill_text);
}

static PyObject *get_text(PyObject *self, void *member) {
    PyObject *text;
    /* No other thread may let go of the characters meanwhile. */
    Py_BEGIN_CRITICAL_SECTION(((cl_struct *)self)->kept);
    text = cl_member_get_value(self, member);
    Py_END_CRITICAL_SECTION();
    if (text == Py_None && ((cl_struct *)self)->type->flags & CL_RAISING)
        Py_SETREF(text, cl_text_to(((cl_member *)member)->type, "", 0));
    return text;
}

const cl_access cl_access_text = {get_text, set_text};

/* An output list that the library has not filled in yet has a null item for each that it will get. */
static PyObject *unfilled_list(const cl_struct *self, const cl_member *member) {
    constexpr int MOST_ITEMS = 1 << 16; /* in a union the count may be the bytes of another member */
    bool is_due = member->flags & CL_WRITTEN && member->length && !cl_pointer_at(self->data + member->offset);
    uint64_t count = is_due && member->length(self->data) <= MOST_ITEMS ? member->length(self->data) : 0;
    char *zeros = PyMem_Calloc(count + 1, member->type->item->size);
    PyObject *list = zeros ? items_of(member->type->item, (cl_place){.data = zeros}, NULL, count) : PyErr_NoMemory();
    PyMem_Free(zeros);
    return list;
}

static PyObject *held_list(const cl_type *type, cl_hold *hold) {
    if (type->item->flags & CL_HAS_POINTERS && type->flags & CL_RAISING && !cl_hold_ledger(hold))
        return NULL;
    cl_place place = {hold->span.address, hold->kept, 0};
    if (type->flags & CL_AS_STRUCTS)
        return (PyObject *)cl_struct_view(&type->item->cls->type, place, hold->memory, (Py_ssize_t)hold->span.size);
    if (!(type->flags & CL_AS_NUMPY))
        return items_of(type->item, place, hold->memory, hold->span.size);
    PyObject *numbers = cl_numbers_view(type->item, place.data, hold->span.size, (PyObject *)hold);
    PyObject *array = numbers ? cl_numpy_view(numbers, type->item, 0, hold->span.size) : NULL;
    Py_XDECREF(numbers);
    return array;
}

/* Such a member is in no union, so without a hold it is what C code or another view of the struct has put there. */
static PyObject *numbers_of(cl_struct *self, const cl_member *member, cl_hold *hold) {
    const cl_type *item = member->type->item;
    cl_span span =
        hold ? hold->span : (cl_span){cl_pointer_at(self->data + member->offset), member->length(self->data)};
    if (!span.address || !span.size)
        return cl_numbers_copy(item, "", 0);
    if (cl_is_low_address(span.address) && cl_refuse_low_address(span.address))
        return NULL;
    return cl_numbers_view(item, span.address, span.size, hold ? (PyObject *)hold : (PyObject *)self);
}

/* Otherwise only a list with a hold is read: in a union, the pointer may be the bytes of another member. */
static PyObject *get_list(PyObject *object, void *closure) {
    const cl_member *member = closure;
    cl_struct *self = (cl_struct *)object;
    if (member->flags & CL_TAKES_ADDRESS)
        return self->count != 1 ? cl_numpy_get_column(self, member)
                                : cl_value_to(&cl_type_address, self->data + member->offset);
    cl_hold *hold = cl_hold_find(cl_member_place(object, member));
    bool is_held = hold && hold->member->type == member->type && hold->span.size;
    PyObject *list = member->type->flags & CL_AS_MEMORYVIEW ? numbers_of(self, member, hold)
                     : is_held                              ? held_list(member->type, hold)
                                                            : unfilled_list(self, member);
    Py_XDECREF(hold);
    return list;
}

static int fill_list(cl_hold *hold, PyObject *object) {
    const cl_member *member = hold->member;
    bool is_item = cl_is_struct(object) && ((cl_struct *)object)->type->family == member->type->item->family;
    if (member->flags & CL_TAKES_ADDRESS && !is_item && (PyNumber_Check(object) || cl_is_buffer(object))) {
        if (cl_span_from(&hold->arena, object, member->flags, &hold->span) < 0)
            return -1;
        if (hold->span.size != CL_UNKNOWN)
            hold->span.size /= member->type->item->size;
        return 0;
    }
    Py_CLEAR(hold->source);
    return cl_array_hold(hold, member->type, object);
}

static int set_list(PyObject *self, PyObject *value, void *closure) {
    const cl_member *member = closure;
    const cl_struct *parent = (cl_struct *)self;
    cl_place place = cl_member_place(self, member);
    bool may_write = CL_HAS_GIL && value && !parent->readonly && parent->count == 1;
    cl_value address;
    if (may_write && member->flags & CL_TAKES_ADDRESS && cl_ledger_is_empty(place.kept) && PyLong_CheckExact(value) &&
        cl_long_fits(&cl_type_address, value, &address)) {
        cl_value_store(&cl_type_address, place.data, address);
        return 0;
    }
    /* A struct that is used again mostly gets a list like the last, whose memory is free unless it has views. */
    cl_hold *hold = may_write && !(member->flags & CL_SETS_COUNT) ? cl_hold_find(place) : NULL;
    bool is_free = hold && Py_REFCNT(hold) == 2 && hold->member == member && !hold->kept && hold->memory &&
                   Py_REFCNT(hold->memory) == 1;
    bool is_done = is_free && cl_array_overwrite(member->type->item, value, hold->span.address, hold->span.size);
    Py_XDECREF(hold);
    return is_done ? 0 : cl_member_set_held(self, value, member, fill_list);
}

const cl_access cl_access_list = {get_list, set_list};

static int adopt_list(cl_struct *self, const cl_member *member, size_t offset) {
    void *items = cl_pointer_at(self->data + offset + member->offset);
    if (!items || cl_struct_expect_holds(self) < 0)
        return items ? -1 : 0;
    cl_place place = cl_place_at(cl_struct_place(self), offset + member->offset);
    cl_hold *hold = cl_hold_find(place);
    if (hold) {
        Py_DECREF(hold);
        return 0;
    }
    if (!(hold = cl_hold_new(member, NULL)))
        return -1;
    const cl_type *item = member->type->item;
    uint64_t count = member->length(self->data + offset);
    /* A list that reads as an address stays where it is, since that address may outlast the struct. */
    if (member->flags & CL_TAKES_ADDRESS) {
        hold->span = (cl_span){items, count};
    } else if (cl_hold_allocate(hold, item, count) == 0) {
        memcpy(hold->span.address, items, count * item->size);
    } else {
        Py_DECREF(hold);
        return -1;
    }
    return cl_hold_install(place, hold);
}

static int adopt_lists(cl_struct *self, const cl_type *type, size_t offset, bool is_new) {
    for (const cl_member **next = type->cls->with_lists, *member; (member = *next); next++) {
        if ((member->flags & CL_TAKES_ADDRESS && !is_new) || !cl_member_is_active(member, self->data + offset))
            continue;
        if ((member->type->form == CL_STRUCT ? adopt_lists(self, member->type, offset + member->offset, is_new)
                                             : adopt_list(self, member, offset)) < 0)
            return -1;
    }
    return 0;
}

int cl_struct_adopt_lists(cl_struct *self, bool is_new) {
    for (Py_ssize_t i = 0; self->type->flags & CL_HAS_LISTS && i < self->count; i++)
        if (adopt_lists(self, self->type, (size_t)i * self->type->size, is_new) < 0)
            return -1;
    return 0;
}
