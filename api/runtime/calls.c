/* The runtime's irregular arguments, apart from copies and symbols. */
#include "runtime/hooks.h"

#include "call/kinds/kinds.h"
#include "modules/module.h"
#include "structs/arrays.h"
#include "structs/structs.h"
#include "values/errors.h"
#include "values/values.h"

static int take_dimensions(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    if (cl_is_struct(object))
        return cl_kind_struct.take(frame, parameter, index, object);
    PyObject *const *items = &object;
    Py_ssize_t count = 1;
    if (!PyLong_Check(object) && PySequence_Check(object)) {
        PyObject *tuple = cl_sequence_snapshot(&frame->arena, object);
        if (!tuple)
            return -1;
        items = PySequence_Fast_ITEMS(tuple);
        count = PyTuple_GET_SIZE(tuple);
        if (count < 1 || count > 3)
            return cl_refuse(PyExc_ValueError, "expected one to three dimensions, got %zd", count);
    }
    cl_value sizes[] = {{1}, {1}, {1}};
    for (Py_ssize_t i = 0; i < count; i++)
        if (cl_value_from(parameter->type->members[i].type, items[i], &sizes[i]) < 0)
            return -1;
    dim3 *dimensions = frame->values[index].p = cl_arena_allocate(&frame->arena, sizeof(dim3));
    if (!dimensions)
        return -1;
    *dimensions = (dim3){(unsigned)sizes[0].u, (unsigned)sizes[1].u, (unsigned)sizes[2].u};
    return 0;
}

const cl_kind cl_kind_dimensions = {.take = take_dimensions};

const cl_kind cl_kind_later = {.take = cl_take_later};

static int prepare_attribute(cl_frame *frame, const cl_parameter *parameter, int index) {
    return cl_kind_attribute_out.prepare(frame, parameter, index);
}

static const cl_type *_Atomic number_type, *_Atomic fabric_type;

int cl_runtime_finish(PyObject *Py_UNUSED(module)) {
    number_type = cl_module_type(&cl_module_driver, "cuuint64_t");
    fabric_type = cl_module_type(&cl_module_driver, "CUmemFabricHandle");
    return 0;
}

static PyObject *give_attribute(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index) {
    const cl_type *type = frame->cells[index].p;
    if (type->form == CL_STRUCT)
        type = fabric_type;
    else if (type->form == CL_INTEGER && type->size == sizeof(cuuint64_t))
        type = number_type;
    return cl_copy_to(type, frame->values[index].p);
}

const cl_kind cl_kind_driver_attribute_out = {.prepare = prepare_attribute, .give = give_attribute};

/* The pointer goes in as a member, so that the struct keeps a buffer alive and knows its size. */
int cl_runtime_make_pitched_pointer(cl_frame *frame, cl_slot pointer, cl_slot result) {
    static_assert(offsetof(struct cudaPitchedPtr, ptr) == 0, "the pointer is the first member");
    frame->values[pointer.at].p = NULL;
    if (cl_frame_invoke(frame) < 0)
        return -1;
    const cl_member *member = frame->function->parameters[result.at].type->members;
    int outcome = member->access->set(frame->objects[result.at], frame->objects[pointer.at], (void *)member);
    return outcome < 0 ? cl_frame_failed(frame, pointer.at) : 0;
}

/* The header does not say that cudart copies the struct, so it gets one that lives as long as the graph. */
int cl_runtime_begin_recapture(cl_frame *frame, CUgraph graph, cl_slot callback) {
    int index = callback.at;
    if (frame->objects[index]) {
        size_t size = frame->function->parameters[index].type->size;
        void *copy = cl_frame_retain(frame, frame->objects[index]) < 0
                         ? NULL
                         : cl_arena_allocate(cl_frame_lasting_arena(frame), size);
        if (!copy)
            return -1;
        frame->values[index].p = memcpy(copy, frame->values[index].p, size);
    }
    return cl_driver_begin_recapture(frame, graph);
}
