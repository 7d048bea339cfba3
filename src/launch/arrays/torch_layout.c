/* Finds the layout of torch_layout.h in the tensors of culean._torch.sample. */
#include "launch/arrays/torch_layout.h"

#include "launch/objects.h"

/* torch's headers assert that a TensorImpl has at most 26 words. The other members are near their objects' starts. */
enum { TENSOR_WORDS = 26, WORDS_BEFORE_SIZES = 8, STORAGE_WORDS = 8, COUNTER_WORDS = 3 };

const cl_torch_layout *_Atomic cl_known_torch_layout;

static bool find_word(const uint64_t *words, int count, uint64_t value, int *out) {
    for (*out = 0; *out < count; ++*out)
        if (words[*out] == value)
            return true;
    return false;
}

static bool is_pointer(uint64_t word) { return word > UINT16_MAX && word % 8 == 0; }

/* The counter is the first object that the tensor shares with `sharing`, where `apart` has one of its own. Only the
   words before the sizes are looked at, since the room that those leave unused holds anything. */
static bool find_counter(const uint64_t *words, const uint64_t *sharing, const uint64_t *apart, uint32_t version,
                         cl_torch_layout *out) {
    int at = 0;
    while (at < WORDS_BEFORE_SIZES &&
           (words[at] != sharing[at] || words[at] == apart[at] || !is_pointer(words[at]) || !is_pointer(apart[at])))
        at++;
    out->counter = at;
    for (out->version = 0; at < WORDS_BEFORE_SIZES && out->version < COUNTER_WORDS; out->version++)
        if (*(const uint32_t *)((const uint64_t *)words[at] + out->version) == version)
            return true;
    return false;
}

static int study(PyObject *sample, cl_torch_layout *out) {
    PyObject *tensor, *sharing, *apart;
    unsigned long long address, keys, version, storage, data, size, lazy_keys, versioned_key;
    if (!PyArg_ParseTuple(sample, "OOOKKKKKKKK", &tensor, &sharing, &apart, &address, &keys, &version, &storage, &data,
                          &size, &lazy_keys, &versioned_key))
        return -1;
    const uint64_t *words = (const uint64_t *)address;
    out->lazy_keys = lazy_keys;
    out->versioned_key = versioned_key;
    out->is_known = (size_t)Py_TYPE(tensor)->tp_basicsize > sizeof(PyObject) && cl_torch_words(tensor) == words &&
                    keys & versioned_key && find_word(words, TENSOR_WORDS, keys, &out->keys) &&
                    find_word(words, TENSOR_WORDS, storage, &out->storage) &&
                    find_word((const uint64_t *)storage, STORAGE_WORDS, data, &out->data) &&
                    find_word((const uint64_t *)storage, STORAGE_WORDS, size, &out->size) &&
                    find_counter(words, cl_torch_words(sharing), cl_torch_words(apart), (uint32_t)version, out);
    return 0;
}

const cl_torch_layout *cl_torch_layout_learn(void) {
    cl_torch_layout *learnt = PyMem_RawCalloc(1, sizeof *learnt);
    if (!learnt) {
        PyErr_NoMemory();
        return NULL;
    }
    PyObject *sample = cl_call_helper(CL_TORCH_HELPER("sample"), NULL);
    bool failed = !sample || (sample != Py_None && study(sample, learnt) < 0);
    Py_XDECREF(sample);
    const cl_torch_layout *earlier = NULL;
    if (!failed && atomic_compare_exchange_strong(&cl_known_torch_layout, &earlier, learnt))
        return learnt;
    PyMem_RawFree(learnt);
    return earlier; /* the winner's, or NULL after a failure */
}
