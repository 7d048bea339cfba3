/* The hand-written parts of the driver API, as api/driver.toml names them. */
#ifndef CULEAN_DRIVER_SPECIAL_H
#define CULEAN_DRIVER_SPECIAL_H

#include "driver_symbols.h"
#include "sized_source.h"

/* driver_loader.c: the hooks of cl_library. */
void *cl_driver_resolve(cl_library *library, const cl_symbol *symbol);
void cl_driver_version(char *text, size_t size);
const char *cl_driver_describe(int64_t status);

/* driver_lifetimes.c: `run` hooks. The runtime's handles are the driver's, so they serve its calls too. */
CL_EXPORT int cl_driver_keep_with_stream(cl_frame *frame);
CL_EXPORT int cl_driver_keep_with_graph(cl_frame *frame);
CL_EXPORT int cl_driver_keep_with_node(cl_frame *frame);
/* `subject` is the executable graph, and the stream follows it. */
CL_EXPORT int cl_driver_launch_graph(cl_frame *frame);
/* `subject` is the user data, and its destructor follows it. */
CL_EXPORT int cl_driver_create_user_object(cl_frame *frame);
/* The parameters end with the JIT options and the library options, each as keys, values and count. */
CL_EXPORT int cl_driver_load_library(cl_frame *frame);

/* driver_raising.c: the raising dialect's odd shapes. */
/* A `run` that leaves the driver uncalled when the output array `subject` has room for nothing. */
CL_EXPORT int cl_driver_fill_unless_empty(cl_frame *frame);
/* A `run` whose `subject` is the buffer, and the pointer to its size follows it. */
CL_EXPORT int cl_driver_dump_logs(cl_frame *frame);
CL_EXPORT extern const cl_kind cl_kind_log_iterator;

/* driver_explain.c: an `explain` hook that quotes the driver's error log. */
CL_EXPORT void cl_driver_explain(cl_frame *frame, PyObject *error);

/* driver_structs.c */
CL_EXPORT extern PyMethodDef cl_driver_batch_methods[];

/* The bytes from the start of pitched memory to the end of a box at (x, y, z) in it. */
static inline uint64_t cl_pitched_bytes(uint64_t x, uint64_t y, uint64_t z, uint64_t pitch, uint64_t rows,
                                        uint64_t width, uint64_t height, uint64_t depth) {
    if (!width || !height || !depth)
        return 0;
    uint64_t last_row = cl_plus(cl_times(cl_plus(z, depth - 1), rows ? rows : height), cl_plus(y, height - 1));
    return cl_plus(cl_times(last_row, pitch ? pitch : width), cl_plus(x, width));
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
