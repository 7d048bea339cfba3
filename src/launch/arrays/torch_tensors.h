/* What DLPack leaves out about a torch tensor: whether its memory holds its values, and its version counter. */
#ifndef CULEAN_TORCH_TENSORS_H
#define CULEAN_TORCH_TENSORS_H

#include "launch/arrays/device_arrays.h"

/* Refuses a lazily negated or conjugated view, and a tensor that its storage does not hold. `description` is what
   torch's table gave for it, or NULL. Returns 0 or -1. */
int cl_torch_check(PyObject *tensor, const cl_dlpack_tensor *description);

/* After torch's table has failed to describe the tensor: puts cl_torch_check's plainer refusal, if it has one, in
   place of the pending exception. Returns -1. */
CL_COLD int cl_torch_explain(PyObject *tensor);

int cl_torch_raise_versions(PyObject *const *tensors, Py_ssize_t count);

/* Tells autograd of the tensors that a launch may write. Returns 0 or -1. */
CL_INLINE int cl_torch_note_writes(const cl_launch_arrays *arrays) {
    return arrays->written_count ? cl_torch_raise_versions(arrays->written, arrays->written_count) : 0;
}

/* Whether any thread is inside one of torch's dispatch modes, as its tracers are: 1, 0 or -1. */
int cl_torch_may_trace(void);

#endif
