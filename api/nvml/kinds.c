/* The shapes of parameter that only NVML has. */
#include "nvml/hooks.h"

#include "structs/arrays.h"
#include "structs/structs.h"
#include "values/errors.h"
#include "values/values.h"

static const cl_type unsigned_type = {.name = "unsigned int", .form = CL_INTEGER, CL_RANGE(unsigned)};

static PyObject *give_object(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index) {
    return Py_NewRef(frame->objects[index]);
}

/* ---- Field values and counters ---- */

static int read_unsigned(PyObject *object, unsigned *out) {
    cl_value value;
    if (cl_value_from(&unsigned_type, object, &value) < 0)
        return -1;
    *out = (unsigned)value.u;
    return 0;
}

static int read_field(PyObject *item, nvmlFieldValue_t *field) {
    if (PyTuple_Check(item) && PyTuple_GET_SIZE(item) == 2)
        return read_unsigned(PyTuple_GET_ITEM(item, 0), &field->fieldId) < 0
                   ? -1
                   : read_unsigned(PyTuple_GET_ITEM(item, 1), &field->scopeId);
    if (PyIndex_Check(item))
        return read_unsigned(item, &field->fieldId);
    return cl_refuse(PyExc_ValueError, "expected a field id or a tuple of it and a scope id, got %s",
                     Py_TYPE(item)->tp_name);
}

/* Borrowed from the frame. */
static cl_struct *fields_from_ids(cl_frame *frame, const cl_type *type, PyObject *object) {
    PyObject *ids = cl_sequence_snapshot(&frame->arena, object);
    cl_struct *fields = ids ? cl_struct_new(&type->cls->type, (uint64_t)PyTuple_GET_SIZE(ids)) : NULL;
    if (!fields || cl_arena_keep(&frame->arena, (PyObject *)fields) < 0)
        return NULL;
    for (Py_ssize_t i = 0; i < fields->count; i++) {
        if (read_field(PyTuple_GET_ITEM(ids, i), (nvmlFieldValue_t *)fields->data + i) < 0) {
            cl_error_at("item %zd", i);
            return NULL;
        }
    }
    return fields;
}

static cl_struct *writable_structs(const cl_type *type, PyObject *object) {
    cl_struct *structs = cl_struct_from(type, object);
    return structs && cl_struct_check_writable(structs) == 0 ? structs : NULL;
}

static int take_fields(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    const cl_type *type = parameter->type->item;
    cl_struct *fields = cl_is_struct(object) ? writable_structs(type, object) : fields_from_ids(frame, type, object);
    if (!fields)
        return -1;
    /* A field that NVML leaves alone must not read as a success. */
    for (Py_ssize_t i = 0; parameter->result >= 0 && i < fields->count; i++)
        ((nvmlFieldValue_t *)fields->data)[i].nvmlReturn = NVML_ERROR_UNKNOWN;
    frame->objects[index] = (PyObject *)fields;
    frame->values[index].p = fields->data;
    return cl_frame_set_count(frame, parameter, (uint64_t)fields->count);
}

/* NVML takes an empty list for a bad argument. */
static int prepare_fields(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index) {
    frame->status = NVML_SUCCESS;
    return ((cl_struct *)frame->objects[index])->count == 0;
}

const cl_kind cl_kind_nvml_fields = {.take = take_fields, .prepare = prepare_fields, .give = give_object};

static int take_counters(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    cl_struct *counters = writable_structs(parameter->type->item, object);
    if (!counters)
        return -1;
    if ((size_t)counters->count > UINT_MAX)
        return cl_refuse(PyExc_OverflowError, "%zd items are too many", counters->count);
    frame->objects[index] = object;
    *(nvmlPRMCounterList_v1_t *)frame->values[parameter->other].p =
        (nvmlPRMCounterList_v1_t){(unsigned)counters->count, (nvmlPRMCounter_v1_t *)counters->data};
    return 0;
}

const cl_kind cl_kind_nvml_counters = {.take = take_counters, .give = give_object};

/* ---- Structs that go in ---- */

