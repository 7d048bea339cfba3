/* cuda/bindings/__init__.<tag>.so. Python prefers it to the __init__.py that NVIDIA's wheel puts beside it,
   and culean._switch then decides which of the two packages this module becomes. */
#include "cpython.h"

static int execute(PyObject *module) {
    PyObject *chooser = PyImport_ImportModule("culean._switch");
    PyObject *outcome = chooser ? PyObject_CallMethod(chooser, "become", "O", module) : NULL;
    Py_XDECREF(chooser);
    if (!outcome)
        return -1;
    Py_DECREF(outcome);
    return 0;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "cuda.bindings",
    .m_slots = (PyModuleDef_Slot[]){{Py_mod_exec, (void *)execute}, CL_MODULE_SLOTS},
};

PyMODINIT_FUNC PyInit_bindings(void) { return PyModuleDef_Init(&definition); }
