/* cuda/bindings/__init__.<tag>.so. Python prefers it to the __init__.py that NVIDIA's wheel puts beside it,
   and culean._switch then decides which of the two packages this module becomes. */
#include "platform/cpython.h"

static PyObject *call_switch(const char *function, PyObject *argument) {
    PyObject *chooser = PyImport_ImportModule("culean._switch");
    PyObject *outcome = chooser ? PyObject_CallMethod(chooser, function, "O", argument) : NULL;
    Py_XDECREF(chooser);
    return outcome;
}

static PyObject *create(PyObject *spec, PyModuleDef *Py_UNUSED(definition)) { return call_switch("create", spec); }

static int execute(PyObject *module) {
    PyObject *outcome = call_switch("become", module);
    if (!outcome)
        return -1;
    Py_DECREF(outcome);
    return 0;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "cuda.bindings",
    .m_slots = (PyModuleDef_Slot[]){{Py_mod_create, (void *)create}, {Py_mod_exec, (void *)execute}, CL_MODULE_SLOTS},
};

PyMODINIT_FUNC PyInit_bindings(void) { return PyModuleDef_Init(&definition); }
