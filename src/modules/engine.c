/* culean._engine: makes the engine's own classes ready, once, and gives the bases their names. */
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

static int execute(PyObject *module) {
    static bool ready;
    if (!ready &&
        (cl_enums_ready() < 0 || cl_handles_ready() < 0 || cl_holds_ready() < 0 || cl_memory_ready() < 0 ||
         cl_struct_classes_ready() < 0 || cl_addresses_ready() < 0 || cl_arrays_ready() < 0 ||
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
    .m_slots = (PyModuleDef_Slot[]){{Py_mod_exec, (void *)execute}, CL_MODULE_SLOTS},
};

PyMODINIT_FUNC PyInit__engine(void) { return PyModuleDef_Init(&definition); }
