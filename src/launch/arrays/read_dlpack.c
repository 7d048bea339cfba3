/* Reads arrays through DLPack: its table of C functions, or the capsule from __dlpack__. */
#include "launch/arrays/device_arrays.h"

#include "launch/arrays/torch_tensors.h"
#include "launch/by_value.h"
#include "launch/objects.h"
#include "values/errors.h"

static int check_device_type(PyObject *object, int64_t type) {
    if (type == CL_DLPACK_CUDA || type == CL_DLPACK_CPU || type == CL_DLPACK_CUDA_HOST ||
        type == CL_DLPACK_CUDA_MANAGED)
        return 0;
    return cl_refuse_memory(object, "the memory of another kind of device");
}

/* What a producer calls the CPU's memory may be page-locked or managed: torch's pinned tensors are. */
static CL_COLD int place_off_device(cl_launch_arrays *arrays, PyObject *object, int type, cl_device_array *array) {
    array->device = CL_ANY_DEVICE;
    if (type != CL_DLPACK_CUDA_MANAGED)
        cl_arrays_wait_after(arrays);
    return type == CL_DLPACK_CPU ? cl_array_locate(object, "host memory", array) : check_device_type(object, type);
}

/* torch counts a pair of packed values as one element of two lanes. */
CL_INLINE bool has_element(const cl_dlpack_tensor *tensor, const cl_element *element) {
    return tensor->code == element->code && tensor->bits == cl_element_bits(element) &&
           (tensor->lanes == 1 || element->is_packed);
}

static const cl_element *element_of(const cl_dlpack_tensor *tensor) {
    for (const cl_element *element = cl_elements; element->dtype; element++)
        if (has_element(tensor, element))
            return element;
    return NULL;
}

/* Fills in all of `array` but is_readonly and is_padded. */
CL_INLINE int describe(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, PyObject *object,
                       const cl_dlpack_tensor *tensor, cl_device_array *array) {
    array->address = (uintptr_t)tensor->data + tensor->byte_offset;
    array->device = tensor->device;
    array->element =
        (parameter->element ? has_element(tensor, parameter->element) : !arrays->notes && !parameter->length)
            ? parameter->element
            : element_of(tensor);
    array->bits = (uint64_t)tensor->bits * tensor->lanes;
    if (CL_UNLIKELY(array->is_padded)) {
        array->element = NULL;
        array->bits = 8 * (uint64_t)tensor->lanes;
    }
    array->tensor = tensor;
    array->is_contiguous = true;
    uint64_t step = 1;
    for (int i = tensor->dimensions - 1; i >= 0; i--)
        cl_array_add_dimension(array, &step, tensor->shape[i], tensor->strides ? tensor->strides[i] : (int64_t)step);
    return CL_LIKELY(tensor->device_type == CL_DLPACK_CUDA)
               ? 0
               : place_off_device(arrays, object, tensor->device_type, array);
}

/* Returns the tensor, or NULL with an exception. */
static const cl_dlpack_tensor *open_managed(const cl_dlpack_managed *managed, cl_device_array *array) {
    if (managed->major != CL_DLPACK_MAJOR) {
        cl_refuse(PyExc_BufferError, "expected DLPack version 1, got version %u", managed->major);
        return NULL;
    }
    if (managed->flags & CL_DLPACK_COPIED) {
        cl_refuse(PyExc_BufferError, "the array exported a copy of itself, which would not outlive the launch");
        return NULL;
    }
    array->is_readonly = managed->flags & CL_DLPACK_READ_ONLY;
    array->is_padded = managed->flags & CL_DLPACK_PADDED && managed->tensor.bits < 8;
    return &managed->tensor;
}

/* ---- The table ---- */

static void release_export(PyObject *capsule) {
    cl_dlpack_managed *managed = PyCapsule_GetPointer(capsule, NULL);
    PyObject *error = PyErr_Occurred() ? PyErr_GetRaisedException() : NULL;
    if (managed->release)
        managed->release(managed);
    if (error)
        PyErr_SetRaisedException(error);
}

[[gnu::noinline]] static const cl_dlpack_tensor *export_managed(cl_arena *arena, const cl_dlpack_exchange *exchange,
                                                                PyObject *object, cl_device_array *array) {
    cl_dlpack_managed *managed;
    if (exchange->export_managed(object, &managed) != 0)
        return NULL;
    PyObject *capsule = PyCapsule_New(managed, NULL, release_export);
    if (!capsule && managed->release)
        managed->release(managed);
    return cl_arena_keep(arena, capsule) < 0 ? NULL : open_managed(managed, array);
}

