/* The symbol calls. Python has no host-side symbol, so one is named by its library or module and its name. */
#include "runtime/hooks.h"

#include "call/kinds/kinds.h"
#include "structs/arrays.h"
#include "values/errors.h"
#include "values/values.h"

typedef struct {
    void *owner;
    bool is_module;
    const char *name;
} named_symbol;

static bool is_class(const cl_type *type, const char *name) { return strcmp(cl_short_name(type->name), name) == 0; }

/* An int is a library, since the runtime has no modules. */
static int owner_from(PyObject *object, named_symbol *symbol) {
    const cl_type *type = cl_is_handle(object) ? ((cl_handle *)object)->type : NULL;
    symbol->is_module = type && is_class(type, "CUmodule");
    if (type ? !symbol->is_module && !is_class(type, "CUlibrary") && !is_class(type, "cudaLibrary_t")
             : !PyIndex_Check(object))
        return cl_refuse_type("a cudaLibrary_t, a CUlibrary, a CUmodule or the int of a library", object);
    cl_value value;
    if (cl_value_from(&cl_type_address, object, &value) < 0)
        return -1;
    symbol->owner = value.p;
    return 0;
}

static int take_symbol(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index, PyObject *object) {
    if (!PyTuple_Check(object) && !PyList_Check(object))
        return cl_refuse_type("(library or module, name)", object);
    PyObject *pair = cl_sequence_snapshot(&frame->arena, object);
    if (!pair)
        return -1;
    if (PyTuple_GET_SIZE(pair) != 2)
        return cl_refuse(PyExc_TypeError, "expected (library or module, name), got %zd items", PyTuple_GET_SIZE(pair));
    named_symbol *symbol = frame->cells[index].p = cl_arena_allocate(&frame->arena, sizeof *symbol);
    cl_span name;
    if (!symbol || owner_from(PyTuple_GET_ITEM(pair, 0), symbol) < 0 ||
        cl_text_from(&frame->arena, PyTuple_GET_ITEM(pair, 1), 0, &name) < 0)
        return -1;
    symbol->name = name.address;
    return 0;
}

/* ---- Finding a symbol. Where the driver answers, its statuses have the runtime's numbers. ---- */

static int find_variable(cl_frame *frame, const named_symbol *symbol, cl_value *address, size_t *size) {
    __auto_type in_module = symbol->is_module ? CL_FUNCTION(driver, cuModuleGetGlobal) : NULL;
    __auto_type in_library = symbol->is_module ? NULL : CL_FUNCTION(runtime, cudaLibraryGetGlobal);
    if (!in_module && !in_library)
        return -1;
    CUdeviceptr found = 0;
    PyThreadState *thread = PyEval_SaveThread();
    if (in_module) {
        frame->status = in_module(&found, size, symbol->owner, symbol->name);
        address->u = found;
    } else {
        frame->status = in_library(&address->p, size, symbol->owner, symbol->name);
    }
    PyEval_RestoreThread(thread);
    return frame->status != 0;
}

static int check_direction(const cl_parameter *parameter, int64_t direction) {
    bool is_destination = parameter->flags & CL_WRITTEN;
    if (direction == cudaMemcpyDefault || direction == cudaMemcpyDeviceToDevice ||
        direction == (is_destination ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost))
        return 0;
    return cl_refuse(PyExc_ValueError, "expected a kind that copies %s the device, got %lld",
                     is_destination ? "to" : "from", (long long)direction);
}

static int prepare_variable(cl_frame *frame, const cl_parameter *parameter, int index) {
    const named_symbol *symbol = frame->cells[index].p;
    bool is_copy = parameter->length;
    if (is_copy && check_direction(parameter, frame->values[parameter->second].i) < 0)
        return -1;
    size_t size = 0;
    int outcome = find_variable(frame, symbol, &frame->values[index], &size);
    frame->sizes[index] = size;
    if (outcome || !is_copy)
        return outcome;
    uint64_t end = parameter->length(frame->values);
    if (end > size)
        return cl_refuse(PyExc_ValueError, "expected offset + count to be at most %zu, the size of %s, got %llu", size,
                         symbol->name, (unsigned long long)end);
    frame->values[index].u += frame->values[parameter->other].u;
    return 0;
}

