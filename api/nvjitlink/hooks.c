/* nvJitLink's version, the names that it keeps, and the linker that a failed creation leaves behind. */
#include "nvjitlink/hooks.h"

#include "call/exceptions.h"
#include "values/errors.h"

void cl_nvjitlink_version(char *text, size_t size) {
    unsigned major, minor;
    auto get = CL_FIND(nvjitlink, nvJitLinkVersion);
    if (get && get(&major, &minor) == NVJITLINK_SUCCESS)
        PyOS_snprintf(text, size, "%u.%u", major, minor);
}

/* The library keeps the pointer, and reads it when it words an error about a symbol in that input. */
static int keep_name(nvJitLinkHandle linker, cl_value *name) {
    if (!name->p || (name->p = (void *)cl_registry_copy_text(&cl_nvjitlink_library, linker, name->p)))
        return 0;
    PyErr_NoMemory();
    return -1;
}

int cl_nvjitlink_add_data(cl_frame *frame, nvJitLinkHandle linker, cl_slot name, cl_slot data, cl_slot size) {
    return keep_name(linker, &frame->values[name.at]) < 0 ? -1 : cl_run_without_mark(frame, data, size);
}

int cl_nvjitlink_add_file(cl_frame *frame, nvJitLinkHandle linker, cl_slot name) {
    return keep_name(linker, &frame->values[name.at]) < 0 ? -1 : cl_frame_invoke(frame);
}

void cl_nvjitlink_explain_creation(cl_frame *frame, PyObject *error, nvJitLinkHandle linker) {
    size_t size = 0;
    if (!linker)
        return;
    bool has_log = !CL_STATUS(nvjitlink, nvJitLinkGetErrorLogSize, linker, &size);
    char *log = has_log ? cl_arena_zeroed(&frame->arena, cl_plus(size, 1)) : NULL;
    cl_add_words(error, log && !CL_STATUS(nvjitlink, nvJitLinkGetErrorLog, linker, log) ? log : NULL);
    (void)CL_STATUS(nvjitlink, nvJitLinkDestroy, &linker);
    PyErr_Clear();
}
