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

/* Returns as cl_kind.prepare does. */
static int answered(cl_frame *frame, int status) {
    return status == CL_NOT_LOADED ? -1 : (frame->status = status) != 0;
}

static int find_variable(cl_frame *frame, const named_symbol *symbol, cl_value *address, size_t *size) {
    if (!symbol->is_module)
        return answered(frame,
                        CL_STATUS(runtime, cudaLibraryGetGlobal, &address->p, size, symbol->owner, symbol->name));
    CUdeviceptr found = 0;
    int status = CL_STATUS(driver, cuModuleGetGlobal, &found, size, symbol->owner, symbol->name);
    address->u = found;
    return answered(frame, status);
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

static int find_function(const named_symbol *symbol, CUfunction *function) {
    if (symbol->is_module)
        return CL_STATUS(driver, cuModuleGetFunction, function, symbol->owner, symbol->name);
    cudaKernel_t kernel = NULL;
    int status = CL_STATUS(runtime, cudaLibraryGetKernel, &kernel, symbol->owner, symbol->name);
    /* Asking for the attributes has the runtime make its context current, which the driver needs. */
    status = status ? status : CL_STATUS(runtime, cudaFuncGetAttributes, &(struct cudaFuncAttributes){}, kernel);
    return status ? status : CL_STATUS(driver, cuKernelGetFunction, function, kernel);
}

static int prepare_function(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index) {
    const named_symbol *symbol = frame->cells[index].p;
    CUfunction function = NULL;
    int outcome = answered(frame, find_function(symbol, &function));
    frame->values[index].p = function;
    return outcome;
}

const cl_kind cl_kind_function_symbol = {.take = take_symbol, .prepare = prepare_function};
