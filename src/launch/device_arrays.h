/* Arguments that the kernel takes as pointers: what each protocol tells about an array, and the checks on it. */
#ifndef CULEAN_DEVICE_ARRAYS_H
#define CULEAN_DEVICE_ARRAYS_H

#include "arena.h"
#include "errors.h"
#include "protocols.h"
#include "signature.h"
#include "streams.h"

/* What the pointers of one launch have in common. */
typedef struct {
    int device; /* the kernel's */
    cl_ordering ordering;
    cl_arena arena; /* keeps what producers exported until the launch has been made */
    /* The library that was last asked for its current stream. Its other arrays would get the same answer. */
    const void *asked;
} cl_launch_arrays;

enum { CL_ANY_DEVICE = -1 };

typedef struct {
    uint64_t address;
    int device;                /* CL_ANY_DEVICE for managed and page-locked memory */
    const cl_element *element; /* NULL for a type that no signature can name */
    bool is_contiguous, is_readonly, is_empty;
} cl_device_array;

/* Each reader describes an array, checks it against the parameter, notes its owner's stream and writes its
   address to `cell`. Returns 0, or -1 with an exception that does not yet say which argument it was. */
typedef int cl_array_reader(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, const cl_protocol *protocol,
                            PyObject *object, cl_value *cell);
cl_array_reader cl_read_exchange, cl_read_capsule, cl_read_interface, cl_read_cupy;

/* Whether the object has an array interface that lets it be written: 1, 0 or -1. */
int cl_interface_is_writable(PyObject *object);

/* Refuses an array that is not in memory that a CUDA kernel can reach. Returns -1. */
CL_COLD int cl_refuse_memory(PyObject *object, const char *place);

/* Converts any pointer argument. __dlpack__ must be told the launch's stream, so until `is_last_pass` an array
   that needs it is left for later: that returns 1. */
int cl_pointer_from(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell,
                    bool is_last_pass);

CL_INLINE bool cl_is_aligned(const cl_kernel_parameter *parameter, uint64_t address) {
    return !parameter->element || !(address & (parameter->element->type.size - 1));
}

CL_INLINE int cl_check_alignment(const cl_kernel_parameter *parameter, uint64_t address) {
    if (CL_LIKELY(cl_is_aligned(parameter, address)))
        return 0;
    return cl_refuse(PyExc_ValueError, "expected an address that is a multiple of %u, got %p",
                     parameter->element->type.size, (void *)address);
}

/* The check that every reader ends with. */
CL_INLINE int cl_array_check(const cl_launch_arrays *arrays, const cl_kernel_parameter *parameter,
                             const cl_device_array *array, cl_value *cell) {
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
    return cl_check_alignment(parameter, array->address);
}

/* Walks an array's dimensions from the last to the first. `step` starts as the stride of one element. */
CL_INLINE void cl_array_add_dimension(cl_device_array *array, uint64_t *step, int64_t extent, int64_t stride) {
    array->is_empty |= extent == 0;
    array->is_contiguous &= extent == 1 || (uint64_t)stride == *step;
    *step *= (uint64_t)extent;
}

#endif
