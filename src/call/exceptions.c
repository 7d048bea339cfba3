/* Makes and raises the exceptions of exceptions.h. */
#include "call/exceptions.h"

#include "call/frame.h"
#include "values/arguments.h"
#include "values/enums.h"
#include "values/errors.h"

typedef struct {
    cl_exception_head base;
    long long status;
    PyObject *weak_references;
} status_error;

static const char table_key[] = "_module";

static const cl_error *find_error(const cl_module *module, int64_t status) {
    for (const cl_error *error = module->errors; error->name; error++)
        if (error->status == status)
            return error;
    return NULL;
}

static PyObject *describe(const cl_module *module, int64_t status, const char *function) {
    const cl_error *error = find_error(module, status);
    const char *words = function && module->library->describe ? module->library->describe(status) : NULL;
    const char *name = error ? error->status_name : "unknown status";
    if (words && strcmp(words, name) == 0)
        words = NULL;
    return PyUnicode_FromFormat("%s%s%s (%lld)%s%s", function ? function : "", function ? "(): " : "", name,
                                (long long)status, words ? ": " : "", words ? words : "");
}

/* Steals `message`. */
static int fill_error(PyObject *self, int64_t status, PyObject *message) {
    ((status_error *)self)->status = status;
    return cl_set_message(self, message);
}

static int error_init(PyObject *self, PyObject *args, PyObject *kwargs) {
    long long status;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "L", (char *[]){"status", NULL}, &status))
        return -1;
    PyObject *capsule = PyObject_GetAttrString(self, table_key);
    const cl_module *module = capsule ? PyCapsule_GetPointer(capsule, table_key) : NULL;
    Py_XDECREF(capsule);
    return module ? fill_error(self, status, describe(module, status, NULL)) : -1;
}

static void error_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs(self);
    ((PyTypeObject *)PyExc_Exception)->tp_dealloc(self);
}

/* BaseException.__setstate__ assigns each entry, so the message and the notes come back as they were. */
static PyObject *error_reduce(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    PyObject *dict = PyObject_GenericGetDict(object, NULL), *state = dict ? PyDict_Copy(dict) : NULL;
    if (state && PyDict_SetItemString(state, "args", *cl_exception_args(object)) < 0)
        Py_CLEAR(state);
    Py_XDECREF(dict);
    return state ? Py_BuildValue("O(L)N", Py_TYPE(object), ((status_error *)object)->status, state) : NULL;
}

PyTypeObject cl_status_error_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "cuda.bindings._internal._types.StatusError",
    .tp_doc = "StatusError(status)\n--\n\nBase of the exceptions that stand for a library's status code.",
    .tp_basicsize = sizeof(status_error),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_init = error_init,
    .tp_dealloc = error_dealloc,
    .tp_weaklistoffset = offsetof(status_error, weak_references),
    .tp_members = (PyMemberDef[]){{"status", T_LONGLONG, offsetof(status_error, status), 0, "The code."}, {0}},
    .tp_methods = (PyMethodDef[]){{"__reduce__", error_reduce, METH_NOARGS, CL_REDUCE_DOC}, {0}},
};

int cl_exceptions_ready(void) {
    cl_status_error_type.tp_base = (PyTypeObject *)PyExc_Exception;
    return PyType_Ready(&cl_status_error_type);
}

static PyObject *derive(const char *name, const char *doc, PyType_Slot *own_slots, PyObject *base) {
    PyType_Slot slots[] = {{doc ? Py_tp_doc : 0, (void *)doc}, {0}};
    PyType_Spec spec = {name, 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, own_slots ? own_slots : slots};
    return (PyObject *)cl_type_derive(&spec, (PyTypeObject *)base);
}

static int create_classes(cl_module *module) {
    size_t count = 0;
    while (module->errors[count].name)
        count++;
    PyObject **classes = (PyObject **)PyMem_RawCalloc(count + 1, sizeof(PyObject *));
    if (!classes) {
        PyErr_NoMemory();
        return -1;
    }
    PyObject *base = derive(module->error_name, "Base of this module's exceptions.", module->error_slots,
                            (PyObject *)&cl_status_error_type);
    PyObject *capsule = base ? PyCapsule_New(module, table_key, NULL) : NULL;
    bool failed = !capsule || PyObject_SetAttrString(base, table_key, capsule) < 0;
    Py_XDECREF(capsule);
    for (size_t i = 0; !failed && i < count; i++) {
        const cl_error *error = &module->errors[i];
        bool is_base = strcmp(error->name, module->error_name) == 0;
        failed = !(classes[i] = is_base ? Py_NewRef(base) : derive(error->name, error->doc, NULL, base));
    }
    if (failed) {
        for (size_t i = 0; i < count; i++)
            Py_XDECREF(classes[i]);
        PyMem_RawFree((void *)classes);
        Py_XDECREF(base);
        return -1;
    }
    module->error_classes = classes;
    module->error_base = base;
    return 0;
}

int cl_exceptions_add(cl_module *module, PyObject *namespace) {
    if (!module->error_base && create_classes(module) < 0)
        return -1;
    for (size_t i = 0; module->errors[i].name; i++)
        if (PyDict_SetItemString(namespace, cl_short_name(module->errors[i].name), module->error_classes[i]) < 0)
            return -1;
    return PyDict_SetItemString(namespace, cl_short_name(module->error_name), module->error_base);
}

/* The outputs that a failure may define are attributes, named after their parameters. */
static int add_outputs(cl_frame *frame, PyObject *error) {
    int outcome = 0;
    for (int i = 0; outcome == 0 && i < frame->function->count; i++) {
        const cl_parameter *parameter = &frame->function->parameters[i];
        if (!parameter->on_failure)
            continue;
        PyObject *output = cl_frame_failure_output(frame, parameter, i);
        outcome = output ? PyObject_SetAttrString(error, parameter->name, output) : -1;
        Py_XDECREF(output);
    }
    return outcome;
}

PyObject *cl_raise_status(cl_module *module, int64_t status, cl_frame *frame) {
    const cl_error *known = find_error(module, status);
    PyTypeObject *cls = (PyTypeObject *)(known ? module->error_classes[known - module->errors] : module->error_base);
    PyObject *error = cls->tp_new(cls, NULL, NULL);
    const char *function = frame ? frame->function->signature.name : NULL;
    if (error && fill_error(error, status, describe(module, status, function)) == 0 &&
        (!frame || add_outputs(frame, error) == 0)) {
        if (frame && frame->function->explain)
            frame->function->explain(frame, error);
        if (frame && module->explain)
            module->explain(frame, error);
        PyErr_SetObject((PyObject *)cls, error);
    }
    Py_XDECREF(error);
    return NULL;
}

int cl_check_status(cl_module *module, const cl_signature *signature, PyObject *const *args, Py_ssize_t nargs,
                    PyObject *kwnames, int64_t allowed) {
    static const cl_type status_type = {.name = "int", .form = CL_INTEGER, .flags = CL_SIGNED, CL_RANGE(int)};
    PyObject *object;
    cl_value status;
    if (cl_bind(signature, args, nargs, kwnames, &object) < 0)
        return -1;
    if (cl_value_from(&status_type, object, &status) < 0)
        return cl_error_at("%s() argument 'status'", signature->name);
    return !status.i || status.i == allowed || cl_raise_status(module, status.i, NULL) ? 0 : -1;
}
