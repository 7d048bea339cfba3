/* Reaches the private copy of cudart, and the machine's shared one for its version. */
#include "runtime/hooks.h"

#include "platform/system.h"
#include "runtime/archive.h"

void *cl_runtime_resolve(cl_library *library, const cl_symbol *symbol) {
    int per_thread = cl_per_thread_stream();
    void *handle = per_thread < 0 ? NULL : cl_library_open(library);
    typeof(&cl_runtime_archive_find) find = handle ? cl_system_symbol(handle, "cl_runtime_archive_find") : NULL;
    return find ? find(symbol->name, per_thread) : NULL;
}

const char *cl_runtime_describe(int64_t status) {
    auto get = CL_FIND(runtime, cudaGetErrorString);
    PyErr_Clear();
    /* It starts the driver if nothing has yet. */
    return get ? CL_WITHOUT_GIL(get((cudaError_t)status)) : NULL;
}

_Atomic bool cl_runtime_started[sizeof cl_runtime_symbols / sizeof *cl_runtime_symbols];

int cl_runtime_run_first(cl_frame *frame) {
    const cl_function *function = frame->function;
    if (cl_driver_invoke_without_gil(frame) < 0)
        return -1;
    cl_runtime_started[function->symbol - cl_runtime_symbols] = true;
    return 0;
}

static cl_library shared_library = {
    .name = "cudart",
    .install = "Install it with `pip install nvidia-cuda-runtime`, or install the CUDA toolkit.",
    .soname = CL_SYSTEM_CUDART,
    .cuda12_file = CL_SYSTEM_CUDART12,
    .headers = "2.2",
    .resolve = cl_library_symbol,
};

cl_symbol cl_runtime_shared_version = {"cudaRuntimeGetVersion", &shared_library};

int cl_runtime_ask_shared_library(cl_frame *frame) {
    return cl_frame_invoke_inline(&(cl_function){.symbol = &cl_runtime_shared_version, .call = frame->function->call},
                                  frame);
}
