/* Recognises the arrays of numpy_arrays.h. */
#include "platform/numpy_arrays.h"

static PyTypeObject *_Atomic array_class;
static _Atomic bool is_settled;

/* Whoever has an array has imported NumPy. After a failure the next array asks again. */
static CL_COLD void learn_class(void) {
    PyObject *cls = cl_import("numpy", "ndarray"), *version = cls ? cl_import("numpy", "__version__") : NULL;
    const char *text = version ? PyUnicode_AsUTF8(version) : NULL;
    if (text && strncmp(text, "2.", 2) == 0 && PyType_Check(cls))
        array_class = (PyTypeObject *)Py_NewRef(cls);
    is_settled = text != NULL;
    Py_XDECREF(version);
    Py_XDECREF(cls);
    PyErr_Clear();
}

const cl_numpy_array *cl_numpy_array_of(PyObject *object) {
    if (CL_UNLIKELY(!is_settled) && strcmp(Py_TYPE(object)->tp_name, "numpy.ndarray") == 0)
        learn_class();
    if (!Py_IS_TYPE(object, array_class))
        return NULL;
    const cl_numpy_array *array = (cl_numpy_array *)object;
    /* The top flag is NumPy's own, for a broadcast array whose buffer is read-only though the array is not. */
    bool is_plain = array->flags > 0 && array->flags & (CL_NUMPY_C_ORDER | CL_NUMPY_FORTRAN_ORDER) &&
                    (unsigned)array->item->number <= CL_NUMPY_LAST_PLAIN_TYPE &&
                    !(array->item->flags & CL_NUMPY_HAS_OBJECTS);
    return is_plain ? array : NULL;
}
