/* Turns cuFile's three ways of failing into exceptions: a pair of statuses, a negated status, and errno. */
#include "cufile/hooks.h"

#include "call/exceptions.h"
#include "modules/module.h"
#include "values/errors.h"

#include <errno.h>

extern cl_module cl_module_driver;

static thread_local CUresult driver_status;
static PyObject *_Atomic statuses; /* the driver's enum */

int64_t cl_cufile_failure(CUfileError_t error) {
    int64_t status = (int)error.err;
    driver_status = error.cu_err;
    return status < -CUFILEOP_BASE_ERR ? -status : status;
}

/* Returns errno, which taking the GIL may change. */
static int transfer(cl_frame *frame, void *address) {
    errno = 0;
    frame->function->call(address, frame->values);
    return errno;
}

int cl_cufile_transfer(cl_frame *frame, cl_slot returned) {
    void *address = cl_symbol_address(frame->function->symbol);
    if (!address)
        return -1;
    int reason = CL_WITHOUT_GIL(transfer(frame, address));
    int64_t result = frame->cells[returned.at].i;
    frame->status = 0;
    if (CL_LIKELY(result >= 0))
        return 0;
    /* The header keeps errno for the file system, but cuFile 1.20 also puts its own statuses there. */
    if (result != -1 || reason > CUFILEOP_BASE_ERR) {
        driver_status = CUDA_SUCCESS;
        frame->status = result == -1 ? reason : (int64_t)(0 - (uint64_t)result);
        return 0;
    }
    errno = reason ? reason : EIO;
    PyErr_SetFromErrno(PyExc_OSError);
    return -1;
}

static int set_driver_status(PyObject *error, PyObject *status) {
    if (PyObject_SetAttrString(error, "cuda_error", status) < 0)
        return -1;
    PyObject *member = PyObject_CallOneArg(statuses, status);
    PyObject *name = member ? PyObject_GetAttrString(member, "name") : NULL;
    /* A newer driver has statuses that our headers do not name. */
    PyErr_Clear();
    int outcome =
        cl_set_message(error, PyUnicode_FromFormat("%S; CUDA status: %V (%S)", error, name, "unknown status", status));
    Py_XDECREF(name);
    Py_XDECREF(member);
    return outcome;
}

void cl_cufile_explain(cl_frame *frame, PyObject *error) {
    if (frame->status != CU_FILE_CUDA_DRIVER_ERROR || driver_status == CUDA_SUCCESS)
        return;
    PyObject *status = PyLong_FromLong(driver_status);
    if (!status || set_driver_status(error, status) < 0)
        PyErr_Clear();
    Py_XDECREF(status);
}

static int error_init(PyObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *status, *driver = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O:cuFileError", (char *[]){"status", "cu_err", NULL}, &status,
                                     &driver))
        return -1;
    PyObject *only_status = PyTuple_Pack(1, status);
    int outcome = only_status ? cl_status_error_type.tp_init(self, only_status, NULL) : -1;
    Py_XDECREF(only_status);
    if (outcome == 0 && driver != Py_None) {
        PyObject *number = PyNumber_Index(driver);
        outcome = number ? set_driver_status(self, number) : -1;
        Py_XDECREF(number);
    }
    return outcome;
}

PyType_Slot cl_cufile_error_slots[] = {
    {Py_tp_doc, "cuFileError(status, cu_err=None)\n--\n\nA status of cuFile. `cuda_error` is the driver's, or None."},
    {Py_tp_init, (void *)error_init},
    {0},
};

int cl_cufile_finish(PyObject *module) {
    PyObject *known = statuses = (PyObject *)cl_enum_create(cl_module_type(&cl_module_driver, "CUresult"));
    PyObject *cls = known && PyModule_AddObjectRef(module, "pyCUresult", known) == 0
                        ? PyObject_GetAttrString(module, "cuFileError")
                        : NULL;
    int outcome = cls ? PyObject_SetAttrString(cls, "cuda_error", Py_None) : -1;
    Py_XDECREF(cls);
    return outcome;
}

const char *cl_cufile_describe(int64_t status) { return cufileop_status_error((CUfileOpError)status); }

void cl_cufile_version(char *text, size_t size) {
    int version;
    auto get = CL_FIND(cufile, cuFileGetVersion);
    if (get && get(&version).err == CU_FILE_SUCCESS)
        PyOS_snprintf(text, size, "%d.%d", version / 1000, version % 1000 / 10);
}
