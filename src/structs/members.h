/* Reading and writing the members of structs. */
#ifndef CULEAN_MEMBERS_H
#define CULEAN_MEMBERS_H

#include "structs/structs.h"
#include "values/errors.h"

/* value: a scalar that reads as a copy. view: a handle or struct that reads as a live view. fixed: an array
   inside the struct. address: void *. text: char *. list: a pointer to items. */
extern const cl_access cl_access_value, cl_access_view, cl_access_fixed, cl_access_address, cl_access_text,
    cl_access_list;
/* columns.c: a nested struct or array that reads as a NumPy column, however many items its parent has. */
extern const cl_access cl_access_column;

/* Converts `object` into hold->span, using the hold's arena. */
typedef int (*cl_hold_filler)(cl_hold *hold, PyObject *object);

/* Refuses a deletion, which is a NULL `value`, and a read-only struct. */
static inline int cl_member_check_assignment(const cl_struct *self, const PyObject *value) {
    return value ? cl_struct_check_writable(self) : cl_refuse(PyExc_AttributeError, "a member cannot be deleted");
}

/* The whole setter of a pointer member, given how to convert the value. */
int cl_member_set_held(PyObject *self, PyObject *value, const cl_member *member, cl_hold_filler fill);
/* The getter of a member that reads as its raw value. */
PyObject *cl_member_get_value(PyObject *self, void *member);
/* Adds the struct and the member to the pending exception. Returns -1. */
CL_COLD int cl_member_failed(PyObject *self, const cl_member *member);
/* Replaces the lists that a library has just pointed a struct at with copies that the struct owns. If the library
   has made all of the struct, `is_new`, it also notes how long the lists are that read as addresses. */
int cl_struct_adopt_lists(cl_struct *self, bool is_new);

/* Whether the member is a struct, or an array of them inside its parent. */
static inline bool cl_member_holds_structs(const cl_member *member) {
    bool is_fixed = member->type->form == CL_ARRAY && member->access != &cl_access_list;
    return (is_fixed ? member->type->item : member->type)->form == CL_STRUCT;
}

CL_INLINE cl_place cl_member_place(PyObject *self, const cl_member *member) {
    return cl_place_at(cl_struct_place((cl_struct *)self), member->offset);
}

#endif
