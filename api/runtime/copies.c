/* Checks buffers whose extent lies in another list, or in the struct around the one that points at them. */
#include "runtime/hooks.h"

#include "call/kinds/kinds.h"
#include "platform/rows.h"
#include "structs/arrays.h"
#include "structs/structs.h"
#include "values/errors.h"
#include "values/values.h"

/* Anything but a buffer is the caller's promise. */
static int check_buffer(cl_frame *frame, PyObject *object, unsigned flags, uint64_t needed) {
    cl_span span;
    if (PyLong_Check(object) || !cl_is_buffer(object))
        return 0;
    return cl_span_from(&frame->arena, object, flags, &span) < 0 ? -1 : cl_check_bytes(span.size, needed);
}

static int check_buffers(cl_frame *frame, PyObject *tuple, unsigned flags, const size_t *sizes, uint64_t count) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple) && (uint64_t)i < count; i++)
        if (check_buffer(frame, PyTuple_GET_ITEM(tuple, i), flags, sizes[i]) < 0)
            return cl_error_at("item %zd", i);
    return 0;
}

/* ---- Batches ---- */

/* The list stays in the cell, as a tuple if it may hold buffers. */
static int take_buffers(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    Py_buffer view;
    bool is_row = cl_row_has_integers(cl_row_of(object, &view));
    PyBuffer_Release(&view);
    if (!is_row && cl_is_collection(object) && !(object = cl_sequence_snapshot(&frame->arena, object)))
        return -1;
    int outcome = cl_kind_array.take(frame, parameter, index, object);
    frame->cells[index].p = object;
    return outcome;
}

static int prepare_buffers(cl_frame *frame, const cl_parameter *parameter, int index) {
    PyObject *given = frame->cells[index].p;
    int outcome = cl_kind_array.prepare(frame, parameter, index);
    if (outcome || !PyTuple_Check(given))
        return outcome;
    /* A short list of sizes is refused in its own turn. */
    uint64_t count = Py_MIN(parameter->length(frame->values), frame->sizes[parameter->second]);
    return check_buffers(frame, given, parameter->flags & CL_WRITTEN, frame->values[parameter->second].p, count);
}

const cl_kind cl_kind_buffers = {.take = take_buffers, .prepare = prepare_buffers};

/* ---- Boxes in pitched memory ---- */

/* One side of a 3D copy. Where an array takes part, cudart counts the other side's x in its blocks. */
typedef struct {
    void *const *pointer;
    uint64_t pitch, rows;
    struct cudaPos position;
    unsigned flags;
    bool pitch_in_elements;
} side;

/* What a copy moves at a time: a square of `edge` by `edge` elements, which takes `bytes` in one row of memory. */
typedef struct {
    uint64_t edge, bytes;
} block;

static block block_of(struct cudaChannelFormatDesc format) {
    switch (format.f) {
    case cudaChannelFormatKindUnsignedBlockCompressed1:
    case cudaChannelFormatKindUnsignedBlockCompressed1SRGB:
    case cudaChannelFormatKindUnsignedBlockCompressed4:
    case cudaChannelFormatKindSignedBlockCompressed4:
        return (block){4, 8};
    default:
        if (format.f >= cudaChannelFormatKindUnsignedBlockCompressed2 &&
            format.f <= cudaChannelFormatKindUnsignedBlockCompressed7SRGB)
            return (block){4, 16};
        return (block){1, (uint64_t)(format.x + format.y + format.z + format.w) / CHAR_BIT};
    }
}

/* The block of a copy in which `array`, which may be NULL, takes part. Returns as cl_kind.prepare does: an
   array that CUDA does not know ends the call with CUDA's status. */
static int find_block(cl_frame *frame, cudaArray_t array, block *found) {
    *found = (block){1, 1};
    if (!array)
        return 0;
    struct cudaChannelFormatDesc format = {};
    if ((frame->status = CL_STATUS(runtime, cudaArrayGetInfo, &format, NULL, NULL, array)) == CL_NOT_LOADED)
        return -1;
    *found = block_of(format);
    return frame->status != cudaSuccess;
}

static uint64_t bytes_reached(side at, struct cudaExtent extent, block unit) {
    uint64_t pitch = at.pitch_in_elements ? cl_times(at.pitch, unit.bytes) : at.pitch;
    uint64_t width = cl_times(cl_plus(extent.width, unit.edge - 1) / unit.edge, unit.bytes);
    uint64_t height = cl_plus(extent.height, unit.edge - 1) / unit.edge;
    uint64_t x = cl_times(at.position.x, unit.bytes);
    return cl_pitched_bytes(x, at.position.y, at.position.z, pitch, at.rows, width, height, extent.depth);
}

static int check_side(cl_frame *frame, const cl_reading *reading, side at, struct cudaExtent extent,
                      cudaArray_t array) {
    const cl_hold *hold = cl_reading_hold(reading, (const void *)at.pointer);
    if (!hold || hold->span.size == CL_UNKNOWN)
        return 0;
    block unit;
    int outcome = find_block(frame, array, &unit);
    if (outcome == 0 && (outcome = check_buffer(frame, hold->source, at.flags, bytes_reached(at, extent, unit))) < 0)
        cl_error_at("the %s", at.flags & CL_WRITTEN ? "destination" : "source");
    return outcome;
}

static side pitched_side(const struct cudaPitchedPtr *memory, struct cudaPos position, unsigned flags) {
    return (side){&memory->ptr, memory->pitch, memory->ysize, position, flags};
}

