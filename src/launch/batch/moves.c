/* Works out the arguments of the kernel in culean._moves. */
#include "launch/batch/moves.h"

#include "launch/by_value.h"
#include "values/pointers.h"

enum { DESTINATION, SOURCE, BYTES, PATTERN };
constexpr unsigned THREADS = 256;
constexpr unsigned MOST_BLOCKS = 2048;
constexpr unsigned PATTERN_SIZE = 16;

cl_kernel *cl_move_kernel(void) {
    static PyObject *_Atomic slot;
    return (cl_kernel *)(slot ? slot : cl_publish(&slot, cl_import("culean._moves", "kernel")));
}

/* Sixteen bytes of copies of the value. */
static int pattern_from(const cl_element *element, PyObject *value, char *pattern) {
    cl_value cells[2] = {};
    if (!element || element->passing == CL_PASS_POINTER) {
        if (cl_integer_from(&(cl_type){"0", CL_RANGE(uint8_t)}, value, cells) < 0 || cells->u) {
            PyErr_Clear();
            return cl_refuse(PyExc_ValueError, "value: an array of this type can be filled only with the int 0");
        }
    } else if (cl_by_value(&(cl_kernel_parameter){element, element->passing}, value, cells) < 0) {
        return cl_error_at("value");
    }
    for (size_t i = 0; i < PATTERN_SIZE; i++)
        pattern[i] = ((char *)cells)[element ? i % element->type.size : 0];
    return 0;
}

static int check_copy(cl_value *to, cl_value *from) {
    const cl_extent *target = cl_extent_of(to), *source = cl_extent_of(from);
    if (source->bits == CL_UNKNOWN)
        return cl_refuse(PyExc_TypeError, "source: expected an array, whose size can be checked");
    if (target->element && source->element && target->element != source->element)
        return cl_refuse(PyExc_TypeError, "the destination is an array of %s, but the source one of %s",
                         target->element->type.name, source->element->type.name);
    if (target->bits != source->bits)
        return cl_refuse(PyExc_ValueError, "the destination has %llu bytes, but the source has %llu",
                         (unsigned long long)target->bits / 8, (unsigned long long)source->bits / 8);
    if (to->u != from->u && Py_MAX(to->u, from->u) - Py_MIN(to->u, from->u) < target->bits / 8)
        return cl_refuse(PyExc_ValueError, "the destination and the source overlap");
    return 0;
}

int cl_move_settle(cl_recording *recording, cl_entry *entry, PyObject *value) {
    cl_value *to = cl_entry_cell(recording, entry, DESTINATION);
    const cl_extent *extent = cl_extent_of(to);
    if (extent->bits == CL_UNKNOWN)
        return cl_refuse(PyExc_TypeError, "destination: expected an array, whose size can be checked");
    if (extent->bits % 8)
        return cl_refuse(PyExc_ValueError, "destination: the array ends inside a byte");
    if ((entry->kind == CL_ENTRY_COPY
             ? check_copy(to, cl_entry_cell(recording, entry, SOURCE))
             : pattern_from(extent->element, value, cl_entry_cell(recording, entry, PATTERN))) < 0)
        return -1;
    uint64_t bytes = extent->bits / 8, each = (uint64_t)THREADS * PATTERN_SIZE;
    ((cl_value *)cl_entry_cell(recording, entry, BYTES))->u = bytes;
    entry->shape = (cl_shape){{(unsigned)Py_MIN((bytes + each - 1) / each, MOST_BLOCKS), 1, 1}, {THREADS, 1, 1}};
    return 0;
}
