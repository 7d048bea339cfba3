/* The conversions of arrays.h. */
#include "structs/arrays.h"

#include "platform/rows.h"
#include "structs/numpy_bridge.h"
#include "values/errors.h"
#include "values/numbers.h"
#include "values/values.h"

PyObject *cl_list_too_short;

int cl_arrays_ready(void) {
    PyObject *bases = PyTuple_Pack(2, PyExc_RuntimeError, PyExc_ValueError);
    if (bases)
        cl_list_too_short = PyErr_NewExceptionWithDoc("cuda.bindings._internal._types.ListTooShortError",
                                                      "A count is larger than a list that it covers.", bases, NULL);
    Py_XDECREF(bases);
    return cl_list_too_short ? 0 : -1;
}

int cl_refuse_items(uint64_t size, uint64_t needed) {
    return cl_refuse(cl_list_too_short, "expected at least %llu items, got %llu", (unsigned long long)needed,
                     (unsigned long long)size);
}

bool cl_is_collection(PyObject *object) {
    const PyTypeObject *type = Py_TYPE(object);
    bool is_sized = (type->tp_as_sequence && type->tp_as_sequence->sq_length) ||
                    (type->tp_as_mapping && type->tp_as_mapping->mp_length);
    return (PySequence_Check(object) || (is_sized && type->tp_iter)) && !PyUnicode_Check(object);
}

PyObject *cl_sequence_snapshot(cl_arena *arena, PyObject *object) {
    if (PyTuple_Check(object))
        return object;
    if (!cl_is_collection(object)) {
        cl_refuse_type("a sequence", object);
        return NULL;
    }
    PyObject *tuple = PySequence_Tuple(object);
    return cl_arena_keep(arena, tuple) < 0 ? NULL : tuple;
}

static int allocate_items(const cl_destination *to, const cl_type *item, Py_ssize_t count, cl_span *span) {
    if (!to->frame && count)
        return cl_hold_allocate(to->hold, item, (uint64_t)count);
    *span = (cl_span){count ? cl_arena_allocate(to->arena, (uint64_t)count * item->size) : NULL, (uint64_t)count};
    return count && !span->address ? -1 : 0;
}

/* Bytes with no NUL inside, and which cannot start with a byte order mark. */
static bool is_plain_text(PyObject *object) {
    if (!PyBytes_CheckExact(object))
        return false;
    const char *text = PyBytes_AS_STRING(object);
    return (unsigned char)text[0] < 0x80 && strlen(text) == (size_t)PyBytes_GET_SIZE(object);
}

/* Returns how many leading items were converted without running Python code. */
static Py_ssize_t store_quickly(const cl_type *item, PyObject *const *objects, Py_ssize_t count,
                                char *restrict memory) {
    Py_ssize_t i = 0;
    if (item->form == CL_STRUCT) {
        for (; !(item->flags & CL_HAS_LISTS) && i < count && cl_struct_is_plain(item, objects[i]); i++)
            memcpy(memory + i * item->size, ((cl_struct *)objects[i])->data, item->size);
        return i;
    }
    if (item->form == CL_TEXT) {
        for (; i < count && is_plain_text(objects[i]); i++)
            ((char **)memory)[i] = PyBytes_AS_STRING(objects[i]);
        return i;
    }
    for (cl_value value; i < count && cl_value_from_quickly(item, objects[i], &value); i++)
        cl_value_store(item, memory + i * item->size, value);
    return i;
}

static int copy_to_hold(cl_hold *hold, size_t offset, cl_struct *source) {
    cl_place from = cl_struct_place(source);
    if (!cl_ledger_is_empty(from.kept) && !cl_hold_ledger(hold))
        return -1;
    cl_place to = {(char *)hold->span.address + offset, hold->kept, offset};
    return cl_place_copy(to, from, (size_t)source->count * source->type->size);
}

static int store_struct(const cl_destination *to, const cl_type *item, PyObject *object, cl_place place) {
    cl_struct *source = cl_struct_from(item, object);
    if (!source || (source->count != 1 && cl_refuse(PyExc_ValueError, "expected one struct, got %zd", source->count)))
        return -1;
    return to->frame ? to->read_structs(to->frame, item, cl_struct_place(source), 1, place.data, false)
                     : copy_to_hold(to->hold, place.offset, source);
}

static int store_item(const cl_destination *to, const cl_type *item, PyObject *object, cl_place place) {
    if (item->form == CL_STRUCT)
        return store_struct(to, item, object, place);
    cl_value value;
    if (item->form == CL_TEXT || item->form == CL_ADDRESS) {
        cl_span span;
        if ((item->form == CL_TEXT ? cl_text_from : cl_span_from)(to->arena, object, to->flags, &span) < 0)
            return -1;
        value.p = span.address;
    } else if (item->form > CL_STRUCT) {
        return cl_refuse(PyExc_TypeError, "an array of arrays is written through its items");
    } else if (cl_value_from(item, object, &value) < 0) {
        return -1;
    }
    cl_value_store(item, place.data, value);
    return 0;
}

/* Returns 1 if the list held only plain values, which need no snapshot. */
static int store_plain_list(const cl_destination *to, const cl_type *item, PyObject *list, cl_span *span) {
    int outcome;
    Py_BEGIN_CRITICAL_SECTION(list);
    Py_ssize_t count = PyList_GET_SIZE(list);
    outcome = allocate_items(to, item, count, span);
    if (outcome == 0)
        outcome = store_quickly(item, PySequence_Fast_ITEMS(list), count, span->address) == count;
    Py_END_CRITICAL_SECTION();
    return outcome;
}

