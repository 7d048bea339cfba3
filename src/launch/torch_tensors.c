/* Spares ordinary tensors the questions of culean._torch.check, each of which costs more than the rest of reading one.

   The answers are four members of torch's C++ objects. Their places are not assumed: they are found once, by looking
   for the values that torch reports for a sample. If one is not found, every tensor is asked. Nothing is refused here.
 */
#include "torch_tensors.h"

#include "objects.h"

/* torch's headers assert that a TensorImpl has at most this many words. A StorageImpl's two are among its first. */
enum { TENSOR_WORDS = 26, STORAGE_WORDS = 8 };

typedef struct {
    bool is_known;
    int keys, storage; /* which words of a TensorImpl */
    int data, size;    /* and of a StorageImpl */
    uint64_t lazy_keys;
} layout;

/* A Python tensor's first member is an at::Tensor, which is a pointer to its TensorImpl. */
CL_INLINE const uint64_t *implementation_of(PyObject *tensor) { return *(const uint64_t **)(tensor + 1); }

static bool find_word(const uint64_t *words, int count, uint64_t value, int *out) {
    for (*out = 0; *out < count; ++*out)
        if (words[*out] == value)
            return true;
    return false;
}

static int study_sample(PyObject *sample, layout *out) {
    PyObject *tensor;
    unsigned long long implementation, keys, storage, data, size, lazy_keys;
    if (!PyArg_ParseTuple(sample, "OKKKKKK", &tensor, &implementation, &keys, &storage, &data, &size, &lazy_keys))
        return -1;
    const uint64_t *words = (const uint64_t *)implementation, *storage_words = (const uint64_t *)storage;
    out->lazy_keys = lazy_keys;
    out->is_known = (size_t)Py_TYPE(tensor)->tp_basicsize > sizeof(PyObject) && implementation_of(tensor) == words &&
                    find_word(words, TENSOR_WORDS, keys, &out->keys) &&
                    find_word(words, TENSOR_WORDS, storage, &out->storage) &&
                    find_word(storage_words, STORAGE_WORDS, data, &out->data) &&
                    find_word(storage_words, STORAGE_WORDS, size, &out->size);
    return 0;
}

static const layout *_Atomic known_layout;

static CL_COLD const layout *learn_layout(void) {
    layout *learnt = PyMem_RawCalloc(1, sizeof *learnt);
    if (!learnt) {
        PyErr_NoMemory();
        return NULL;
    }
    PyObject *sample = cl_call_helper(CL_TORCH_HELPER("sample"), NULL);
    bool failed = !sample || (sample != Py_None && study_sample(sample, learnt) < 0);
    Py_XDECREF(sample);
    const layout *earlier = NULL;
    if (!failed && atomic_compare_exchange_strong(&known_layout, &earlier, learnt))
        return learnt;
    PyMem_RawFree(learnt);
    return earlier; /* the winner's, or NULL after a failure */
}

CL_INLINE bool is_ordinary(const layout *where, PyObject *tensor, const cl_dlpack_tensor *description) {
    const uint64_t *words = implementation_of(tensor), *storage = (const uint64_t *)words[where->storage];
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

static CL_COLD int ask(PyObject *tensor) {
    PyObject *answer = cl_call_helper(CL_TORCH_HELPER("check"), tensor);
    Py_XDECREF(answer);
    return answer ? 0 : -1;
}

int cl_torch_check(PyObject *tensor, const cl_dlpack_tensor *description) {
    const layout *where = atomic_load_explicit(&known_layout, memory_order_acquire);
    if (CL_UNLIKELY(!where) && !(where = learn_layout()))
        return -1;
    return CL_LIKELY(where->is_known && description && is_ordinary(where, tensor, description)) ? 0 : ask(tensor);
}

int cl_torch_explain(PyObject *tensor) {
    PyObject *error = PyErr_GetRaisedException();
    if (ask(tensor) < 0 && PyErr_ExceptionMatches(PyExc_ValueError))
        Py_XDECREF(error);
    else
        PyErr_SetRaisedException(error);
    return -1;
}

int cl_torch_raise_versions(PyObject *const *tensors, Py_ssize_t count) {
    static PyObject *_Atomic slot;
    PyObject *raiser = slot ? slot : cl_publish(&slot, cl_call_helper(CL_TORCH_HELPER("version_raiser"), NULL));
    PyObject *items = raiser ? PyTuple_New(count) : NULL;
    for (Py_ssize_t i = 0; items && i < count; i++)
        PyTuple_SET_ITEM(items, i, Py_NewRef(tensors[i]));
    PyObject *answer = items ? PyObject_CallOneArg(raiser, items) : NULL;
    Py_XDECREF(answer);
    Py_XDECREF(items);
    return answer ? 0 : -1;
}
