/* The hand-written parts of the runtime API, as api/runtime/table.toml names them. */
#ifndef CULEAN_RUNTIME_HOOKS_H
#define CULEAN_RUNTIME_HOOKS_H

#include "call/frame.h"
#include "driver/hooks.h"
#include "runtime_symbols.h"

/* ---- loader.c ---- */

/* The hooks of cl_library. */
void *cl_runtime_resolve(cl_library *library, const cl_symbol *symbol);
const char *cl_runtime_describe(int64_t status);
/* cudaRuntimeGetVersion in the machine's shared cudart, and a `run` that calls it. */
extern cl_symbol cl_runtime_shared_version;
int cl_runtime_ask_shared_library(cl_frame *frame);

/* For each symbol, whether a call of it has returned. */
extern _Atomic bool cl_runtime_started[];
CL_COLD int cl_runtime_run_first(cl_frame *frame);

/* A `run` for functions that keep the GIL. The first call may start the driver, which can take seconds. */
static inline int cl_runtime_run_once_started(cl_frame *frame) {
    const cl_function *function = frame->function;
    if (CL_LIKELY(cl_runtime_started[function->symbol - cl_runtime_symbols]))
        return cl_frame_invoke_inline(function, frame);
    return cl_runtime_run_first(frame);
}

static inline int cl_runtime_get_attribute(cl_frame *frame, enum cudaDeviceAttr attribute) {
    return cl_driver_attribute_waits(attribute) ? cl_driver_invoke_without_gil(frame)
                                                : cl_runtime_run_once_started(frame);
}

/* ---- calls.c ---- */

/* A dim3, an int, or a sequence of one to three ints. */
extern const cl_kind cl_kind_dimensions;
/* An argument that the function's `run` converts. */
extern const cl_kind cl_kind_later;
/* As cl_kind_attribute_out, but a size or a fabric handle comes in the driver's class for it. */
extern const cl_kind cl_kind_driver_attribute_out;
/* The module's `finish`, which finds those classes. Its handles' bases have imported the driver by then. */
int cl_runtime_finish(PyObject *module);
int cl_runtime_make_pitched_pointer(cl_frame *frame, cl_slot pointer, cl_slot result);
int cl_runtime_begin_recapture(cl_frame *frame, CUgraph graph, cl_slot callback);

/* ---- copies.c ---- */

/* A list of addresses or buffers, whose sizes are in the list `second`. */
extern const cl_kind cl_kind_buffers;
/* One struct or a list of them, whose buffers are checked by the cl_runtime_extents in `detail`. */
extern const cl_kind cl_kind_copies;

typedef struct {
    /* `other` is the value of the parameter's `other`, if it has one. Returns 0, or -1 with an exception. */
    int (*check)(cl_frame *frame, const cl_reading *reading, const void *other);
} cl_runtime_extents;

extern const cl_runtime_extents cl_runtime_copy_3d, cl_runtime_copy_3d_peer, cl_runtime_copy_operation,
    cl_runtime_copy_node, cl_runtime_memset_3d;

/* Whether a copy of this kind may take its source, or its destination, for host memory. */
#define CL_READS_HOST(kind) ((kind) != cudaMemcpyDeviceToHost && (kind) != cudaMemcpyDeviceToDevice)
#define CL_WRITES_HOST(kind) ((kind) != cudaMemcpyHostToDevice && (kind) != cudaMemcpyDeviceToDevice)
#define CL_PLANE_BYTES(pitch, width, height) cl_pitched_bytes(0, 0, 0, pitch, 0, width, height, 1)

/* ---- variables.c ---- */

/* A pair of a library or module and a name, which becomes the address of that variable and its size. In a
   copy, `other` is the offset, `second` the direction, and CL_WRITTEN marks the destination. */
extern const cl_kind cl_kind_variable;
/* The same pair, which becomes a function handle. */
extern const cl_kind cl_kind_function_symbol;

/* `run` hooks for calls where finding the symbol was all the work. */
static inline int cl_runtime_give_symbol(cl_frame *frame, cl_slot output, const void *symbol) {
    frame->cells[output.at].p = (void *)symbol;
    return 0;
}

static inline int cl_runtime_give_symbol_size(cl_frame *frame, size_t *size, cl_slot symbol) {
    *size = frame->sizes[symbol.at];
    return 0;
}

#endif
