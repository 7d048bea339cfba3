/* nvFatbin's version and its words for a status. */
#include "nvfatbin/hooks.h"

#include "call/kinds/kinds.h"
#include "values/values.h"

void cl_nvfatbin_version(char *text, size_t size) {
    unsigned major, minor;
    auto get = CL_FIND(nvfatbin, nvFatbinVersion);
    if (get && get(&major, &minor) == NVFATBIN_SUCCESS)
        PyOS_snprintf(text, size, "%u.%u", major, minor);
}

const char *cl_nvfatbin_describe(int64_t status) {
    auto get = CL_FIND(nvfatbin, nvFatbinGetErrorString);
    PyErr_Clear();
    return get ? get((nvFatbinResult)status) : NULL;
}

static int take_text(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    return cl_kind_cell.take(frame, parameter, index, object);
}

static PyObject *give_text(cl_frame *frame, const cl_parameter *parameter, int index) {
    const char *text = frame->cells[index].p ? frame->cells[index].p : "";
    return cl_text_to(parameter->type, text, strlen(text));
}

const cl_kind cl_kind_text_or_empty = {.take = take_text, .give = give_text};
