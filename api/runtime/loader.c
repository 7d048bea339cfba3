/* Reaches the private copy of cudart, and the machine's shared one for its version. */
#include "runtime/hooks.h"

#include "platform/system.h"
#include "runtime/archive.h"

/* The loader finds the soname through the engine's run path, unless a sanitizer stands between the two. */
static void *open_archive(cl_library *library) {
    const char *reason;
    if (!library->handle && !cl_system_open(library->file, &reason))
        cl_system_open_beside("", library->file);
    return cl_library_open(library);
}

void *cl_runtime_resolve(cl_library *library, const cl_symbol *symbol) {
    void *handle = open_archive(library);
    __typeof__(&cl_runtime_archive_find) find = handle ? cl_system_symbol(handle, "cl_runtime_archive_find") : NULL;
    return find ? find(symbol->name, cl_per_thread_stream()) : NULL;
}

const char *cl_runtime_describe(int64_t status) {
    __auto_type get = CL_FIND(runtime, cudaGetErrorString);
    PyErr_Clear();
    if (!get)
        return NULL;
    /* It starts the driver if nothing has yet. */
    PyThreadState *thread = PyEval_SaveThread();
    const char *words = get((cudaError_t)status);
    PyEval_RestoreThread(thread);
    return words;
}

int cl_runtime_call(cl_frame *frame, cl_symbol *symbol, int64_t (*call)(void *address, const cl_value *values)) {
    return cl_frame_invoke_inline(&(cl_function){.symbol = symbol, .call = call}, frame);
}

_Atomic bool cl_runtime_started[sizeof cl_runtime_symbols / sizeof *cl_runtime_symbols];

int cl_runtime_run_first(cl_frame *frame) {
    const cl_function *function = frame->function;
    if (cl_runtime_call(frame, function->symbol, function->call) < 0)
        return -1;
    cl_runtime_started[function->symbol - cl_runtime_symbols] = true;
    return 0;
}

static cl_library shared_library = {
    .name = "cudart",
    .install = "Install it with `pip install nvidia-cuda-runtime`, or install the CUDA toolkit.",
    .soname = "libcudart.so.13",
    .headers = "2.2",
    .resolve = cl_library_symbol,
};

cl_symbol cl_runtime_shared_version = {"cudaRuntimeGetVersion", &shared_library};

int cl_runtime_ask_shared_library(cl_frame *frame) {
    return cl_runtime_call(frame, &cl_runtime_shared_version, frame->function->call);
}
