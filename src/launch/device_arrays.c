/* Sends each pointer argument to its protocol's reader, and checks what that finds. */
#include "device_arrays.h"

#include "by_value.h"
#include "errors.h"
#include "objects.h"

int cl_refuse_memory(PyObject *object, const char *place) {
    return cl_refuse(PyExc_TypeError, "expected an array on the GPU, got a %s in %s: copy it to the GPU first",
                     Py_TYPE(object)->tp_name, place);
}

static int check_alignment(const cl_kernel_parameter *parameter, uint64_t address) {
    if (CL_LIKELY(cl_is_aligned(parameter, address)))
        return 0;
    return cl_refuse(PyExc_ValueError, "expected an address that is a multiple of %u, got %p",
                     parameter->element->type.size, (void *)address);
}

int cl_array_check(const cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, const cl_device_array *array,
                   cl_value *cell) {
    if (array->device != arrays->device && array->device != CL_ANY_DEVICE)
        return cl_refuse(PyExc_ValueError, "expected an array on device %d, where the kernel is, got one on device %d",
                         arrays->device, array->device);
    if (parameter->element && array->element != parameter->element)
        return cl_refuse(PyExc_TypeError, "expected an array of %s, got one of %s", parameter->element->type.name,
                         array->element ? array->element->type.name : "another type");
    if (!array->is_contiguous && !array->is_empty && !parameter->is_strided)
        return cl_refuse(PyExc_ValueError, "expected an array that is contiguous in C order: copy it, or declare the "
                                           "pointer strided if the kernel follows its strides");
    if (array->is_readonly && !parameter->is_const)
        return cl_refuse(PyExc_ValueError, "expected a writable array, got a read-only one: declare the pointer const "
                                           "if the kernel only reads it");
    if (!array->address && !array->is_empty)
        return cl_refuse(PyExc_ValueError, "the array has elements but no memory");
    cell->u = array->address;
    return check_alignment(parameter, array->address);
}

int cl_pointer_from(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell,
                    bool is_last_pass) {
    if (object == Py_None) {
        cell->u = 0;
        return 0;
    }
    cl_protocol protocol;
    if (cl_protocol_of(object, &protocol) < 0)
        return -1;
    switch (protocol.source) {
    case CL_FROM_TORCH:
    case CL_FROM_EXCHANGE:
        return cl_read_exchange(arrays, parameter, &protocol, object, cell);
    case CL_FROM_CUPY:
        return cl_read_cupy(arrays, parameter, &protocol, object, cell);
    case CL_FROM_INTERFACE:
        return cl_read_interface(arrays, parameter, &protocol, object, cell);
    case CL_FROM_CAPSULE:
    case CL_FROM_BUFFER:
        return is_last_pass ? cl_read_capsule(arrays, parameter, &protocol, object, cell) : 1;
    case CL_FROM_HANDLE:
        return cl_handle_bits(object, cell) < 0 ? -1 : check_alignment(parameter, cell->u);
    default:
        return cl_integer_from(&cl_type_address, object, cell) < 0 ? -1 : check_alignment(parameter, cell->u);
    }
}
