/* Buffers of one dimension whose items are integers or records, and so need no conversion one by one. */
#ifndef CULEAN_ROWS_H
#define CULEAN_ROWS_H

#include "platform/cpython.h"

typedef struct {
    enum { CL_NO_ROW, CL_ROW_SIGNED, CL_ROW_UNSIGNED, CL_ROW_RECORDS } kind;
    bool is_writable;
    const char *data;
    Py_ssize_t count, item_size, step;
} cl_row;

/* Sets no exception. Release `view` whatever the kind. */
cl_row cl_row_of(PyObject *object, Py_buffer *view);

static inline bool cl_row_has_integers(cl_row row) { return row.kind == CL_ROW_SIGNED || row.kind == CL_ROW_UNSIGNED; }

#endif
