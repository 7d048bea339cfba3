/* Asks torch and CuPy for their current streams, and picks among those. */
#include "launch/libraries.h"

#include "launch/arrays/protocols.h"
#include "launch/by_value.h"
#include "launch/objects.h"

int cl_has_libraries(void) {
    int found = cl_is_imported(CL_NAME("torch"));
    return found ? found : cl_is_imported(CL_NAME("cupy.cuda"));
}

/* Calls a function, which may be NULL after a failure, with a device's number. */
static PyObject *call_for_device(PyObject *function, int device) {
    PyObject *number = function ? PyLong_FromLong(device) : NULL;
    PyObject *answer = number ? PyObject_CallOneArg(function, number) : NULL;
    Py_XDECREF(number);
    return answer;
}

int cl_cupy_stream(int device, CUstream *out) {
    /* Kept, since an array may be launched at exit, after sys.modules has been emptied. */
    static PyObject *_Atomic slot;
    if (!slot) {
        PyObject *function;
        int found = cl_get_imported(CL_NAME("cupy.cuda"), CL_NAME("get_current_stream"), &function);
        if (found <= 0)
            return found;
        cl_publish(&slot, function);
    }
    PyObject *stream = call_for_device(slot, device);
    cl_value address = {};
    int outcome = cl_get_integer(stream, CL_NAME("ptr"), &cl_type_address, &address);
    Py_XDECREF(stream);
    *out = address.p;
    return outcome < 0 ? -1 : 1;
}

/* Until it has set CUDA up, torch has no work on any stream, and asking for one would set it up. */
static int torch_uses_cuda(void) {
    PyObject *function;
    int found = cl_get_imported(CL_NAME("torch.cuda"), CL_NAME("is_initialized"), &function);
    if (found <= 0)
        return found;
    PyObject *answer = PyObject_CallNoArgs(function);
    found = answer ? answer == Py_True : -1;
    Py_XDECREF(answer);
    Py_DECREF(function);
    return found;
}

/* Returns as cl_cupy_stream does. */
static int torch_stream(int device, CUstream *out) {
    const cl_dlpack_exchange *exchange;
    int found = torch_uses_cuda();
    if (found <= 0 || cl_torch_exchange(&exchange) < 0)
        return found ? -1 : 0;
    if (exchange)
        return exchange->current_stream(CL_DLPACK_CUDA, device, (void **)out) != 0 ? -1 : 1;
    PyObject *answer = call_for_device(CL_TORCH_HELPER("current_stream"), device);
    found = answer && cl_stream_from(answer, out) == 0 ? 1 : -1;
    Py_XDECREF(answer);
    return found;
}

/* Returns as cl_cupy_stream does. A CuPy whose runtime cannot start, as on a driver too old for it, has no work. */
static int working_cupy_stream(int device, CUstream *out) {
    int found = cl_is_imported(CL_NAME("cupy.cuda"));
    if (found <= 0 || (found = cl_cupy_stream(device, out)) >= 0 || !PyErr_ExceptionMatches(PyExc_RuntimeError))
        return found;
    PyErr_Clear();
    return 0;
}

/* Returns 1, 0 or -1. A default stream needs a context to be asked, and without one nothing is capturing it. */
static int is_captured(CUstream stream) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    int status = stream && stream != CU_STREAM_LEGACY ? CL_DRIVER_STATUS(cuStreamIsCapturing, stream, &capture) : 0;
    if (status != CUDA_ERROR_INVALID_CONTEXT && cl_driver_check("cuStreamIsCapturing", status) < 0)
        return -1;
    return capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* Of two streams, a captured one is taken alone: the launch is only recorded, so there is nothing to order with the
   other. Otherwise a side stream comes first, and the launch goes there. Returns how many are left, or -1. */
static int choose_between(CUstream *streams) {
    int first = is_captured(streams[0]), second = first < 0 ? -1 : is_captured(streams[1]);
    if (second < 0)
        return -1;
    if (first == second ? cl_is_default_stream(streams[0]) : second) {
        CUstream other = streams[0];
        streams[0] = streams[1];
        streams[1] = other;
    }
    return first == second ? 2 : 1;
}

/* A bound kernel cannot go to a stream of another context, so there the host waits in its place. */
static int add_stream(cl_ordering *ordering, CUstream stream, CUcontext context) {
    CUcontext its_context = context;
    if (context && !cl_is_default_stream(stream) && CL_DRIVER(cuStreamGetCtx, stream, &its_context) < 0)
        return -1;
    if (its_context == context) {
        cl_ordering_add(ordering, stream);
        return 0;
    }
    ordering->waits_after = true;
    return cl_refuse_if_captured(stream) < 0 ? -1 : CL_DRIVER(cuStreamSynchronize, stream);
}

int cl_add_library_streams(cl_ordering *ordering, int device, CUcontext context) {
    CUstream streams[CL_LIBRARY_COUNT] = {NULL};
    int count = torch_stream(device, &streams[0]);
    int found = count < 0 ? -1 : working_cupy_stream(device, &streams[count]);
    if (found < 0)
        return -1;
    count += found;
    if (count == 2 && streams[0] != streams[1] && (count = choose_between(streams)) < 0)
        return -1;
    for (int i = 0; i < count; i++)
        if (add_stream(ordering, streams[i], context) < 0)
            return -1;
    return 0;
}
