/* The Kernel class and its module: makes and copies Kernels, checking the signature against the real function. */
#include "launch/launch.h"

#include "launch/batch/batch.h"
#include "launch/batch/slots.h"
#include "launch/by_value.h"
#include "launch/entries.h"
#include "launch/facts.h"
#include "launch/objects.h"
#include "values/errors.h"

static PyTypeObject kernel_type;

/* ---- Making one ---- */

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
    CUfunction function = handle;
    int status = CL_DRIVER_STATUS(cuFuncGetName, &name, function), limit = 0;
    if (status == CUDA_ERROR_INVALID_HANDLE) {
        if (CL_DRIVER(cuKernelGetFunction, &function, handle) < 0)
            return -1;
        status = CL_DRIVER_STATUS(cuFuncGetName, &name, function);
    }
    if (cl_driver_check("cuFuncGetName", status) < 0 ||
        CL_DRIVER(cuFuncGetAttribute, &limit, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function) < 0)
        return -1;
    self->handle = function;
    if (self->device < CL_KNOWN_DEVICES)
        self->limits[self->device].shared = (unsigned)limit;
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
    self->block_size += parameter->length ? sizeof(cl_extent) : 0;
    return 0;
}

static int ask_parameter(CUfunction function, Py_ssize_t index, size_t *size) {
    size_t offset;
    return CL_DRIVER_STATUS(cuFuncGetParamInfo, function, (size_t)index, &offset, size);
}

static int check_count(const cl_kernel *self, Py_ssize_t count) {
    if (count == self->parameters.count)
        return 0;
    return cl_refuse(PyExc_TypeError, "%U has %zd parameters, but the signature has %zd", self->name, count,
                     self->parameters.count);
}

static int check_parameters(cl_kernel *self) {
    CUfunction function;
    if (cl_kernel_function(self, &function) < 0)
        return -1;
    /* The driver refuses the first index past the end. No kernel has more than 32 KB of parameters. */
    Py_ssize_t count = 0;
    size_t size = 0;
    int status;
    while ((status = ask_parameter(function, count, &size)) == CUDA_SUCCESS && count <= INT16_MAX)
        count++;
    if (status != CUDA_ERROR_INVALID_VALUE && cl_driver_check("cuFuncGetParamInfo", status) < 0)
        return -1;
    if (check_count(self, count) < 0)
        return -1;
    for (Py_ssize_t i = 0; i < count; i++)
        if (cl_driver_check("cuFuncGetParamInfo", ask_parameter(function, i, &size)) < 0 ||
            place_parameter(self, i, size) < 0)
            return -1;
    return 0;
}

/* For a copy, which has its original's word for the sizes and so needs no driver. */
static int restore_parameters(cl_kernel *self, PyObject *sizes) {
    static const cl_type size_type = {"a parameter's size", CL_RANGE(uint16_t)};
    if (check_count(self, PyTuple_GET_SIZE(sizes)) < 0)
        return -1;
    for (Py_ssize_t i = 0; i < self->parameters.count; i++) {
        cl_value size;
        if (cl_integer_from(&size_type, PyTuple_GET_ITEM(sizes, i), &size) < 0 || place_parameter(self, i, size.u) < 0)
            return -1;
    }
    return 0;
}

static int fill(cl_kernel *self, PyObject *function, PyObject *signature) {
    cl_value handle = {};
    if (cl_parameters_parse(signature, &self->parameters) < 0 || handle_from(function, &handle) < 0)
        return -1;
    if (!handle.p)
        return cl_refuse(PyExc_ValueError, "the function's handle is null");
    return bind_context(self) < 0 || bind_function(self, handle.p) < 0 ? -1 : check_parameters(self);
}

static cl_kernel *allocate(PyObject *owner) {
    cl_kernel *self = (cl_kernel *)kernel_type.tp_alloc(&kernel_type, 0);
    if (self) {
        self->call = cl_kernel_call;
        self->owner = Py_NewRef(owner);
    }
    return self;
}

