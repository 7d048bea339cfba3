/* The Kernel class and its module: makes a Kernel, checking the signature against the real function. */
#include "kernel.h"

#include "by_value.h"
#include "errors.h"
#include "objects.h"
#include "trace.h"

static int handle_from(PyObject *object, cl_value *out) {
    static const char *const classes[] = {"CUfunction", "CUkernel", "cudaFunction_t", "cudaKernel_t"};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(classes); i++)
        if (cl_is_handle_named(object, classes[i]))
            return cl_handle_bits(object, out);
    if (!PyLong_Check(object) || PyBool_Check(object))
        return cl_refuse_type("a function or kernel handle, or an int", object);
    return cl_integer_from(&cl_type_address, object, out);
}

static int bind_context(cl_kernel *self) {
    if (CL_DRIVER(cuCtxGetCurrent, &self->context) < 0)
        return -1;
    if (!self->context)
        return cl_refuse(PyExc_RuntimeError, "no CUDA context is current: make the function's context current first");
    return CL_DRIVER(cuCtxGetDevice, &self->device);
}

/* An int does not say whether it is a function or a kernel, but the driver tells them apart. */
static int bind_function(cl_kernel *self, void *handle) {
    const char *name = NULL;
    self->function = handle;
    int status = CL_DRIVER_STATUS(cuFuncGetName, &name, self->function), limit = 0;
    if (status == CUDA_ERROR_INVALID_HANDLE) {
        if (CL_DRIVER(cuKernelGetFunction, &self->function, handle) < 0)
            return -1;
        status = CL_DRIVER_STATUS(cuFuncGetName, &name, self->function);
    }
    if (cl_driver_check("cuFuncGetName", status) < 0 ||
        CL_DRIVER(cuFuncGetAttribute, &limit, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, self->function) < 0)
        return -1;
    self->shared_limit = (unsigned)limit;
    self->name = PyUnicode_FromFormat("%s", name ? name : "kernel");
    return self->name ? 0 : -1;
}

static int place_parameter(cl_kernel *self, Py_ssize_t index, size_t size) {
    cl_kernel_parameter *parameter = &self->parameters.items[index];
    if (parameter->size && parameter->size != size)
        return cl_refuse(PyExc_TypeError, "parameter %zd of %U has %zu bytes, but the signature's %R has %u", index + 1,
                         self->name, size, parameter->label, parameter->size);
    parameter->size = (uint32_t)size;
    parameter->offset = (uint32_t)self->block_size;
    self->block_size += (size + sizeof(cl_value) - 1) / sizeof(cl_value) * sizeof(cl_value);
    return 0;
}

static int ask_parameter(const cl_kernel *self, Py_ssize_t index, size_t *size) {
    size_t offset;
    return CL_DRIVER_STATUS(cuFuncGetParamInfo, self->function, (size_t)index, &offset, size);
}

static int check_parameters(cl_kernel *self) {
    /* The driver refuses the first index past the end. No kernel has more than 32 KB of parameters. */
    Py_ssize_t count = 0;
    size_t size = 0;
    int status;
    while ((status = ask_parameter(self, count, &size)) == CUDA_SUCCESS && count <= INT16_MAX)
        count++;
    if (status != CUDA_ERROR_INVALID_VALUE && cl_driver_check("cuFuncGetParamInfo", status) < 0)
        return -1;
    if (count != self->parameters.count)
        return cl_refuse(PyExc_TypeError, "%U has %zd parameters, but the signature has %zd", self->name, count,
                         self->parameters.count);
    for (Py_ssize_t i = 0; i < count; i++)
        if (cl_driver_check("cuFuncGetParamInfo", ask_parameter(self, i, &size)) < 0 ||
            place_parameter(self, i, size) < 0)
            return -1;
    return 0;
}

