/* Members that read as NumPy columns even where the array has one item, as `values[0].value.ui_val[0]` needs. */
#include "structs/members.h"

#include "structs/numpy_bridge.h"
#include "values/errors.h"

static PyObject *get_column(PyObject *self, void *member) { return cl_numpy_get_column((cl_struct *)self, member); }

/* Takes what a member of any other struct takes, or what NumPy can assign to the column. */
static int set_column(PyObject *self, PyObject *value, void *closure) {
    const cl_member *member = closure;
    int suits_numpy = !value || cl_is_struct(value) || (PyUnicode_Check(value) && member->type->form == CL_STRING) ? 0
                      : cl_is_buffer(value) ? cl_has_attribute(value, "dtype")
                                            : 1;
    if (suits_numpy < 0)
        return -1;
    if (!suits_numpy) {
        bool is_one_struct = member->type->form == CL_STRUCT;
        return (is_one_struct ? cl_access_view : cl_access_fixed).set(self, value, closure);
    }
    PyObject *column = get_column(self, closure);
    int outcome = column ? PyObject_SetItem(column, Py_Ellipsis, value) : -1;
    Py_XDECREF(column);
    return outcome < 0 ? cl_member_failed(self, member) : 0;
}

const cl_access cl_access_column = {get_column, set_column};
