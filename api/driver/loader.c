/* Finds the driver's functions through cuGetProcAddress, each at the version of its own ABI. */
#include "driver/hooks.h"

#include "platform/system.h"
#include "values/errors.h"

static const char *_Atomic stub_file;

void *cl_driver_resolve(cl_library *library, const cl_symbol *symbol) {
    int per_thread = cl_per_thread_stream();
    void *handle = per_thread < 0 ? NULL : cl_library_open(library);
    if (!handle)
        return NULL;
    PFN_cuGetProcAddress_v12000 find = (PFN_cuGetProcAddress_v12000)cl_system_symbol(handle, "cuGetProcAddress_v2");
    if (!find) {
        cl_refuse(PyExc_RuntimeError, "the installed CUDA driver is older than 12.0: update NVIDIA's GPU driver");
        return NULL;
    }
    void *address = NULL;
    CUdriverProcAddressQueryResult outcome;
    /* The first request starts the driver's own lazy set-up, which takes its locks. */
    CUresult status = CL_WITHOUT_GIL(
        find(symbol->request, &address, per_thread ? symbol->per_thread_version : symbol->version,
             per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_DEFAULT, &outcome));
    if (status == CUDA_ERROR_STUB_LIBRARY)
        stub_file = cl_system_file_of((const void *)find);
    return status == CUDA_SUCCESS ? address : NULL;
}

void cl_driver_version(char *text, size_t size) {
    int version;
    auto get = CL_FIND(driver, cuDriverGetVersion);
    if (stub_file)
        PyOS_snprintf(text, size,
                      "the toolkit's stub, which is only for linking. Put the real one before %s on the library path",
                      (const char *)stub_file);
    else if (get && get(&version) == CUDA_SUCCESS)
        PyOS_snprintf(text, size, "%d.%d", version / 1000, version % 1000 / 10);
}

const char *cl_driver_describe(int64_t status) {
    const char *words = NULL;
    auto get = CL_FIND(driver, cuGetErrorString);
    if (!get)
        PyErr_Clear();
    return get && get((CUresult)status, &words) == CUDA_SUCCESS ? words : NULL;
}
