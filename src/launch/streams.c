/* Takes streams from Python, and makes one wait for another. */
#include "launch/streams.h"

#include "launch/by_value.h"
#include "launch/objects.h"
#include "values/errors.h"

/* The protocol is a method that returns (0, address). Its first users made it a property. */
static int stream_from_protocol(PyObject *attribute, cl_value *out) {
    PyObject *pair = PyTuple_Check(attribute) ? Py_NewRef(attribute) : PyObject_CallNoArgs(attribute);
    if (!pair)
        return -1;
    int outcome = PyTuple_Check(pair) && PyTuple_GET_SIZE(pair) == 2 && PyTuple_GET_ITEM(pair, 0) == cl_small_int(0)
                      ? cl_integer_from(&cl_type_address, PyTuple_GET_ITEM(pair, 1), out)
                      : cl_refuse(PyExc_TypeError, "expected (0, address) from __cuda_stream__, got %R", pair);
    Py_DECREF(pair);
    return outcome;
}

/* Returns 1 if the object is a stream of another library, 0 if it is not, or -1. */
static int foreign_stream_from(PyObject *object, cl_value *out) {
    PyObject *answer;
    int found = cl_get_optional(object, CL_NAME("__cuda_stream__"), &answer);
    if (found > 0) {
        found = stream_from_protocol(answer, out) < 0 ? -1 : 1;
    } else if (!found && !PyIndex_Check(object) && (found = cl_is_instance_of(object, "torch", "Stream")) > 0) {
        answer = cl_call_helper(CL_TORCH_HELPER("stream_handle"), object);
        found = answer && cl_integer_from(&cl_type_address, answer, out) == 0 ? 1 : -1;
    }
    Py_XDECREF(answer);
    /* torch and CuPy mean the legacy stream by 0, whichever default the bindings use. */
    if (found > 0 && !out->p && !cl_is_handle(object))
        out->p = CU_STREAM_LEGACY;
    return found;
}

int cl_stream_from_any(PyObject *object, cl_value *out) {
    if (cl_is_handle_named(object, "CUstream"))
        return cl_handle_bits(object, out);
    int found = foreign_stream_from(object, out);
    if (found)
        return found < 0 ? -1 : 0;
    if (!PyIndex_Check(object) || PyBool_Check(object) || cl_is_handle(object))
        return cl_refuse_type("a stream handle, an int, a torch.Stream or an object with __cuda_stream__", object);
    return cl_integer_from(&cl_type_address, object, out);
}

/* Has what is queued on `later` from now on wait for what is on `earlier` by now. */
static int chain(CUstream earlier, CUstream later) {
    CUevent event = NULL;
    if (CL_DRIVER(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING) < 0)
        return -1;
    int outcome = CL_DRIVER(cuEventRecord, event, earlier) < 0 ? -1 : CL_DRIVER(cuStreamWaitEvent, later, event, 0);
    return CL_DRIVER_FINALLY(outcome, cuEventDestroy, event);
}

/* A wait on the host, or for a stream outside the capture, would ruin the capture or draw that stream into it. */
int cl_refuse_if_captured(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (CL_DRIVER(cuStreamIsCapturing, stream, &status) < 0)
        return -1;
    if (status == CU_STREAM_CAPTURE_STATUS_NONE)
        return 0;
    return cl_refuse(PyExc_RuntimeError, "a stream is being captured and the arrays do not share it: pass stream=");
}

int cl_order_before(const cl_ordering *ordering) {
    if (cl_ordering_is_needed(ordering) && cl_refuse_if_captured(ordering->stream) < 0)
        return -1;
    for (size_t i = 0; i < ordering->count; i++)
        if (cl_refuse_if_captured(ordering->others[i]) < 0)
            return -1;
    if (ordering->waits_before)
        return CL_DRIVER(cuCtxSynchronize, );
    for (size_t i = 0; i < ordering->count; i++)
        if (chain(ordering->others[i], ordering->stream) < 0)
            return -1;
    return 0;
}

int cl_order_after(const cl_ordering *ordering) {
    if (ordering->waits_after)
        return CL_DRIVER(cuStreamSynchronize, ordering->stream);
    for (size_t i = 0; i < ordering->count; i++)
        if (chain(ordering->stream, ordering->others[i]) < 0)
            return -1;
    return 0;
}
