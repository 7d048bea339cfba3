/* nvJitLink's version, the names that it keeps, and the linker that a failed creation leaves behind. */
#include "nvjitlink/hooks.h"

#include "call/exceptions.h"
#include "values/errors.h"

void cl_nvjitlink_version(char *text, size_t size) {
    unsigned major, minor;
    __auto_type get = CL_FIND(nvjitlink, nvJitLinkVersion);
    if (get && get(&major, &minor) == NVJITLINK_SUCCESS)
        PyOS_snprintf(text, size, "%u.%u", major, minor);
}

/* The library keeps the pointer, and reads it when it words an error about a symbol in that input. */
static int keep_name(cl_frame *frame) {
    int index = frame->function->count - 1;
    cl_value *name = &frame->values[index];
    if (!name->p || (name->p = (void *)cl_registry_copy_text(&cl_nvjitlink_library, frame->values[0].p, name->p)))
        return 0;
    PyErr_NoMemory();
    return -1;
}

int cl_nvjitlink_add_data(cl_frame *frame) { return keep_name(frame) < 0 ? -1 : cl_run_without_mark(frame); }

int cl_nvjitlink_add_file(cl_frame *frame) { return keep_name(frame) < 0 ? -1 : cl_frame_invoke(frame); }

void cl_nvjitlink_explain(cl_frame *frame, PyObject *error) {
    nvJitLinkHandle linker =
        frame->function->symbol == CL_SYMBOL(nvjitlink, nvJitLinkCreate) ? frame->cells[0].p : NULL;
    if (!linker)
        return;
    __auto_type destroy = CL_FIND(nvjitlink, nvJitLinkDestroy);
    __auto_type measure = destroy ? CL_FIND(nvjitlink, nvJitLinkGetErrorLogSize) : NULL;
    __auto_type read = measure ? CL_FIND(nvjitlink, nvJitLinkGetErrorLog) : NULL;
    size_t size = 0;
    bool has_log = read && measure(linker, &size) == NVJITLINK_SUCCESS;
    char *log = has_log ? cl_arena_zeroed(&frame->arena, cl_plus(size, 1)) : NULL;
    cl_add_words(error, log && read(linker, log) == NVJITLINK_SUCCESS ? log : NULL);
    PyThreadState *thread = PyEval_SaveThread();
    if (destroy)
        destroy(&linker);
    PyEval_RestoreThread(thread);
}
