/* What culean._engine exports: the engine's own classes, and the function that fills each other module. */
#include "modules/engine.h"

#include "call/exit_gate.h"
#include "call/kept.h"
#include "call/relays.h"
#include "modules/module.h"
#include "modules/native_handle.h"
#include "modules/trace.h"
#include "structs/addresses.h"
#include "structs/arrays.h"
#include "structs/memory.h"
#include "structs/numpy_bridge.h"
#include "structs/struct_classes.h"
#include "structs/struct_dialects.h"
#include "values/numbers.h"

uint32_t cl_release;

cl_served *cl_served_as(PyObject *name) {
    for (cl_served *const *served = cl_all_served; name && PyUnicode_Check(name) && *served; served++)
        if (PyUnicode_CompareWithASCIIString(name, (*served)->name) == 0)
            return *served;
    PyErr_Format(PyExc_ImportError, "culean has no module %R", name);
    return NULL;
}

/* A module may be run without being in sys.modules. Its functions then belong to a stand-in. */
static PyObject *fill(PyObject *Py_UNUSED(engine), PyObject *namespace) {
    PyObject *name = PyMapping_GetItemString(namespace, "__name__");
    cl_served *served = name ? cl_served_as(name) : NULL;
    PyObject *module = served ? PyImport_GetModule(name) : NULL;
    if (served && !PyErr_Occurred() && !(module && PyModule_Check(module) && PyModule_GetDict(module) == namespace))
        Py_XSETREF(module, PyModule_NewObject(name));
    bool failed =
        !module || served->fill(served, module) < 0 || PyDict_Merge(namespace, PyModule_GetDict(module), 0) < 0;
    Py_XDECREF(module);
    Py_XDECREF(name);
    return failed ? NULL : Py_NewRef(Py_None);
}

static int learn_release(void) {
    PyObject *number = cl_import("culean._switch", "release_number");
    cl_release = number ? (uint32_t)PyLong_AsUnsignedLong(number) : 0;
    Py_XDECREF(number);
    return PyErr_Occurred() ? -1 : 0;
}

static int execute(PyObject *module) {
    static bool ready;
    if (!ready &&
        (learn_release() < 0 || cl_enums_ready() < 0 || cl_handles_ready() < 0 || cl_holds_ready() < 0 ||
         cl_memory_ready() < 0 || cl_struct_classes_ready() < 0 || cl_addresses_ready() < 0 || cl_arrays_ready() < 0 ||
         cl_exceptions_ready() < 0 || cl_kept_ready() < 0 || cl_numpy_bridge_ready() < 0 || cl_libraries_ready() < 0 ||
         cl_relays_ready() < 0 || cl_python_watch_exit() < 0 || cl_trace_ready() < 0))
        return -1;
    ready = true;
    PyTypeObject *classes[] = {&cl_enum_type,
                               &cl_enum_metatype,
                               &cl_handle_type,
                               &cl_struct_type,
                               &cl_status_struct_type,
                               &cl_raising_struct_type,
                               &cl_struct_array_type,
                               &cl_status_error_type,
                               (PyTypeObject *)cl_list_too_short,
                               (PyTypeObject *)cl_function_not_found,
                               &cl_numbers_type};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(classes); i++)
        if (PyModule_AddType(module, classes[i]) < 0)
            return -1;
    return PyModule_AddStringConstant(module, "compiler", CL_COMPILER) < 0 ? -1 : cl_native_handle_add(module);
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "culean._engine",
    .m_doc = "The bases of the classes in cuda.bindings.",
    .m_methods =
        (PyMethodDef[]){{"fill", fill, METH_O, "fill($module, namespace, /)\n--\n\nFills a module, given its globals."},
                        {0}},
    .m_slots = (PyModuleDef_Slot[]){{Py_mod_exec, (void *)execute}, CL_MODULE_SLOTS},
};

PyObject *cl_engine_definition(void) { return PyModuleDef_Init(&definition); }
