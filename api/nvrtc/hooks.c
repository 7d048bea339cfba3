/* What error messages need to know about NVRTC and its programs, and how a program is destroyed. */
#include "nvrtc/hooks.h"

#include "call/exceptions.h"
#include "values/errors.h"

void cl_nvrtc_version(char *text, size_t size) {
    int major, minor;
    __auto_type get = CL_FIND(nvrtc, nvrtcVersion);
    if (get && get(&major, &minor) == NVRTC_SUCCESS)
        PyOS_snprintf(text, size, "%d.%d", major, minor);
}

int cl_nvrtc_destroy(cl_frame *frame) {
    int index = (uint8_t)frame->function->subject;
    cl_value *pointer = &frame->values[index];
    /* An address that is or was a program is not a cell. */
    if (frame->sizes[index] == CL_UNKNOWN && cl_registry_find(&cl_nvrtc_library, pointer->p) != CL_NEVER_SEEN) {
        frame->cells[index] = *pointer;
        pointer->p = &frame->cells[index];
    }
    return cl_run_destroy(frame);
}

/* These two return NULL, with or without an exception, where there is nothing to say. */
static const char *log_of(nvrtcProgram program, cl_arena *arena) {
    __auto_type measure = CL_FIND(nvrtc, nvrtcGetProgramLogSize);
    __auto_type read = measure ? CL_FIND(nvrtc, nvrtcGetProgramLog) : NULL;
    size_t size = 0;
    PyThreadState *thread = PyEval_SaveThread();
    bool has_log = read && measure(program, &size) == NVRTC_SUCCESS && size > 1;
    PyEval_RestoreThread(thread);
    char *text = has_log ? cl_arena_zeroed(arena, cl_plus(size, 1)) : NULL;
    thread = PyEval_SaveThread();
    has_log = text && read(program, text) == NVRTC_SUCCESS;
    PyEval_RestoreThread(thread);
    return has_log ? text : NULL;
}

/* The functions for the bundled headers end with an output that says what went wrong. */
static const char *reason_of(const cl_frame *frame) {
    const cl_function *function = frame->function;
    bool has_reason = function->symbol == CL_SYMBOL(nvrtc, nvrtcInstallBundledHeaders) ||
                      function->symbol == CL_SYMBOL(nvrtc, nvrtcRemoveBundledHeaders) ||
                      function->symbol == CL_SYMBOL(nvrtc, nvrtcGetBundledHeadersInfo);
    return has_reason ? frame->cells[function->count - 1].p : NULL;
}

void cl_nvrtc_explain(cl_frame *frame, PyObject *error) {
    bool compiles = frame->function->symbol == CL_SYMBOL(nvrtc, nvrtcCompileProgram);
    cl_add_words(error, compiles ? log_of(frame->values[0].p, &frame->arena) : reason_of(frame));
}
