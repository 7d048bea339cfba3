/* The few calls whose shape in the raising dialect is none of the engine's. */
#include "driver/hooks.h"

#include "call/kinds/kinds.h"

int cl_driver_fill_unless_empty(cl_frame *frame, cl_slot output) {
    if (frame->sizes[output.at])
        return cl_frame_invoke(frame);
    frame->status = CUDA_SUCCESS;
    return 0;
}

/* The size lies in the caller's memory, which can be read only once every argument has been checked. */
int cl_driver_dump_logs(cl_frame *frame, cl_slot buffer, const size_t *size) {
    size_t needed = 0;
    if (size)
        memcpy(&needed, (const void *)size, sizeof needed);
    return cl_check_bytes(frame->sizes[buffer.at], needed) < 0 ? cl_frame_failed(frame, buffer.at)
                                                               : cl_frame_invoke(frame);
}

static int take_iterator(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    return cl_kind_cell.take(frame, parameter, index, object);
}

/* An int also where None went in, as in cuda-bindings. */
static PyObject *give_iterator(cl_frame *frame, const cl_parameter *Py_UNUSED(parameter), int index) {
    return PyLong_FromUnsignedLong((CUlogIterator)frame->cells[index].u);
}

const cl_kind cl_kind_log_iterator = {.take = take_iterator, .give = give_iterator};