/* For the structs that spell their sides alike. The copy lies at `offset` in the reading. */
#define DEFINE_CHECK_3D(name, type, offset)                                                                            \
    static int name(cl_frame *frame, const cl_reading *reading, const void *Py_UNUSED(other)) {                        \
        const type *copy = (const type *)(reading->data + (offset));                                                   \
        side source = pitched_side(&copy->srcPtr, copy->srcPos, 0);                                                    \
        side destination = pitched_side(&copy->dstPtr, copy->dstPos, CL_WRITTEN);                                      \
        int outcome = check_side(frame, reading, source, copy->extent, copy->dstArray);                                \
        return outcome ? outcome : check_side(frame, reading, destination, copy->extent, copy->srcArray);              \
    }

DEFINE_CHECK_3D(check_3d, struct cudaMemcpy3DParms, 0)
DEFINE_CHECK_3D(check_3d_peer, struct cudaMemcpy3DPeerParms, 0)
DEFINE_CHECK_3D(check_3d_node, struct cudaMemcpy3DParms, offsetof(struct cudaGraphNodeParams, memcpy.copyParams))

static int check_memset(cl_frame *frame, const cl_reading *reading, const void *extent) {
    side destination = pitched_side((const struct cudaPitchedPtr *)reading->data, (struct cudaPos){}, CL_WRITTEN);
    return check_side(frame, reading, destination, *(const struct cudaExtent *)extent, NULL);
}

static int check_operand(cl_frame *frame, const cl_reading *reading, const struct cudaMemcpy3DOperand *operand,
                         const struct cudaMemcpy3DOperand *opposite, unsigned flags) {
    if (operand->type != cudaMemcpyOperandTypePointer)
        return 0;
    side at = {&operand->op.ptr.ptr, operand->op.ptr.rowLength, operand->op.ptr.layerHeight, {0}, flags, true};
    return check_side(frame, reading, at, ((const struct cudaMemcpy3DBatchOp *)reading->data)->extent,
                      opposite->type == cudaMemcpyOperandTypeArray ? opposite->op.array.array : NULL);
}

static int check_operation(cl_frame *frame, const cl_reading *reading, const void *Py_UNUSED(other)) {
    const struct cudaMemcpy3DBatchOp *copy = (const struct cudaMemcpy3DBatchOp *)reading->data;
    int outcome = check_operand(frame, reading, &copy->src, &copy->dst, 0);
    return outcome ? outcome : check_operand(frame, reading, &copy->dst, &copy->src, CL_WRITTEN);
}

/* ---- Graph nodes ---- */

#if CUDART_VERSION >= 13000
static int find_tuple(PyObject *object, void *found) {
    if (PyTuple_Check(object))
        *(PyObject **)found = object;
    return 0;
}

/* The hold of a list with a buffer in it keeps its items as one tuple. */
static int check_held_buffers(cl_frame *frame, const cl_reading *reading, void **const *list, unsigned flags) {
    const struct cudaMemcpyBatchNodeParams *batch = &((const struct cudaGraphNodeParams *)reading->data)->memcpyBatch;
    const cl_hold *hold = batch->sizes ? cl_reading_hold(reading, (const void *)list) : NULL;
    PyObject *items = NULL;
    if (hold)
        cl_arena_traverse(&hold->arena, find_tuple, (void *)&items);
    if (items && check_buffers(frame, items, flags, batch->sizes, batch->count) < 0)
        return cl_error_at("member '%s'", hold->member->name);
    return 0;
}
#endif

static int check_node(cl_frame *frame, const cl_reading *reading, const void *Py_UNUSED(other)) {
    const struct cudaGraphNodeParams *node = (const struct cudaGraphNodeParams *)reading->data;
#if CUDART_VERSION >= 13000
    if (node->type == cudaGraphNodeTypeMemcpyBatch)
        return check_held_buffers(frame, reading, &node->memcpyBatch.srcs, 0) < 0
                   ? -1
                   : check_held_buffers(frame, reading, &node->memcpyBatch.dsts, CL_WRITTEN);
#endif
    return node->type == cudaGraphNodeTypeMemcpy ? check_3d_node(frame, reading, NULL) : 0;
}

const cl_runtime_extents cl_runtime_copy_3d = {check_3d}, cl_runtime_copy_3d_peer = {check_3d_peer},
                         cl_runtime_copy_operation = {check_operation}, cl_runtime_copy_node = {check_node},
                         cl_runtime_memset_3d = {check_memset};

/* ---- The kind ---- */

static int take_copies(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    return (parameter->type->form == CL_ARRAY ? cl_kind_array : cl_kind_struct).take(frame, parameter, index, object);
}

/* Each struct that points at a buffer has a reading of its own. */
static int prepare_copies(cl_frame *frame, const cl_parameter *parameter, int index) {
    bool is_list = parameter->type->form == CL_ARRAY;
    int outcome = is_list ? cl_kind_array.prepare(frame, parameter, index) : 0;
    const cl_runtime_extents *extents = parameter->detail;
    const void *other = parameter->other < 0 ? NULL : frame->values[parameter->other].p;
    uint64_t count = is_list ? parameter->length(frame->values) : 1;
    size_t size = (is_list ? parameter->type->item : parameter->type)->size;
    for (const cl_reading *reading = frame->readings; outcome == 0 && reading; reading = reading->next) {
        uint64_t item = ((uintptr_t)reading->data - frame->values[index].u) / size;
        if (item < count && (outcome = extents->check(frame, reading, other)) < 0 && is_list)
            cl_error_at("item %llu", (unsigned long long)item);
    }
    return outcome;
}

static int finish_copies(cl_frame *frame, const cl_parameter *parameter, int index) {
    return cl_kind_struct.finish(frame, parameter, index);
}

const cl_kind cl_kind_copies = {.take = take_copies, .prepare = prepare_copies, .finish = finish_copies};