const cl_kind cl_kind_variable = {.take = take_symbol, .prepare = prepare_variable};

static int function_in_module(cl_frame *frame, const named_symbol *symbol, CUfunction *function) {
    __auto_type find = CL_FUNCTION(driver, cuModuleGetFunction);
    if (!find)
        return -1;
    PyThreadState *thread = PyEval_SaveThread();
    frame->status = find(function, symbol->owner, symbol->name);
    PyEval_RestoreThread(thread);
    return frame->status != 0;
}

static int function_in_library(cl_frame *frame, const named_symbol *symbol, CUfunction *function) {
    __auto_type find = CL_FUNCTION(runtime, cudaLibraryGetKernel);
    __auto_type inspect = find ? CL_FUNCTION(runtime, cudaFuncGetAttributes) : NULL;
    __auto_type convert = inspect ? CL_FUNCTION(driver, cuKernelGetFunction) : NULL;
    if (!convert)
        return -1;
    cudaKernel_t kernel;
    PyThreadState *thread = PyEval_SaveThread();
    /* Asking for the attributes has the runtime make its context current, which the driver needs. */
    if ((frame->status = find(&kernel, symbol->owner, symbol->name)) == cudaSuccess &&
        (frame->status = inspect(&(struct cudaFuncAttributes){0}, kernel)) == cudaSuccess)
        frame->status = convert(function, kernel);
    PyEval_RestoreThread(thread);
    return frame->status != 0;
}

static int prepare_function(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index) {
    const named_symbol *symbol = frame->cells[index].p;
    CUfunction function = NULL;
    int outcome = (symbol->is_module ? function_in_module : function_in_library)(frame, symbol, &function);
    frame->values[index].p = function;
    return outcome;
}

const cl_kind cl_kind_function_symbol = {.take = take_symbol, .prepare = prepare_function};

int cl_runtime_give_symbol(cl_frame *frame) {
    frame->cells[0] = frame->values[1];
    return 0;
}

int cl_runtime_give_symbol_size(cl_frame *frame) {
    frame->cells[0].u = frame->sizes[1];
    return 0;
}

/* ---- Copies. Each has destination, source, count, offset and kind in a row; its twin lacks the offset. ---- */

#define COPY_AT(values, first)                                                                                         \
    (values)[first].p, (values)[(first) + 1].p, (values)[(first) + 2].u, (enum cudaMemcpyKind)(values)[(first) + 4].i

#define DEFINE_HOOK(hook, twin, ...)                                                                                   \
    static int64_t call_##twin(void *address, const cl_value *values) {                                                \
        return ((__typeof__(&(twin)))address)(__VA_ARGS__);                                                            \
    }                                                                                                                  \
    int hook(cl_frame *frame) { return cl_runtime_call(frame, CL_SYMBOL(runtime, twin), call_##twin); }

DEFINE_HOOK(cl_runtime_copy_variable, cudaMemcpy, COPY_AT(values, 0))
DEFINE_HOOK(cl_runtime_copy_variable_async, cudaMemcpyAsync, COPY_AT(values, 0), values[5].p)
DEFINE_HOOK(cl_runtime_add_variable_node, cudaGraphAddMemcpyNode1D, values[0].p, values[1].p, values[2].p, values[3].u,
            COPY_AT(values, 4))
DEFINE_HOOK(cl_runtime_set_variable_node, cudaGraphMemcpyNodeSetParams1D, values[0].p, COPY_AT(values, 1))
DEFINE_HOOK(cl_runtime_update_variable_node, cudaGraphExecMemcpyNodeSetParams1D, values[0].p, values[1].p,
            COPY_AT(values, 2))
