/* Sends each pointer argument to its protocol's reader, and checks what that finds. */
#include "device_arrays.h"

#include "by_value.h"
#include "errors.h"
#include "objects.h"

int cl_refuse_memory(PyObject *object, const char *place) {
    return cl_refuse(PyExc_TypeError, "expected an array on the GPU, got a %s in %s: copy it to the GPU first",
                     Py_TYPE(object)->tp_name, place);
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
        return cl_handle_bits(object, cell) < 0 ? -1 : cl_check_alignment(parameter, cell->u);
    default:
        return cl_integer_from(&cl_type_address, object, cell) < 0 ? -1 : cl_check_alignment(parameter, cell->u);
    }
}
