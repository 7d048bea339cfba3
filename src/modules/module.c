/* The import of a generated module: its classes, functions and constants. */
#include "modules/module.h"

#include "modules/trace.h"
#include "structs/numpy_bridge.h"
#include "structs/struct_classes.h"
#include "structs/struct_dialects.h"
#include "values/arguments.h"
#include "values/errors.h"

static PyTypeObject *find_base(const cl_type *type, PyObject *namespace) {
    const char *name = cl_short_name(type->base);
    size_t prefix = (size_t)(name - type->base);
    if (strncmp(type->base, type->name, prefix) == 0 && !strchr(type->name + prefix, '.'))
        return (PyTypeObject *)PyMapping_GetItemString(namespace, name);
    char module[128];
    PyOS_snprintf(module, prefix, "%s", type->base);
    PyObject *base = cl_import(module, name);
    if (base && !(PyType_Check(base) && !(((PyTypeObject *)base)->tp_flags & Py_TPFLAGS_HEAPTYPE))) {
        cl_refuse(PyExc_ImportError, "%s has been replaced, and %s derives from it", type->base, type->name);
        Py_CLEAR(base);
    }
    return (PyTypeObject *)base;
}

/* Returns the class, borrowed. A second import of the module finds it ready. */
static PyTypeObject *create_class(const cl_type *type, PyObject *namespace) {
    if (type->form == CL_ENUM)
        return cl_enum_create(type);
    cl_class *cls = type->cls;
    if (cls->type.tp_flags & Py_TPFLAGS_READY)
        return &cls->type;
    cls->info = type;
    cls->type = (PyTypeObject){
        PyVarObject_HEAD_INIT(NULL, 0).tp_name = type->name,
        .tp_doc = type->doc,
        .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
        .tp_methods = type->methods,
    };
    if (type->base && !(cls->type.tp_base = find_base(type, namespace)))
        return NULL;
    if (type->form == CL_HANDLE)
        cl_handle_class_fill(cls);
    else if (cl_struct_class_fill(cls) < 0)
        return NULL;
    bool failed = PyType_Ready(&cls->type) < 0 || (type->form == CL_HANDLE && cl_handle_class_finish(cls) < 0);
    return failed ? NULL : &cls->type;
}

/* Steals `object`. */
static int add(PyObject *namespace, const char *name, PyObject *object) {
    int outcome = object ? PyDict_SetItemString(namespace, name, object) : -1;
    Py_XDECREF(object);
    return outcome;
}

static int add_types(const cl_module *module, PyObject *namespace) {
    for (const cl_export *export = module->exports; export->name; export++)
        if (add(namespace, export->name, Py_XNewRef(create_class(export->type, namespace))) < 0)
            return -1;
    for (const cl_export *export = module->dtypes; export->name; export++)
        if (add(namespace, export->name, cl_numpy_lazy_dtype(export->type)) < 0 ||
            cl_struct_add_unpickler(export->type, namespace) < 0)
            return -1;
    return 0;
}

static int add_constants(const cl_module *module, PyObject *namespace) {
    for (const cl_constant *constant = module->constants; constant->name; constant++) {
        PyObject *value = constant->text        ? PyUnicode_FromString(constant->text)
                          : constant->is_signed ? PyLong_FromLongLong((long long)constant->value)
                                                : PyLong_FromUnsignedLongLong(constant->value);
        if (add(namespace, constant->name, cl_immortal(value)) < 0)
            return -1;
    }
    return 0;
}

static int add_former_names(const cl_module *module, PyObject *object) {
    for (const cl_former *former = module->former; former->name; former++)
        if (cl_is_served(former->releases) && add(PyModule_GetDict(object), former->name,
                                                  former->same_as ? PyObject_GetAttrString(object, former->same_as)
                                                                  : PyLong_FromLongLong(former->value)) < 0)
            return -1;
    return 0;
}

static PyObject *size_of(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    CL_SIGNATURE(signature, "sizeof", 1, "objType");
    PyObject *object;
    if (cl_bind(&signature, args, nargs, kwnames, &object) < 0)
        return NULL;
    PyTypeObject *cls = PyType_Check(object) ? (PyTypeObject *)object : NULL;
    if (!cls || !cls->tp_new || !(PyType_IsSubtype(cls, &cl_handle_type) || PyType_IsSubtype(cls, &cl_struct_type)))
        return PyErr_Format(PyExc_TypeError, "sizeof() expected a handle or struct class, got %R", object);
    return PyLong_FromUnsignedLong(cl_class_info(cls)->size);
}

static PyMethodDef status_methods[] = {
    {"sizeof", CL_METHOD(size_of), CL_FAST,
     "sizeof($module, /, objType)\n--\n\nThe size in bytes of a handle or struct class."},
    {0},
};

static int start_status_dialect(cl_module *module, PyObject *object) {
    if (!module->only_success) {
        module->success = cl_enum_find(module->status->enum_class, 0);
        if (!(module->only_success = cl_immortal(PyTuple_Pack(1, module->success))))
            return -1;
    }
    return PyModule_AddFunctions(object, status_methods);
}

int cl_module_fill(cl_served *served, PyObject *object) {
    cl_module *module = (cl_module *)served;
    PyObject *namespace = PyModule_GetDict(object);
    if (add_types(module, namespace) < 0 || add_constants(module, namespace) < 0 ||
        (module->error_name ? cl_exceptions_add(module, namespace) : start_status_dialect(module, object)) < 0 ||
        PyModule_AddFunctions(object, module->methods) < 0 || add_former_names(module, object) < 0 ||
        (module->extra_methods && PyModule_AddFunctions(object, module->extra_methods) < 0))
        return -1;
    if (module->finish && module->finish(object) < 0)
        return -1;
    return cl_tracing ? cl_trace_module(object) : 0;
}

const cl_type *cl_module_type(const cl_module *module, const char *name) {
    const cl_export *export = module->exports;
    while (strcmp(export->name, name) != 0)
        export++;
    return export->type;
}
