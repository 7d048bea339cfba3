/* A cuDLA module's attributes, and check_status. */
#include "cudla/hooks.h"

#include "call/exceptions.h"
#include "modules/module.h"
#include "structs/arrays.h"
#include "values/errors.h"

/* For each attribute, the one that counts its descriptors. A count has itself. */
static const cudlaModuleAttributeType counters[] = {
    [CUDLA_NUM_INPUT_TENSORS] = CUDLA_NUM_INPUT_TENSORS,
    [CUDLA_INPUT_TENSOR_DESCRIPTORS] = CUDLA_NUM_INPUT_TENSORS,
    [CUDLA_NUM_OUTPUT_TENSORS] = CUDLA_NUM_OUTPUT_TENSORS,
    [CUDLA_OUTPUT_TENSOR_DESCRIPTORS] = CUDLA_NUM_OUTPUT_TENSORS,
    [CUDLA_NUM_OUTPUT_TASK_STATISTICS] = CUDLA_NUM_OUTPUT_TASK_STATISTICS,
    [CUDLA_OUTPUT_TASK_STATISTICS_DESCRIPTORS] = CUDLA_NUM_OUTPUT_TASK_STATISTICS,
};

/* Leaves the count in `sizes`, and the descriptors or NULL in `cells`. */
int cl_cudla_get_attribute(cl_frame *frame, cl_slot selector, cl_slot attribute) {
    cl_value asked = frame->values[selector.at], *cell = &frame->cells[attribute.at];
    if (asked.u >= Py_ARRAY_LENGTH(counters)) {
        cl_refuse(PyExc_ValueError, "expected a ModuleAttributeType, got %lld", (long long)asked.i);
        return cl_frame_failed(frame, selector.at);
    }
    cudlaModuleAttribute *answer = frame->values[attribute.at].p = cl_arena_zeroed(&frame->arena, sizeof *answer);
    frame->values[selector.at].u = counters[asked.u];
    if (!answer || cl_frame_invoke(frame) < 0)
        return -1;
    uint64_t count = frame->sizes[attribute.at] = answer->numInputTensors;
    cell->p = NULL;
    if (frame->status || counters[asked.u] == asked.u)
        return 0;
    frame->values[selector.at] = asked;
    cell->p = cl_arena_zeroed(&frame->arena, cl_room(frame->function->parameters[attribute.at].type, count));
    return (answer->inputTensorDesc = cell->p) ? cl_frame_invoke(frame) : -1;
}

static PyObject *give_attribute(cl_frame *frame, const cl_parameter *parameter, int index) {
    const cl_type list = {.form = CL_ARRAY, .item = parameter->type};
    return frame->cells[index].p ? cl_array_to(&list, frame->cells[index].p, frame->sizes[index])
                                 : PyLong_FromUnsignedLongLong(frame->sizes[index]);
}

const cl_kind cl_kind_cudla_attribute = {.give = give_attribute};

static PyObject *check_status(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    CL_SIGNATURE(signature, "check_status", 1, "status");
    return cl_check_status(&cl_module_cudla, &signature, args, nargs, kwnames, 0) < 0 ? NULL : Py_NewRef(Py_None);
}

PyMethodDef cl_cudla_methods[] = {
    {"check_status", CL_METHOD(check_status), CL_FAST,
     "check_status($module, /, status)\n--\n\nRaises CudlaError for any status but success."},
    {0},
};
