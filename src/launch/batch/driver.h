/* The driver's functions that a batch calls, looked up beforehand so that a submission releases the GIL once. */
#ifndef CULEAN_BATCH_DRIVER_H
#define CULEAN_BATCH_DRIVER_H

#include "launch/send.h"

#define CL_BATCH_FUNCTIONS(X)                                                                                          \
    X(cuCtxGetId)                                                                                                      \
    X(cuEventCreate)                                                                                                   \
    X(cuEventDestroy)                                                                                                  \
    X(cuEventQuery)                                                                                                    \
    X(cuEventRecord)                                                                                                   \
    X(cuEventSynchronize)                                                                                              \
    X(cuGraphAddDependencies_v2)                                                                                       \
    X(cuGraphAddKernelNode)                                                                                            \
    X(cuGraphCreate)                                                                                                   \
    X(cuGraphDestroy)                                                                                                  \
    X(cuGraphExecDestroy)                                                                                              \
    X(cuGraphExecKernelNodeSetParams)                                                                                  \
    X(cuGraphInstantiateWithFlags)                                                                                     \
    X(cuGraphKernelNodeSetAttribute)                                                                                   \
    X(cuGraphLaunch)                                                                                                   \
    X(cuKernelGetFunction)                                                                                             \
    X(cuLaunchKernelEx)                                                                                                \
    X(cuStreamIsCapturing)                                                                                             \
    X(cuStreamSynchronize)                                                                                             \
    X(cuThreadExchangeStreamCaptureMode)

typedef struct {
#define X(name) typeof(&(name)) name; // NOLINT(bugprone-macro-parentheses): it declares
    CL_BATCH_FUNCTIONS(X)
#undef X
    cl_questions ask;
    bool is_loaded;
} cl_batch_driver;

/* Needs the GIL. False with an exception. */
static inline bool cl_batch_driver_load(cl_batch_driver *cuda) {
#define X(name) (cuda->name = CL_FUNCTION(driver, name)) &&
    return cuda->is_loaded = CL_BATCH_FUNCTIONS(X) cl_questions_load(&cuda->ask);
#undef X
}

/* A context, and the number that tells it from a later one at the same address, as after a device's reset. */
typedef struct {
    CUcontext handle;
    unsigned long long id;
} cl_context;

/* What was made in a context must be left alone once that is gone, or in a forked child. */
static inline bool cl_context_lives(const cl_batch_driver *cuda, cl_context context) {
    unsigned long long id = 0;
    return !cuda->cuCtxGetId(context.handle, &id) && id == context.id;
}

/* Runs statements whose calls, in the thread's usual mode, would ruin a capture that is under way elsewhere. */
#define CL_BESIDE_CAPTURES(cuda, ...)                                                                                  \
    do {                                                                                                               \
        CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;                                             \
        bool is_relaxed = !(cuda)->cuThreadExchangeStreamCaptureMode(&capture_mode);                                   \
        __VA_ARGS__;                                                                                                   \
        if (is_relaxed)                                                                                                \
            (cuda)->cuThreadExchangeStreamCaptureMode(&capture_mode);                                                  \
    } while (0)

#endif