int cl_read_exchange(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, const cl_protocol *protocol,
                     PyObject *object, cl_value *cell) {
    const cl_dlpack_exchange *exchange = protocol->exchange;
    cl_device_array array = {};
    cl_dlpack_tensor quick;
    const cl_dlpack_tensor *tensor;
    /* The quick description cannot say that an array is read-only. */
    if (exchange->describe && (protocol->is_writable || parameter->is_const))
        tensor = exchange->describe(object, &quick) == 0 ? &quick : NULL;
    else
        tensor = export_managed(&arrays->arena, exchange, object, &array);
    if (CL_UNLIKELY(!tensor))
        return protocol->is_torch ? cl_torch_explain(object) : -1;
    if ((protocol->is_torch && cl_torch_check(object, tensor) < 0) ||
        describe(arrays, parameter, object, tensor, &array) < 0 || cl_array_check(arrays, parameter, &array, cell) < 0)
        return -1;
    /* An array that the producer counts as the CPU's has no stream there, and the producer may not know CUDA. */
    if (arrays->asked == exchange || arrays->ordering.is_given || tensor->device_type == CL_DLPACK_CPU)
        return 0;
    if (CL_UNLIKELY(arrays->device == CL_ANY_DEVICE))
        return 1;
    void *stream = NULL;
    if (exchange->current_stream(CL_DLPACK_CUDA, arrays->device, &stream) != 0)
        return -1;
    arrays->asked = exchange;
    cl_ordering_add(&arrays->ordering, stream);
    return 0;
}

/* ---- Capsules ---- */

int cl_announce_capsule(cl_launch_arrays *arrays, PyObject *object, cl_value *cell) {
    PyObject *name = CL_NAME("__dlpack_device__");
    PyObject *pair = name ? PyObject_CallMethodNoArgs(object, name) : NULL;
    if (!pair)
        return -1;
    cl_value device = {.i = CL_ANY_DEVICE};
    int outcome = PyTuple_Check(pair) && PyTuple_GET_SIZE(pair) == 2
                      ? cl_integer_from(&cl_type_ordinal, PyTuple_GET_ITEM(pair, 0), cell)
                      : cl_refuse_type("a pair from __dlpack_device__", pair);
    if (outcome == 0 && cell->i == CL_DLPACK_CUDA)
        outcome = cl_integer_from(&cl_type_ordinal, PyTuple_GET_ITEM(pair, 1), &device);
    Py_DECREF(pair);
    return outcome < 0 || check_device_type(object, cell->i) < 0 || cl_arrays_use_device(arrays, (int)device.i) < 0 ? -1
                                                                                                                    : 1;
}

/* The launch's stream as __dlpack__ takes it: never 0, and None for an array of the CPU's. */
static PyObject *stream_argument(CUstream stream, int64_t device_type) {
    if (device_type == CL_DLPACK_CPU)
        return Py_NewRef(Py_None);
    int per_thread = stream ? 0 : cl_per_thread_stream();
    return per_thread < 0 ? NULL
                          : PyLong_FromVoidPtr(stream       ? stream
                                               : per_thread ? CU_STREAM_PER_THREAD
                                                            : CU_STREAM_LEGACY);
}

/* Calls __dlpack__, which has `stream` wait for the array's producer. */
static PyObject *export_capsule(PyObject *object, CUstream stream, int64_t device_type) {
    PyObject *method = cl_get(object, CL_NAME("__dlpack__"));
    PyObject *told = method ? stream_argument(stream, device_type) : NULL;
    PyObject *keywords = told ? Py_BuildValue("{sOs(ii)}", "stream", told, "max_version", CL_DLPACK_MAJOR, 0) : NULL;
    PyObject *capsule = keywords ? PyObject_VectorcallDict(method, NULL, 0, keywords) : NULL;
    if (keywords && !capsule && PyErr_ExceptionMatches(PyExc_TypeError)) { /* it is from before version 1 */
        PyErr_Clear();
        if (PyDict_DelItemString(keywords, "max_version") == 0)
            capsule = PyObject_VectorcallDict(method, NULL, 0, keywords);
    }
    Py_XDECREF(keywords);
    Py_XDECREF(told);
    Py_XDECREF(method);
    return capsule;
}

static const cl_dlpack_tensor *open_capsule(const cl_kernel_parameter *parameter, PyObject *object, PyObject *capsule,
                                            cl_device_array *array) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return open_managed(PyCapsule_GetPointer(capsule, "dltensor_versioned"), array);
    if (!PyCapsule_IsValid(capsule, "dltensor")) {
        cl_refuse_type("a DLPack capsule from __dlpack__", capsule);
        return NULL;
    }
    /* The old capsule cannot say whether it may be written, and JAX's must not be. */
    int is_writable = parameter->is_const ? 0 : cl_interface_is_writable(object);
    array->is_readonly = is_writable <= 0;
    return is_writable < 0 ? NULL : PyCapsule_GetPointer(capsule, "dltensor");
}

int cl_read_capsule(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, const cl_protocol *protocol,
                    PyObject *object, cl_value *cell) {
    cl_ordering *ordering = &arrays->ordering;
    cl_device_array array = {};
    /* The capsule is left unconsumed, so that its own destructor releases the tensor. */
    PyObject *capsule = export_capsule(object, ordering->stream, cell->i);
    const cl_dlpack_tensor *tensor =
        cl_arena_keep(&arrays->arena, capsule) < 0 ? NULL : open_capsule(parameter, object, capsule, &array);
    if (!tensor || describe(arrays, parameter, object, tensor, &array) < 0)
        return -1;
    if (protocol->source == CL_FROM_BUFFER) {
        array.element = parameter->element;
        ordering->waits_before = !ordering->is_given;
    }
    cl_arrays_wait_after(arrays);
    return cl_array_check(arrays, parameter, &array, cell);
}
