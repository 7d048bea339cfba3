/* What the nvml module has beside NVML's functions, and what its error messages need. */
#include "nvml/hooks.h"

#include "modules/module.h"
#include "platform/system.h"
#include "values/arguments.h"

void cl_nvml_version(char *text, size_t size) {
    char version[NVML_SYSTEM_NVML_VERSION_BUFFER_SIZE] = "";
    auto get = CL_FIND(nvml, nvmlSystemGetNVMLVersion);
    if (get && get(version, sizeof version - 1) == NVML_SUCCESS)
        PyOS_snprintf(text, size, "%s", version);
}

const char *cl_nvml_describe(int64_t status) {
    auto describe = CL_FIND(nvml, nvmlErrorString);
    PyErr_Clear();
    return describe ? describe((nvmlReturn_t)status) : NULL;
}

/* NVML converts process names with the calling thread's locale, which on WSL garbles them unless that is "C". */
int cl_nvml_run_in_c_locale(cl_frame *frame) {
    void *earlier = cl_system_enter_c_locale();
    int outcome = cl_frame_invoke(frame);
    cl_system_leave_c_locale(earlier);
    return outcome;
}

int cl_nvml_count_in_c_locale(cl_frame *frame, cl_slot counter) {
    void *earlier = cl_system_enter_c_locale();
    int outcome = cl_run_counted(frame, counter);
    cl_system_leave_c_locale(earlier);
    return outcome;
}

static PyObject *check_status(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    CL_SIGNATURE(signature, "check_status", 1, "status");
    return cl_check_status(&cl_module_nvml, &signature, args, nargs, kwnames, 0) < 0 ? NULL : PyLong_FromLong(0);
}

static PyObject *check_status_size(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,
                                   PyObject *kwnames) {
    CL_SIGNATURE(signature, "check_status_size", 1, "status");
    int outcome = cl_check_status(&cl_module_nvml, &signature, args, nargs, kwnames, NVML_ERROR_INSUFFICIENT_SIZE);
    return outcome < 0 ? NULL : PyLong_FromLong(0);
}

PyMethodDef cl_nvml_methods[] = {
    {"check_status", CL_METHOD(check_status), CL_FAST,
     "check_status($module, /, status)\n--\n\nRaises the exception for a status, or returns 0 for success."},
    {"check_status_size", CL_METHOD(check_status_size), CL_FAST,
     "check_status_size($module, /, status)\n--\n\nAs check_status, but ERROR_INSUFFICIENT_SIZE passes too."},
    {0},
};

static int add_alias(PyObject *module, const char *alias, const char *name) {
    PyObject *object = PyObject_GetAttrString(module, name);
    int outcome = PyModule_AddObjectRef(module, alias, object);
    Py_XDECREF(object);
    return outcome;
}

int cl_nvml_finish(PyObject *module) {
    /* Programs loop up to this number, so it stays what they were written for; the header has more links by now. */
    constexpr int LINKS_IN_CUDA_BINDINGS = 18;
    if (add_alias(module, "MemoryError", "NvmlMemoryError") < 0 ||
        add_alias(module, "TimeoutError", "NvmlTimeoutError") < 0)
        return -1;
    return PyModule_AddIntConstant(module, "NVLINK_MAX_LINKS", LINKS_IN_CUDA_BINDINGS);
}