static PyObject *kernel_new(PyTypeObject *Py_UNUSED(cls), PyObject *args, PyObject *kwargs) {
    PyObject *function, *signature, *owner = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "OU|$O:Kernel", (char *[]){"function", "signature", "owner", NULL},
                                     &function, &signature, &owner))
        return NULL;
    cl_kernel *self = allocate(owner);
    if (self && fill(self, function, signature) < 0) {
        cl_error_at("Kernel()");
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

/* With `sizes` it makes a copy, which loads nothing until it is used. Without, a context is current. */
static PyObject *make_for_program(PyObject *program, PyObject *name, PyObject *signature, PyObject *sizes, int device) {
    cl_kernel *self = allocate(program);
    if (!self)
        return NULL;
    self->name = Py_NewRef(name);
    self->device = device;
    if (!sizes && cl_kernel_load(self) < 0) {
        Py_CLEAR(self);
    } else if (cl_parameters_parse(signature, &self->parameters) < 0 ||
               (sizes ? restore_parameters(self, sizes) < 0
                      : CL_DRIVER(cuCtxGetDevice, &self->device) < 0 || check_parameters(self) < 0)) {
        cl_error_at("kernel(%R)", name);
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static PyObject *program_kernel(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *program, *name, *signature, *sizes = NULL;
    if (!PyArg_ParseTuple(args, "OUU|O!:program_kernel", &program, &name, &signature, &PyTuple_Type, &sizes))
        return NULL;
    return make_for_program(program, name, signature, sizes, 0);
}

/* ---- Copies ---- */

static PyObject *sizes_of(const cl_kernel *self) {
    PyObject *sizes = PyTuple_New(self->parameters.count);
    for (Py_ssize_t i = 0; sizes && i < self->parameters.count; i++) {
        PyObject *size = PyLong_FromLong(self->parameters.items[i].size);
        if (size)
            PyTuple_SET_ITEM(sizes, i, size);
        else
            Py_CLEAR(sizes);
    }
    return sizes;
}

/* The device is left out, since another process may number its devices otherwise. */
static PyObject *kernel_reduce(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    const cl_kernel *self = (cl_kernel *)object;
    if (self->context)
        return PyErr_Format(
            PyExc_TypeError,
            "cannot pickle the Kernel %U: its handle means nothing in another process. Take it from a Program",
            self->name);
    PyObject *make = cl_import("culean._launch", "program_kernel");
    PyObject *signature = make ? cl_parameters_text(&self->parameters) : NULL,
             *sizes = signature ? sizes_of(self) : NULL;
    PyObject *reduced = sizes ? Py_BuildValue("O(OOOO)", make, self->owner, self->name, signature, sizes) : NULL;
    Py_XDECREF(sizes);
    Py_XDECREF(signature);
    Py_XDECREF(make);
    return reduced;
}

/* Nothing about a Kernel can be changed, so it is its own shallow copy, as a function is. */
static PyObject *kernel_copy(PyObject *self, PyObject *Py_UNUSED(ignored)) { return Py_NewRef(self); }

static PyObject *kernel_deepcopy(PyObject *object, PyObject *memo) {
    const cl_kernel *self = (cl_kernel *)object;
    if (self->context)
        return Py_NewRef(object);
    PyObject *deepcopy = cl_import("copy", "deepcopy");
    PyObject *program = deepcopy ? PyObject_CallFunctionObjArgs(deepcopy, self->owner, memo, NULL) : NULL;
    PyObject *signature = program ? cl_parameters_text(&self->parameters) : NULL,
             *sizes = signature ? sizes_of(self) : NULL;
    PyObject *copy = sizes ? make_for_program(program, self->name, signature, sizes, self->device) : NULL;
    Py_XDECREF(sizes);
    Py_XDECREF(signature);
    Py_XDECREF(program);
    Py_XDECREF(deepcopy);
    return copy;
}

/* ---- The class ---- */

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
    Py_XDECREF(self->graph_key);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *get_signature(PyObject *self, void *Py_UNUSED(closure)) {
    return cl_parameters_text(&((cl_kernel *)self)->parameters);
}

static PyObject *kernel_repr(PyObject *object) {
    const cl_kernel *self = (cl_kernel *)object;
    PyObject *signature = get_signature(object, NULL);
    PyObject *text = !signature ? NULL
                     : self->context
                         ? PyUnicode_FromFormat("<Kernel %V(%U) on device %d>", self->name, "", signature, self->device)
                         : PyUnicode_FromFormat("<Kernel %V(%U)>", self->name, "", signature);
    Py_XDECREF(signature);
    return text;
}

// NOLINTNEXTLINE(performance-no-int-to-ptr)
#define FACT(name, attribute, doc) {name, cl_kernel_get_attribute, NULL, doc, (void *)CU_FUNC_ATTRIBUTE_##attribute}

static PyTypeObject kernel_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean.Kernel",
    .tp_doc = "Kernel(function, signature, *, owner=None)\n--\n\n"
              "A CUDA function whose launches are checked against a signature such as 'f32, const *f32, *f32, u64'.\n\n"
              "Launch it with kernel(grid, block, *arguments, stream=None, shared=0, cluster=None,\n"
              "cooperative=False, programmatic=False). One that is made from a handle belongs to the context\n"
              "that is current then, and keeps `owner` alive. A Program's runs in any context.",
    .tp_basicsize = sizeof(cl_kernel),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = kernel_new,
    .tp_dealloc = kernel_dealloc,
    .tp_traverse = kernel_traverse,
    .tp_repr = kernel_repr,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(cl_kernel, call),
    .tp_weaklistoffset = offsetof(cl_kernel, weak_references),
    .tp_methods =
        (PyMethodDef[]){
            {"occupancy", CL_METHOD(cl_kernel_occupancy), METH_VARARGS | METH_KEYWORDS,
             "occupancy($self, /, threads, shared=0)\n--\n\n"
             "How many blocks of this many threads and bytes of dynamic shared memory a multiprocessor runs at once."},
            {"_launch", CL_METHOD(cl_kernel_launch_now), CL_FAST},
            {"__reduce__", kernel_reduce, METH_NOARGS},
            {"__copy__", kernel_copy, METH_NOARGS},
            {"__deepcopy__", kernel_deepcopy, METH_O},
            {0},
        },
    .tp_members =
        (PyMemberDef[]){
            {"name", T_OBJECT_EX, offsetof(cl_kernel, name), READONLY,
             "The name that the Program was asked for, or that of the handle's function."},
            {0},
        },
    .tp_getset =
        (PyGetSetDef[]){
            {"signature", get_signature, NULL, "The signature, evenly spaced."},
            {"device", cl_kernel_get_device, NULL,
             "The number of the device on which this thread would launch it without arrays."},
            {"function", cl_kernel_get_function, NULL, "The CUfunction in the context of such a launch, as an int."},
            FACT("registers", NUM_REGS, "How many registers each thread uses."),
            FACT("shared", SHARED_SIZE_BYTES, "The bytes of static shared memory in each block."),
            FACT("local", LOCAL_SIZE_BYTES, "The bytes of local memory, such as spilled registers, for each thread."),
            FACT("max_threads", MAX_THREADS_PER_BLOCK, "The most threads that a block can have."),
            {"_graph_key", cl_kernel_get_graph_key},
            {0},
        },
};

/* ---- The module ---- */

static PyObject *parse_signature(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *text;
    cl_kernel_parameters parameters = {};
    bool is_parsed = PyArg_ParseTuple(args, "U", &text) && cl_parameters_parse(text, &parameters) == 0;
    PyObject *parts = is_parsed ? cl_parameters_parts(&parameters) : NULL;
    cl_parameters_release(&parameters);
    return parts;
}

/* Only code that looks the method up gets this one. A call goes by the class's slot, which stays. */
static int show_call_in_python(void) {
    PyObject *call = cl_import("culean._graphs", "call");
    int outcome = call ? PyDict_SetItemString(cl_type_namespace(&kernel_type), "__call__", call) : -1;
    Py_XDECREF(call);
    PyType_Modified(&kernel_type);
    return outcome;
}

static int fill_module(cl_served *Py_UNUSED(served), PyObject *module) {
    static PyMethodDef methods[] = {
        {"program_kernel", program_kernel, METH_VARARGS, "Makes a Program's Kernel. Pickles name this function."},
        {"parse_signature", parse_signature, METH_VARARGS, "The parts of each parameter."},
        {"work_on_array", cl_work_on_array, METH_VARARGS, "Calls a function where a launch on the array would run."},
        {0},
    };
    return cl_objects_ready() < 0 || PyModule_AddType(module, &kernel_type) < 0 ||
                   PyModule_AddType(module, &cl_batch_type) < 0 || PyModule_AddType(module, &cl_slot_type) < 0 ||
                   PyModule_AddFunctions(module, methods) < 0
               ? -1
               : show_call_in_python();
}

cl_served cl_module_launch = {"culean._launch", fill_module};
