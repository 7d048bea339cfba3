/* Serves ordinary tensors from their members, and leaves the others, and every refusal, to culean._torch. */
#include "launch/arrays/torch_tensors.h"

#include "launch/arrays/torch_layout.h"
#include "launch/objects.h"

CL_INLINE bool is_ordinary(const cl_torch_layout *where, PyObject *tensor, const cl_dlpack_tensor *description) {
    const uint64_t *words = cl_torch_words(tensor), *storage = (const uint64_t *)words[where->storage];
    if (words[where->keys] & where->lazy_keys || !storage || !description->strides)
        return false;
    uint64_t count = 1;
    for (int i = 0; i < description->dimensions; i++) {
        if (!description->shape[i])
            return true;
        count += (uint64_t)(description->shape[i] - 1) * (uint64_t)description->strides[i];
    }
    uint64_t start = (uintptr_t)description->data + description->byte_offset - storage[where->data];
    return storage[where->data] && start + count * (description->bits * description->lanes / 8) <= storage[where->size];
}

static CL_COLD int ask(PyObject *helper, PyObject *tensor) {
    PyObject *answer = cl_call_helper(helper, tensor);
    Py_XDECREF(answer);
    return answer ? 0 : -1;
}

static CL_COLD int check_slowly(PyObject *tensor) { return ask(CL_TORCH_HELPER("check"), tensor); }

int cl_torch_check(PyObject *tensor, const cl_dlpack_tensor *description) {
    const cl_torch_layout *where = cl_torch_layout_get();
    if (!where)
        return -1;
    return CL_LIKELY(where->is_known && description && is_ordinary(where, tensor, description)) ? 0
                                                                                                : check_slowly(tensor);
}

int cl_torch_explain(PyObject *tensor) {
    PyObject *error = PyErr_GetRaisedException();
    if (check_slowly(tensor) < 0 && PyErr_ExceptionMatches(PyExc_ValueError))
        Py_XDECREF(error);
    else
        PyErr_SetRaisedException(error);
    return -1;
}

/* Does what VariableVersion::bump does. An inference tensor has no counter, and needs none. */
CL_INLINE bool raise_version(const cl_torch_layout *where, PyObject *tensor) {
    const uint64_t *words = cl_torch_words(tensor);
    uint64_t *counter = (uint64_t *)words[where->counter];
    if (counter)
        atomic_fetch_add((_Atomic uint32_t *)(counter + where->version), 1);
    return counter || !(words[where->keys] & where->versioned_key);
}

int cl_torch_raise_versions(PyObject *const *tensors, Py_ssize_t count) {
    const cl_torch_layout *where = cl_torch_layout_get();
    for (Py_ssize_t i = 0; where && i < count; i++)
        if (!(where->is_known && raise_version(where, tensors[i])) &&
            ask(CL_TORCH_HELPER("raise_version"), tensors[i]) < 0)
            return -1;
    return where ? 0 : -1;
}

int cl_torch_may_trace(void) {
    static PyObject *_Atomic variables;
    PyObject *known = variables, *flag = NULL;
    if (!known) {
        int found = cl_is_imported(CL_NAME("torch"));
        if (found <= 0 ||
            (found = cl_get_imported(CL_NAME("torch.utils._python_dispatch"), CL_NAME("__dict__"), &known)) <= 0)
            return found;
        known = cl_publish(&variables, known);
    }
    PyObject *name = CL_NAME("_is_in_torch_dispatch_mode");
    if (!name || PyDict_GetItemRef(known, name, &flag) < 0)
        return -1;
    Py_XDECREF(flag);
    return flag != Py_False;
}
