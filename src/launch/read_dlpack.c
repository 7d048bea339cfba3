/* Reads arrays through DLPack: its table of C functions, or the capsule from __dlpack__. */
#include "device_arrays.h"

#include "by_value.h"
#include "errors.h"
#include "objects.h"

static int check_device_type(PyObject *object, int64_t type) {
    if (CL_LIKELY(type == CL_DLPACK_CUDA) || type == CL_DLPACK_CUDA_HOST || type == CL_DLPACK_CUDA_MANAGED)
        return 0;
    return cl_refuse_memory(object, type == CL_DLPACK_CPU ? "host memory" : "the memory of another kind of device");
}

CL_INLINE bool has_element(const cl_dlpack_tensor *tensor, const cl_element *element) {
    return tensor->code == element->code && tensor->bits == 8 * element->type.size && tensor->lanes == 1;
}

static const cl_element *element_of(const cl_dlpack_tensor *tensor) {
    for (const cl_element *element = cl_elements; element->dtype; element++)
        if (has_element(tensor, element))
            return element;
    return NULL;
}

/* Fills in all of `array` but is_readonly. */
CL_INLINE int describe(const cl_kernel_parameter *parameter, PyObject *object, const cl_dlpack_tensor *tensor,
                       cl_device_array *array) {
    array->address = (uintptr_t)tensor->data + tensor->byte_offset;
    array->device = tensor->device_type == CL_DLPACK_CUDA ? tensor->device : CL_ANY_DEVICE;
    array->element =
        !parameter->element || has_element(tensor, parameter->element) ? parameter->element : element_of(tensor);
    array->is_contiguous = true;
    uint64_t step = 1;
    for (int i = tensor->dimensions - 1; i >= 0; i--)
        cl_array_add_dimension(array, &step, tensor->shape[i], tensor->strides ? tensor->strides[i] : (int64_t)step);
    return check_device_type(object, tensor->device_type);
}

static int describe_managed(const cl_kernel_parameter *parameter, PyObject *object, const cl_dlpack_managed *managed,
                            cl_device_array *array) {
    if (managed->major != CL_DLPACK_MAJOR)
        return cl_refuse(PyExc_BufferError, "expected DLPack version 1, got version %u", managed->major);
    if (managed->flags & CL_DLPACK_COPIED)
        return cl_refuse(PyExc_BufferError, "the array exported a copy of itself, which would not outlive the launch");
    array->is_readonly = managed->flags & CL_DLPACK_READ_ONLY;
    return describe(parameter, object, &managed->tensor, array);
}

/* ---- The table ---- */

/* torch conjugates and negates lazily, and its table exports the memory without saying so. A negated view is the
   imaginary part of a conjugated one, so its strides are even; that spares ordinary tensors the question. */
CL_INLINE int refuse_lazy_view(PyObject *object, const cl_dlpack_tensor *tensor) {
    bool is_complex = tensor->code == CL_DLPACK_COMPLEX;
    if (!is_complex && (tensor->code != CL_DLPACK_FLOAT ||
                        (tensor->dimensions && tensor->strides && tensor->strides[tensor->dimensions - 1] & 1)))
        return 0;
    PyObject *question = is_complex ? CL_NAME("is_conj") : CL_NAME("is_neg");
    PyObject *answer = question ? PyObject_CallMethodNoArgs(object, question) : NULL;
    int outcome = answer == Py_False ? 0 : -1;
    if (answer && outcome < 0)
        cl_refuse(PyExc_ValueError, "the tensor's memory does not hold its values: call resolve_%s() first",
                  is_complex ? "conj" : "neg");
    Py_XDECREF(answer);
    return outcome;
}

static void release_export(PyObject *capsule) {
    cl_dlpack_managed *managed = PyCapsule_GetPointer(capsule, NULL);
    PyObject *error = PyErr_Occurred() ? PyErr_GetRaisedException() : NULL;
    if (managed->release)
        managed->release(managed);
    if (error)
        PyErr_SetRaisedException(error);
}

static __attribute__((noinline)) int describe_export(cl_arena *arena, const cl_kernel_parameter *parameter,
                                                     const cl_dlpack_exchange *exchange, PyObject *object,
                                                     cl_device_array *array) {
    cl_dlpack_managed *managed;
    if (exchange->export_managed(object, &managed) != 0)
        return -1;
    PyObject *capsule = PyCapsule_New(managed, NULL, release_export);
    if (!capsule && managed->release)
        managed->release(managed);
    return cl_arena_keep(arena, capsule) < 0 ? -1 : describe_managed(parameter, object, managed, array);
}

