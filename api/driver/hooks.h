/* The hand-written parts of the driver API, as api/driver/table.toml names them. */
#ifndef CULEAN_DRIVER_HOOKS_H
#define CULEAN_DRIVER_HOOKS_H

#include "call/frame.h"
#include "call/relays.h"
#include "call/sized_source.h"
#include "driver_symbols.h"

extern cl_module cl_module_driver;

/* loader.c: the hooks of cl_library. */
void *cl_driver_resolve(cl_library *library, const cl_symbol *symbol);
void cl_driver_version(char *text, size_t size);
const char *cl_driver_describe(int64_t status);

/* Hooks that keep callbacks alive. The runtime's handles are the driver's, so they serve its calls too. */

/* The function and data in a node's parameters, or NULL if no Python object is behind them. */
#define CL_HOST_CALL(parameters) (cl_frame_retained(frame) ? (cl_host_call *)&(parameters)->fn : NULL)
#define CL_NODE_CALL(node)                                                                                             \
    (cl_frame_retained(frame) && (int)(node)->type == CU_GRAPH_NODE_TYPE_HOST ? (cl_host_call *)&(node)->host.fn : NULL)

/* host_nodes.c */
int cl_driver_keep_with_new_node(cl_frame *frame, CUgraph graph, cl_host_call *call);
int cl_driver_begin_recapture(cl_frame *frame, CUgraph graph);
/* The node gets new parameters or is destroyed. */
int cl_driver_change_node(cl_frame *frame, CUgraphNode node, cl_host_call *call);
int cl_driver_read_callback(cl_frame *frame, cl_slot parameters);

/* executables.c */
int cl_driver_update_executable(cl_frame *frame, cl_slot executable, CUgraphNode node, cl_host_call *call);
int cl_driver_destroy_executable(cl_frame *frame, cl_slot executable);

/* lifetimes.c */
int cl_driver_keep_with_stream(cl_frame *frame, CUstream stream);
int cl_driver_keep_host_function(cl_frame *frame, CUstream stream, cl_slot function, cl_slot data);
int cl_driver_create_user_object(cl_frame *frame, cl_slot data_slot, cl_slot destroy_slot);
int cl_driver_load_library(cl_frame *frame, cl_slot library, bool has_options);

/* `run` hooks for calls that keep the GIL. */

static inline int cl_driver_invoke_without_gil(cl_frame *frame) {
    const cl_function *function = frame->function;
    return cl_frame_invoke_inline(&(cl_function){.symbol = function->symbol, .call = function->call}, frame);
}

/* Whether the driver asks the device for this attribute each time, which can take many milliseconds. The
   runtime's attributes have the same numbers. */
static inline bool cl_driver_attribute_waits(int64_t attribute) {
    return attribute == CU_DEVICE_ATTRIBUTE_CLOCK_RATE || attribute == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE ||
           attribute == CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE;
}

static inline int cl_driver_get_attribute(cl_frame *frame, CUdevice_attribute attribute) {
    return cl_driver_attribute_waits(attribute) ? cl_driver_invoke_without_gil(frame)
                                                : cl_frame_invoke_inline(frame->function, frame);
}

/* A tensor of rank 1 has no strides, but the driver refuses NULL for them. */
static inline int cl_driver_encode_tiled(cl_frame *frame, cl_slot strides) {
    if (!frame->values[strides.at].p)
        frame->values[strides.at].p = &frame->cells[strides.at];
    return cl_frame_invoke_inline(frame->function, frame);
}

/* raising.c: the raising dialect's odd shapes. */
/* A `run` that leaves the driver uncalled when the output array has room for nothing. */
int cl_driver_fill_unless_empty(cl_frame *frame, cl_slot output);
int cl_driver_dump_logs(cl_frame *frame, cl_slot buffer, const size_t *size);
extern const cl_kind cl_kind_log_iterator;

/* explain.c: `explain` hooks. Two tell the outputs that only a failure fills in, and the module's quotes the log. */
void cl_driver_explain_update(cl_frame *frame, PyObject *error, int result, CUgraphNode node, CUgraphNode from_node);
void cl_driver_explain_batch(cl_frame *frame, PyObject *error, size_t index, size_t count);
void cl_driver_explain(cl_frame *frame, PyObject *error);

/* methods.c */
extern PyMethodDef cl_driver_batch_methods[], cl_driver_stream_methods[];

/* The bytes from the start of pitched memory to the end of a box at (x, y, z) in it. For a pitch or a number of rows
   that is 0, the driver takes the least that holds the box, offset included. */
static inline uint64_t cl_pitched_bytes(uint64_t x, uint64_t y, uint64_t z, uint64_t pitch, uint64_t rows,
                                        uint64_t width, uint64_t height, uint64_t depth) {
    if (!width || !height || !depth)
        return 0;
    uint64_t right = cl_plus(x, width), bottom = cl_plus(y, height);
    uint64_t last_row = cl_plus(cl_times(cl_plus(z, depth - 1), rows ? rows : bottom), bottom - 1);
    return cl_plus(cl_times(last_row, pitch ? pitch : right), right);
}

/* How far a copy reaches into its host pointer; `side` is src or dst. */
#define CL_HOST_BYTES(copy, side, z, rows, depth)                                                                      \
    ((copy)->side##MemoryType != CU_MEMORYTYPE_HOST                                                                    \
         ? 0                                                                                                           \
         : cl_pitched_bytes((copy)->side##XInBytes, (copy)->side##Y, z, (copy)->side##Pitch, rows,                     \
                            (copy)->WidthInBytes, (copy)->Height, depth))
#define CL_HOST_BYTES_2D(copy, side) CL_HOST_BYTES(copy, side, 0, 0, 1)
#define CL_HOST_BYTES_3D(copy, side) CL_HOST_BYTES(copy, side, (copy)->side##Z, (copy)->side##Height, (copy)->Depth)

/* How many locations cuMemGetLocationInfo writes. */
static inline uint64_t cl_driver_summaries(uint64_t size, uint64_t granularity) {
    return granularity ? size / granularity + (size % granularity != 0) : 0;
}

#endif
