/* What error messages need to know about NVRTC and its programs, and how a program is destroyed. */
#include "nvrtc/hooks.h"

#include "call/exceptions.h"
#include "values/errors.h"

void cl_nvrtc_version(char *text, size_t size) {
    int major, minor;
    auto get = CL_FIND(nvrtc, nvrtcVersion);
    if (get && get(&major, &minor) == NVRTC_SUCCESS)
        PyOS_snprintf(text, size, "%d.%d", major, minor);
}

int cl_nvrtc_destroy(cl_frame *frame, cl_slot program) {
    int index = program.at;
    cl_value *pointer = &frame->values[index];
    /* An address that is or was a program is not a cell. */
    if (frame->sizes[index] == CL_UNKNOWN && cl_registry_find(&cl_nvrtc_library, pointer->p) != CL_NEVER_SEEN) {
        frame->cells[index] = *pointer;
        pointer->p = &frame->cells[index];
    }
    return cl_run_destroy(frame, program);
}

void cl_nvrtc_quote_log(cl_frame *frame, PyObject *error, nvrtcProgram program) {
    size_t size = 0;
    bool has_log = !CL_STATUS(nvrtc, nvrtcGetProgramLogSize, program, &size) && size > 1;
    char *log = has_log ? cl_arena_zeroed(&frame->arena, cl_plus(size, 1)) : NULL;
    cl_add_words(error, log && !CL_STATUS(nvrtc, nvrtcGetProgramLog, program, log) ? log : NULL);
}

void cl_nvrtc_quote(cl_frame *Py_UNUSED(frame), PyObject *error, const char *text) { cl_add_words(error, text); }