int cl_read_exchange(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, const cl_protocol *protocol,
                     PyObject *object, cl_value *cell) {
    const cl_dlpack_exchange *exchange = protocol->exchange;
    bool is_torch = protocol->source == CL_FROM_TORCH;
    cl_device_array array = {0};
    /* The quick description cannot say that an array is read-only. No torch tensor is. */
    if (exchange->describe && (is_torch || parameter->is_const)) {
        cl_dlpack_tensor tensor;
        if (exchange->describe(object, &tensor) != 0 || describe(parameter, object, &tensor, &array) < 0 ||
            (is_torch && refuse_lazy_view(object, &tensor) < 0))
            return -1;
    } else if (describe_export(&arrays->arena, parameter, exchange, object, &array) < 0) {
        return -1;
    }
    if (cl_array_check(arrays, parameter, &array, cell) < 0)
        return -1;
    if (arrays->asked == exchange || arrays->ordering.is_given)
        return 0;
    void *stream = NULL;
    if (exchange->current_stream(CL_DLPACK_CUDA, arrays->device, &stream) != 0)
        return -1;
    arrays->asked = exchange;
    cl_ordering_add(&arrays->ordering, stream);
    return 0;
}

/* ---- Capsules ---- */

/* A producer on the host refuses a stream in words of its own, so it is asked where it is first. */
static int check_stated_device(PyObject *object) {
    PyObject *name = CL_NAME("__dlpack_device__");
    PyObject *pair = name ? PyObject_CallMethodNoArgs(object, name) : NULL;
    if (!pair)
        return -1;
    cl_value type = {0};
    int outcome = PyTuple_Check(pair) && PyTuple_GET_SIZE(pair) == 2
                      ? cl_integer_from(&cl_type_ordinal, PyTuple_GET_ITEM(pair, 0), &type)
                      : cl_refuse_type("a pair from __dlpack_device__", pair);
    Py_DECREF(pair);
    return outcome < 0 ? -1 : check_device_type(object, type.i);
}

/* Calls __dlpack__, which has `stream` wait for the array's producer. */
static PyObject *export_capsule(PyObject *object, CUstream stream) {
    int per_thread = stream ? 0 : cl_per_thread_stream();
    if (!stream) /* the protocol forbids 0 */
        stream = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    PyObject *method = per_thread < 0 ? NULL : cl_get(object, CL_NAME("__dlpack__"));
    PyObject *keywords = method ? Py_BuildValue("{sKs(ii)}", "stream", (unsigned long long)(uintptr_t)stream,
                                                "max_version", CL_DLPACK_MAJOR, 0)
                                : NULL;
    PyObject *capsule = keywords ? PyObject_VectorcallDict(method, NULL, 0, keywords) : NULL;
    if (keywords && !capsule && PyErr_ExceptionMatches(PyExc_TypeError)) { /* it is from before version 1 */
        PyErr_Clear();
        if (PyDict_DelItemString(keywords, "max_version") == 0)
            capsule = PyObject_VectorcallDict(method, NULL, 0, keywords);
    }
    Py_XDECREF(keywords);
    Py_XDECREF(method);
    return capsule;
}

static int describe_capsule(const cl_kernel_parameter *parameter, PyObject *object, PyObject *capsule,
                            cl_device_array *array) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return describe_managed(parameter, object, PyCapsule_GetPointer(capsule, "dltensor_versioned"), array);
    if (!PyCapsule_IsValid(capsule, "dltensor"))
        return cl_refuse_type("a DLPack capsule from __dlpack__", capsule);
    /* The old capsule cannot say whether it may be written, and JAX's must not be. */
    int is_writable = parameter->is_const ? 0 : cl_interface_is_writable(object);
    array->is_readonly = is_writable <= 0;
    return is_writable < 0 ? -1 : describe(parameter, object, PyCapsule_GetPointer(capsule, "dltensor"), array);
}

int cl_read_capsule(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, const cl_protocol *protocol,
                    PyObject *object, cl_value *cell) {
    cl_ordering *ordering = &arrays->ordering;
    cl_device_array array = {0};
    /* The capsule is left unconsumed, so that its own destructor releases the tensor. */
    PyObject *capsule = check_stated_device(object) < 0 ? NULL : export_capsule(object, ordering->stream);
    if (cl_arena_keep(&arrays->arena, capsule) < 0 || describe_capsule(parameter, object, capsule, &array) < 0)
        return -1;
    if (protocol->source == CL_FROM_BUFFER) {
        array.element = parameter->element;
        ordering->waits_before = !ordering->is_given;
    }
    ordering->waits_after = !ordering->is_given;
    return cl_array_check(arrays, parameter, &array, cell);
}
