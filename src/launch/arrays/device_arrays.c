/* Sends each pointer argument to its protocol's reader, and checks what that finds. */
#include "launch/arrays/device_arrays.h"

#include "launch/arrays/torch_tensors.h"
#include "launch/by_value.h"
#include "launch/objects.h"
#include "values/errors.h"

static int refuse_object(PyObject *object) {
    return cl_refuse_type("an array on the GPU, a CUdeviceptr, an address or None", object);
}

int cl_refuse_memory(PyObject *object, const char *place) {
    return cl_refuse(PyExc_TypeError, "expected an array on the GPU, got a %s in %s: copy it to the GPU first",
                     Py_TYPE(object)->tp_name, place);
}

int cl_memory_at(uint64_t address, cl_memory *out) {
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_CONTEXT,
                                        CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    void *answers[] = {&out->type, &out->is_managed, &out->device, (void *)&out->context, &out->device_address};
    *out = (cl_memory){};
    return CL_DRIVER(cuPointerGetAttributes, Py_ARRAY_LENGTH(attributes), attributes, answers, address);
}

int cl_array_locate(PyObject *object, const char *place, cl_device_array *array) {
    array->device = CL_ANY_DEVICE;
    if (array->is_empty || !array->address)
        return 0;
    cl_memory memory;
    if (cl_memory_at(array->address, &memory) < 0)
        return -1;
    if (memory.type == CU_MEMORYTYPE_DEVICE && !memory.is_managed)
        array->device = memory.device;
    /* Registered memory may have another address on the device. */
    if (memory.type == CU_MEMORYTYPE_HOST && memory.device_address)
        array->address = memory.device_address;
    return memory.type ? 0 : cl_refuse_memory(object, place);
}

int cl_array_note(PyObject *notes, const cl_kernel_parameter *parameter, const cl_device_array *array) {
    PyObject *shape = array->tensor ? PyTuple_New(array->tensor->dimensions) : Py_NewRef(array->shape);
    for (int i = 0; shape && array->tensor && i < array->tensor->dimensions; i++) {
        PyObject *extent = PyLong_FromLongLong(array->tensor->shape[i]);
        if (extent)
            PyTuple_SET_ITEM(shape, i, extent);
        else
            Py_CLEAR(shape);
    }
    const char *type = array->element ? array->element->type.name : "void";
    PyObject *note = Py_BuildValue("(IKsN)", parameter->position, (unsigned long long)array->address, type, shape);
    int outcome = note ? PyList_Append(notes, note) : -1;
    Py_XDECREF(note);
    return outcome;
}

static int address_from(const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell) {
    return cl_integer_from(&cl_type_address, object, cell) < 0 ? -1 : cl_check_alignment(parameter, cell->u);
}

/* An interface that does not name its stream, as JAX's does not, gives no way to wait for the array's producer.
   So __dlpack__ goes before that, and before one that raises, as many do for the element types that it lacks. */
[[gnu::noinline]] static int read_object(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter,
                                         const cl_protocol *protocol, PyObject *object, cl_value *cell) {
    PyObject *method, *interface;
    int has_capsule = cl_get_optional(object, CL_NAME("__dlpack__"), &method);
    Py_XDECREF(method);
    if (has_capsule < 0)
        return -1;
    int found = cl_get_optional(object, CL_NAME("__cuda_array_interface__"), &interface);
    if (found < 0 &&
        (!has_capsule || !PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError)))
        return -1;
    PyErr_Clear();
    if (interface) {
        PyObject *key = cl_arena_keep(&arrays->arena, interface) < 0 ? NULL : CL_NAME("stream");
        int is_preferred = !key ? -1 : !has_capsule ? 1 : PyDict_Check(interface) ? PyDict_Contains(interface, key) : 0;
        if (is_preferred)
            return is_preferred < 0 ? -1 : cl_read_interface(arrays, parameter, interface, object, cell);
    }
    if (protocol->source == CL_FROM_NUMPY) /* a subclass may have had an interface, as Numba's mapped arrays do */
        return cl_read_numpy(arrays, parameter, protocol, object, cell);
    if (has_capsule)
        return cl_announce_capsule(arrays, object, cell);
    if (PyIndex_Check(object) && !PyBool_Check(object) && !cl_is_handle(object))
        return address_from(parameter, object, cell);
    return refuse_object(object);
}

int cl_pointer_from(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell) {
    if (object == Py_None) {
        cell->u = 0;
        return 0;
    }
    cl_protocol protocol;
    if (cl_protocol_of(object, &protocol) < 0)
        return -1;
    if (protocol.is_torch && !parameter->is_const)
        arrays->written[arrays->written_count++] = object;
    switch (protocol.source) {
    case CL_FROM_EXCHANGE:
        return cl_read_exchange(arrays, parameter, &protocol, object, cell);
    case CL_FROM_CUPY:
        return cl_read_cupy(arrays, parameter, &protocol, object, cell);
    case CL_FROM_BUFFER:
        return cl_announce_capsule(arrays, object, cell);
    case CL_FROM_HANDLE:
        return cl_handle_bits(object, cell) < 0 ? -1 : cl_check_alignment(parameter, cell->u);
    case CL_FROM_NOTHING:
        return refuse_object(object);
    case CL_FROM_INTEGER:
        return address_from(parameter, object, cell);
    default:
        if (protocol.is_torch && cl_torch_check(object, NULL) < 0)
            return -1;
        return read_object(arrays, parameter, &protocol, object, cell);
    }
}