static int fill(cl_kernel *self, PyObject *function, PyObject *signature) {
    cl_value handle = {0};
    if (cl_parameters_parse(signature, &self->parameters) < 0 || handle_from(function, &handle) < 0)
        return -1;
    if (!handle.p)
        return cl_refuse(PyExc_ValueError, "the function's handle is null");
    return bind_context(self) < 0 || bind_function(self, handle.p) < 0 ? -1 : check_parameters(self);
}

static PyObject *launch_traced(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    return cl_trace_call(((cl_kernel *)self)->name, cl_kernel_launch, self, args, nargsf, kwnames);
}

static PyObject *kernel_new(PyTypeObject *cls, PyObject *args, PyObject *kwargs) {
    PyObject *function, *signature, *owner = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "OU|$O:Kernel", (char *[]){"function", "signature", "owner", NULL},
                                     &function, &signature, &owner))
        return NULL;
    cl_kernel *self = (cl_kernel *)cls->tp_alloc(cls, 0);
    if (!self)
        return NULL;
    self->call = cl_tracing ? launch_traced : cl_kernel_launch;
    self->owner = Py_NewRef(owner);
    if (fill(self, function, signature) < 0) {
        cl_error_at("Kernel()");
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

/* There is no tp_clear: the code must stay loaded while the Kernel can be called, and a cycle has other links. */
static int kernel_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((cl_kernel *)self)->owner);
    return 0;
}

static void kernel_dealloc(PyObject *object) {
    cl_kernel *self = (cl_kernel *)object;
    PyObject_GC_UnTrack(object);
    PyObject_ClearWeakRefs(object);
    cl_parameters_release(&self->parameters);
    Py_XDECREF(self->name);
    Py_XDECREF(self->owner);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *get_signature(PyObject *self, void *Py_UNUSED(closure)) {
    return cl_parameters_text(&((cl_kernel *)self)->parameters);
}

static PyObject *kernel_repr(PyObject *object) {
    const cl_kernel *self = (cl_kernel *)object;
    PyObject *signature = get_signature(object, NULL);
    PyObject *text = signature
                         ? PyUnicode_FromFormat("<Kernel %V(%U) on device %d>", self->name, "", signature, self->device)
                         : NULL;
    Py_XDECREF(signature);
    return text;
}

static PyTypeObject kernel_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean.Kernel",
    .tp_doc = "Kernel(function, signature, *, owner=None)\n--\n\n"
              "A CUDA function whose launches are checked against a signature such as 'f32, const *f32, *f32, u64'.\n\n"
              "Launch it with kernel(grid, block, *arguments, stream=None, shared=0, cluster=None,\n"
              "cooperative=False, programmatic=False). It belongs to the context that is current when it is\n"
              "made, and keeps `owner` alive.",
    .tp_basicsize = sizeof(cl_kernel),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = kernel_new,
    .tp_dealloc = kernel_dealloc,
    .tp_traverse = kernel_traverse,
    .tp_repr = kernel_repr,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(cl_kernel, call),
    .tp_weaklistoffset = offsetof(cl_kernel, weak_references),
    .tp_members =
        (PyMemberDef[]){
            {"name", T_OBJECT_EX, offsetof(cl_kernel, name), READONLY, "The function's name in the compiled code."},
            {"device", T_INT, offsetof(cl_kernel, device), READONLY, "The number of the device that it runs on."},
            {"function", T_ULONG, offsetof(cl_kernel, function), READONLY, "The CUfunction, as an int."},
            {0},
        },
    .tp_getset = (PyGetSetDef[]){{"signature", get_signature, NULL, "The signature, evenly spaced."}, {0}},
};

static int execute(PyObject *module) {
    PyObject *engine = PyImport_ImportModule("culean._engine"); /* which settles cl_tracing */
    if (!engine)
        return -1;
    Py_DECREF(engine);
    return PyModule_AddType(module, &kernel_type);
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "culean._launch",
    .m_doc = "Checked kernel launches.",
    .m_slots = (PyModuleDef_Slot[]){{Py_mod_exec, (void *)execute}, CL_MODULE_SLOTS},
};

PyMODINIT_FUNC PyInit__launch(void) { return PyModuleDef_Init(&definition); }
