/* Describes the rows of rows.h. */
#include "platform/rows.h"

#include "platform/numpy_arrays.h"

static cl_row row_of_array(const cl_numpy_array *array) {
    const cl_numpy_item *item = array->item;
    if (array->dimensions != 1 || item->byte_order == '>' || !item->item_size)
        return (cl_row){CL_NO_ROW};
    return (cl_row){item->kind == 'i'   ? CL_ROW_SIGNED
                    : item->kind == 'u' ? CL_ROW_UNSIGNED
                    : item->kind == 'V' ? CL_ROW_RECORDS
                                        : CL_NO_ROW,
                    array->flags & CL_NUMPY_WRITABLE,
                    array->data,
                    array->shape[0],
                    item->item_size,
                    item->item_size};
}

static cl_row row_of_view(const Py_buffer *view) {
    if (view->ndim != 1 || !view->itemsize)
        return (cl_row){CL_NO_ROW};
    cl_row row = {CL_NO_ROW, !view->readonly, view->buf, view->len / view->itemsize, view->itemsize};
    row.step = view->strides ? view->strides[0] : view->itemsize;
    const char *code = view->format ? view->format + strspn(view->format, "@=<") : "T";
    if (code[0] == 'T')
        row.kind = CL_ROW_RECORDS;
    else if (code[0] && !code[1] && strchr("bhilqnBHILQNP", code[0]))
        row.kind = Py_ISLOWER(code[0]) ? CL_ROW_SIGNED : CL_ROW_UNSIGNED;
    return row;
}

cl_row cl_row_of(PyObject *object, Py_buffer *view) {
    view->obj = NULL;
    if (!PyObject_CheckBuffer(object))
        return (cl_row){CL_NO_ROW};
    const cl_numpy_array *array = cl_numpy_array_of(object);
    if (array) {
        *view = (Py_buffer){.obj = Py_NewRef(object)}; /* an array has nothing more to release */
        return row_of_array(array);
    }
    if (PyObject_GetBuffer(object, view, PyBUF_RECORDS_RO) == 0)
        return row_of_view(view);
    PyErr_Clear();
    /* NumPy has no format for the overlapping fields of a union. */
    if (PyObject_GetBuffer(object, view, PyBUF_STRIDED_RO) == 0)
        return row_of_view(view);
    PyErr_Clear();
    view->obj = NULL;
    return (cl_row){CL_NO_ROW};
}