/* Returns 1 if the integers all fit. */
static int store_integers(const cl_type *item, cl_row row, char *memory) {
    const cl_type given = {.size = (uint32_t)row.item_size, .flags = row.kind == CL_ROW_SIGNED ? CL_SIGNED : 0};
    bool all_fit = given.flags & CL_SIGNED ? item->minimum < 0 : item->maximum == UINT64_MAX >> (64 - 8 * item->size);
    if (all_fit && given.size == item->size && row.step == row.item_size && row.count) {
        memcpy(memory, row.data, (size_t)(row.count * row.item_size));
        return 1;
    }
    for (Py_ssize_t i = 0; i < row.count; i++) {
        cl_value value = {.i = cl_integer_load(&given, row.data + i * row.step)};
        if (given.flags & CL_SIGNED && value.i < 0 ? value.i < item->minimum : value.u > item->maximum)
            return 0;
        cl_value_store(item, memory + i * item->size, value);
    }
    return 1;
}

/* Returns 1 if the items came straight from a typed buffer, and 0 if they must be converted one by one. */
static int store_buffer(const cl_destination *to, const cl_type *item, PyObject *object, cl_span *span) {
    if ((PyBytes_Check(object) || PyByteArray_Check(object)) && item->size > 1)
        return cl_refuse_type("a sequence or a typed array", object);
    Py_buffer view;
    cl_row row = cl_row_of(object, &view);
    bool are_structs = item->form == CL_STRUCT;
    int outcome = are_structs ? row.kind == CL_ROW_RECORDS && row.item_size == item->size : cl_row_has_integers(row);
    if (outcome && allocate_items(to, item, row.count, span) < 0)
        outcome = -1;
    else if (outcome && !are_structs)
        outcome = store_integers(item, row, span->address);
    for (Py_ssize_t i = 0; outcome > 0 && are_structs && i < row.count; i++)
        memcpy((char *)span->address + i * item->size, row.data + i * row.step, item->size);
    PyBuffer_Release(&view);
    return outcome;
}

int cl_array_store(const cl_destination *to, const cl_type *item, PyObject *object, cl_span *span) {
    if ((item->form <= CL_ADDRESS || item->form == CL_STRUCT) && !PyTuple_CheckExact(object)) {
        int outcome = PyList_CheckExact(object)      ? store_plain_list(to, item, object, span)
                      : PyObject_CheckBuffer(object) ? store_buffer(to, item, object, span)
                                                     : 0;
        if (outcome)
            return outcome < 0 ? -1 : 0;
    }
    if (item->form == CL_TEXT && (PyBytes_Check(object) || PyByteArray_Check(object)))
        return cl_refuse_type("a sequence of strings", object);
    PyObject *tuple = cl_sequence_snapshot(to->arena, object);
    if (!tuple || allocate_items(to, item, PyTuple_GET_SIZE(tuple), span) < 0)
        return -1;
    PyObject *const *objects = PySequence_Fast_ITEMS(tuple);
    Py_ssize_t count = PyTuple_GET_SIZE(tuple);
    cl_place place = {.data = span->address};
    for (Py_ssize_t i = store_quickly(item, objects, count, place.data); i < count; i++)
        if (store_item(to, item, objects[i], cl_place_at(place, (size_t)i * item->size)) < 0)
            return cl_error_at("item %zd", i);
    return 0;
}

bool cl_array_overwrite(const cl_type *item, PyObject *object, void *items, uint64_t count) {
    if (!CL_HAS_GIL || !PyList_CheckExact(object) || (uint64_t)PyList_GET_SIZE(object) != count)
        return false;
    PyObject *const *objects = PySequence_Fast_ITEMS(object);
    cl_value value;
    for (uint64_t i = 0; i < count; i++)
        if (!(item->form == CL_STRUCT ? !(item->flags & CL_HAS_LISTS) && cl_struct_is_plain(item, objects[i])
                                      : cl_value_from_quickly(item, objects[i], &value)))
            return false;
    store_quickly(item, objects, (Py_ssize_t)count, items);
    return true;
}

int cl_array_hold(cl_hold *hold, const cl_type *type, PyObject *object) {
    const cl_type *item = type->item;
    const cl_destination to = {&hold->arena, .hold = hold};
    if (object == Py_None) {
        hold->span = (cl_span){NULL, 0};
        return 0;
    }
    if (item->form == CL_STRUCT && cl_is_struct(object)) {
        cl_struct *source = cl_struct_from(item, object);
        if (!source || allocate_items(&to, item, source->count, &hold->span) < 0)
            return -1;
        return source->count ? copy_to_hold(hold, 0, source) : 0;
    }
    if ((item->form == CL_TEXT || item->form == CL_ADDRESS) && cl_arena_keep(&hold->arena, Py_NewRef(object)) < 0)
        return -1;
    return cl_array_store(&to, item, object, &hold->span);
}

PyObject *cl_array_to(const cl_type *type, const void *items, uint64_t count) {
    const cl_type *item = type->item;
    if (type->flags & CL_AS_STRUCTS)
        return cl_struct_copy_of(item, items, count);
    if (type->flags & CL_AS_NUMPY)
        return cl_numpy_copy(item, items, count);
    if (type->flags & CL_AS_MEMORYVIEW)
        return cl_numbers_copy(item, items, count);
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (uint64_t i = 0; list && i < count; i++) {
        PyObject *object = cl_copy_to(item, (const char *)items + i * item->size);
        if (object)
            PyList_SET_ITEM(list, (Py_ssize_t)i, object);
        else
            Py_CLEAR(list);
    }
    return list;
}
