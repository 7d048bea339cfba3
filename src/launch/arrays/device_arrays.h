/* Arguments that the kernel takes as pointers: what each protocol tells about an array, and the checks on it. */
#ifndef CULEAN_DEVICE_ARRAYS_H
#define CULEAN_DEVICE_ARRAYS_H

#include "launch/arrays/protocols.h"
#include "launch/signatures/signature.h"
#include "launch/streams.h"
#include "values/arena.h"
#include "values/errors.h"

/* What the pointers of one launch have in common. */
typedef struct {
    int device; /* a bound kernel's; else that of the first array to be on one, and CL_ANY_DEVICE until then */
    bool is_bound;
    cl_ordering ordering;
    cl_arena arena; /* keeps what producers exported until the launch has been made */
    /* The library that was last asked for its current stream. Its other arrays would get the same answer. */
    const void *asked;
    /* The torch tensors behind pointers that are not const, borrowed. There is room for one for each parameter. */
    PyObject **written;
    Py_ssize_t written_count;
    PyObject *notes; /* for the trace, a list that gets each array; otherwise NULL */
} cl_launch_arrays;

constexpr int CL_ANY_DEVICE = -1;

typedef struct {
    uint64_t address;
    int device;                /* CL_ANY_DEVICE for managed and page-locked memory */
    const cl_element *element; /* NULL for a type that no signature can name */
    bool is_contiguous, is_readonly, is_empty;
    bool is_padded; /* its values are shorter than a byte, but each has one */
    /* A reader may leave out the size without a length to check, and the shape without `notes`. */
    uint64_t bits; /* of all its elements */
    const cl_dlpack_tensor *tensor;
    PyObject *shape; /* borrowed; for an array with no `tensor` */
} cl_device_array;

/* What the driver knows about an address. `type` is a CUmemorytype, or 0 for memory that it does not know. */
typedef struct {
    int type, is_managed, device;
    CUcontext context;
    uint64_t device_address; /* 0 if it cannot tell, as with no context current */
} cl_memory;

int cl_memory_at(uint64_t address, cl_memory *out);

/* Sets the device of an array whose protocol does not state one, or states the host. If the GPU cannot reach the
   array, refuses it as being in `place`. Returns 0 or -1. */
int cl_array_locate(PyObject *object, const char *place, cl_device_array *array);

/* Each reader describes an array, checks it against the parameter, notes its owner's stream and writes its
   address to `cell`. Returns 0, or -1 with an exception that does not yet say which argument it was.
   cl_read_exchange returns 1 if it has to know the launch's device first. */
typedef int cl_array_reader(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, const cl_protocol *protocol,
                            PyObject *object, cl_value *cell);
cl_array_reader cl_read_exchange, cl_read_capsule, cl_read_numpy, cl_read_cupy;

/* The same for an object whose __cuda_array_interface__ has been fetched. */
int cl_read_interface(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, PyObject *interface,
                      PyObject *object, cl_value *cell);

/* Notes the device that an array with __dlpack__ states, and leaves its type in `cell` for cl_read_capsule.
   Returns 1 or -1. */
int cl_announce_capsule(cl_launch_arrays *arrays, PyObject *object, cl_value *cell);

/* Whether the object has an array interface that lets it be written: 1, 0 or -1. */
int cl_interface_is_writable(PyObject *object);

/* Refuses an array that is not in memory that a CUDA kernel can reach. Returns -1. */
CL_COLD int cl_refuse_memory(PyObject *object, const char *place);

/* Converts any pointer argument. An array that must know the launch's device or stream, as __dlpack__ must, is left
   for later: that returns 1, and once those are settled cl_read_exchange or cl_read_capsule gets the same cell. */
int cl_pointer_from(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, PyObject *object, cl_value *cell);

/* For an array whose owner is the host, or names no stream: it may be read or freed as soon as the call returns. */
CL_INLINE void cl_arrays_wait_after(cl_launch_arrays *arrays) {
    arrays->ordering.waits_after = !arrays->ordering.is_given;
}

CL_INLINE int cl_arrays_use_device(cl_launch_arrays *arrays, int device) {
    if (arrays->device == CL_ANY_DEVICE)
        arrays->device = device;
    if (device == arrays->device || device == CL_ANY_DEVICE)
        return 0;
    return cl_refuse(PyExc_ValueError, "expected an array on device %d, where %s, got one on device %d", arrays->device,
                     arrays->is_bound ? "the kernel is" : "those before it are", device);
}

CL_INLINE bool cl_is_aligned(const cl_kernel_parameter *parameter, uint64_t address) {
    return !(address & (parameter->alignment - 1));
}

CL_INLINE int cl_check_alignment(const cl_kernel_parameter *parameter, uint64_t address) {
    if (CL_LIKELY(cl_is_aligned(parameter, address)))
        return 0;
    return cl_refuse(PyExc_ValueError, "expected an address that is a multiple of %u, got %p", parameter->alignment,
                     (void *)address);
}

/* Adds (the parameter's position, address, type, shape) to `notes`. Returns 0 or -1. */
CL_COLD int cl_array_note(PyObject *notes, const cl_kernel_parameter *parameter, const cl_device_array *array);

/* The check that every reader ends with. */
CL_INLINE int cl_array_check(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter,
                             const cl_device_array *array, cl_value *cell) {
    if ((CL_UNLIKELY(arrays->notes) && cl_array_note(arrays->notes, parameter, array) < 0) ||
        cl_arrays_use_device(arrays, array->device) < 0)
        return -1;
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
    if (parameter->length)
        *cl_extent_of(cell) = (cl_extent){array->bits, array->element};
    return cl_check_alignment(parameter, array->address);
}

/* Walks an array's dimensions from the last to the first. `step` starts as the stride of one element, and
   `bits` as its size. */
CL_INLINE void cl_array_add_dimension(cl_device_array *array, uint64_t *step, int64_t extent, int64_t stride) {
    array->is_empty |= extent == 0;
    array->is_contiguous &= extent == 1 || (uint64_t)stride == *step;
    *step *= (uint64_t)extent;
    array->bits *= (uint64_t)extent;
}

#endif
