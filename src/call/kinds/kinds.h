/* The engine's parameter kinds. generator/model/kinds.py has a class for each. */
#ifndef CULEAN_KINDS_H
#define CULEAN_KINDS_H

#include "call/frame.h"

/* inputs.c */
extern const cl_kind cl_kind_cell;   /* pointer to a scalar that may go in and may come out */
extern const cl_kind cl_kind_buffer; /* bytes, checked against `length` */
extern const cl_kind cl_kind_image;  /* a buffer without a size, which may be text */
extern const cl_kind cl_kind_text;
extern const cl_kind cl_kind_struct;
extern const cl_kind cl_kind_array; /* a sequence, or one object that holds the items */

/* outputs.c */
extern const cl_kind cl_kind_struct_out;   /* `detail`, if any, is its type at CUDA 12 */
extern const cl_kind cl_kind_array_out;    /* room for `length` items, of which `filled` come out */
extern const cl_kind cl_kind_bytes_out;    /* the same for bytes or a string */
extern const cl_kind cl_kind_borrowed_out; /* the library points at `filled` items of its own */

/* asked_output.c: the kind takes the buffer, and the `run` that comes with it checks it. */
extern const cl_kind cl_kind_asked_output;
int cl_run_asked_output(cl_frame *frame, cl_slot output);

/* members.c: `other` is the struct parameter, and `detail` the cl_member. */
extern const cl_kind cl_kind_request;     /* a struct that is neither an argument nor a result */
extern const cl_kind cl_kind_member;      /* its value points at the member */
extern const cl_kind cl_kind_member_list; /* an array_out or bytes_out that the member points at */

/* attributes.c: `detail` is a cl_attribute table, and `other` the selector or the array of them. */
extern const cl_kind cl_kind_attribute;
extern const cl_kind cl_kind_attribute_out;
extern const cl_kind cl_kind_attributes_out; /* `second`, if any, is the array of their sizes */
extern const cl_kind cl_kind_option_values;

/* kernel_arguments.c */
extern const cl_kind cl_kind_kernel_arguments;
extern const cl_kind cl_kind_function_address; /* converted as a kernel's c_void_p is */
extern const cl_access cl_access_kernel_arguments;

/* callbacks.c: `detail` is a cl_callback, and each names the other as `other`. */
extern const cl_kind cl_kind_callback, cl_kind_callback_data;
extern const cl_access cl_access_callback, cl_access_callback_data;

/* A `take` that only notes the object, for kinds that need the other arguments first. */
int cl_take_later(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object);

#endif