static int take_uuid(cl_frame *frame, const cl_parameter *parameter, int Py_UNUSED(index), PyObject *object) {
    nvmlUUID_t *uuid = frame->values[parameter->other].p;
    bool is_text = uuid->type == NVML_UUID_TYPE_ASCII;
    if (!is_text && uuid->type != NVML_UUID_TYPE_BINARY)
        return cl_refuse(PyExc_ValueError, "expected the type UUIDType.ASCII or BINARY, got %u", uuid->type);
    if (!is_text && !cl_is_buffer(object))
        return cl_refuse_type("bytes", object);
    cl_span span;
    if ((is_text ? cl_text_from : cl_span_from)(&frame->arena, object, 0, &span) < 0)
        return -1;
    size_t size = is_text ? sizeof uuid->value.str - 1 : sizeof uuid->value.bytes;
    if (span.size != size)
        return cl_refuse(PyExc_ValueError, "expected %zu bytes, got %llu", size, (unsigned long long)span.size);
    memcpy(&uuid->value, span.address, size);
    return 0;
}

const cl_kind cl_kind_nvml_uuid = {.take = take_uuid};

static int take_versioned(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    char *copy = cl_arena_allocate(&frame->arena, parameter->type->size);
    if (!copy || cl_kind_struct.take(frame, parameter, index, object) < 0)
        return -1;
    if (frame->values[index].p) {
        frame->values[index].p = memcpy(copy, frame->values[index].p, parameter->type->size);
        cl_struct_initialise(parameter->type, copy, true);
    }
    return 0;
}

const cl_kind cl_kind_nvml_versioned = {.take = take_versioned};

static int take_query(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    if (object == Py_None) {
        object = (PyObject *)cl_struct_new(&parameter->type->cls->type, 1);
        if (cl_arena_keep(&frame->arena, object) < 0)
            return -1;
    }
    return cl_kind_struct.take(frame, parameter, index, object);
}

static int finish_query(cl_frame *frame, const cl_parameter *parameter, int index) {
    return cl_kind_struct.finish(frame, parameter, index);
}

const cl_kind cl_kind_nvml_query = {.take = take_query, .finish = finish_query, .give = give_object};

/* ---- Metadata ---- */

/* The struct is a view of a bytearray, whose length tells how far the opaque data may reach. */
static int prepare_metadata_out(cl_frame *frame, const cl_parameter *parameter, int index) {
    uint64_t size = Py_MAX(parameter->length(frame->values), parameter->type->item->size);
    PyObject *memory = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size);
    if (cl_arena_keep(&frame->arena, memory) < 0)
        return -1;
    frame->objects[index] = memory;
    frame->values[index].p = memset(PyByteArray_AS_STRING(memory), 0, size);
    return 0;
}

static PyObject *give_metadata(cl_frame *frame, const cl_parameter *parameter, int index) {
    cl_place place = {.data = frame->values[index].p};
    return (PyObject *)cl_struct_view(&parameter->type->item->cls->type, place, frame->objects[index], 1);
}

const cl_kind cl_kind_nvml_metadata_out = {.prepare = prepare_metadata_out, .give = give_metadata};

static uint64_t metadata_extent(const cl_struct *given) {
    PyObject *memory = given->memory;
    bool is_whole = memory && PyByteArray_CheckExact(memory) && PyByteArray_AS_STRING(memory) == given->data;
    return Py_MAX(is_whole ? (uint64_t)PyByteArray_GET_SIZE(memory) : 0, given->type->size);
}

/* The library gets a copy, so that no other thread can change the size after the check. */
static int take_metadata(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    const cl_struct *given = cl_struct_from(parameter->type, object);
    if (!given)
        return -1;
    uint64_t extent = metadata_extent(given);
    char *copy = cl_arena_allocate(&frame->arena, extent);
    if (!copy)
        return -1;
    frame->values[index].p = memcpy(copy, given->data, extent);
    const cl_nvml_offsets *opaque = parameter->detail;
    return cl_check_bytes(extent, opaque->data + (uint64_t)cl_integer_load(&unsigned_type, copy + opaque->size));
}

const cl_kind cl_kind_nvml_metadata = {.take = take_metadata};
