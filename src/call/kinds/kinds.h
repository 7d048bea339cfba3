/* The engine's parameter kinds. `kind = "x"` in api/ names cl_kind_x, here or in a folder of api/. */
#ifndef CULEAN_KINDS_H
#define CULEAN_KINDS_H

#include "call/frame.h"

/* inputs.c */
CL_EXPORT extern const cl_kind cl_kind_cell;   /* pointer to a scalar that may go in and may come out */
CL_EXPORT extern const cl_kind cl_kind_buffer; /* bytes, checked against `length` */
CL_EXPORT extern const cl_kind cl_kind_image;  /* a buffer without a size, which may be text */
CL_EXPORT extern const cl_kind cl_kind_text;
CL_EXPORT extern const cl_kind cl_kind_struct;
CL_EXPORT extern const cl_kind cl_kind_array; /* a sequence, or one object that holds the items */

/* outputs.c */
CL_EXPORT extern const cl_kind cl_kind_struct_out;
CL_EXPORT extern const cl_kind cl_kind_array_out;    /* room for `length` items, of which `filled` come out */
CL_EXPORT extern const cl_kind cl_kind_bytes_out;    /* the same for bytes or a string */
CL_EXPORT extern const cl_kind cl_kind_borrowed_out; /* the library points at `filled` items of its own */

/* members.c: `other` is the struct parameter, and `detail` the cl_member. */
CL_EXPORT extern const cl_kind cl_kind_request;     /* a struct that is neither an argument nor a result */
CL_EXPORT extern const cl_kind cl_kind_member;      /* its value points at the member */
CL_EXPORT extern const cl_kind cl_kind_member_list; /* an array_out or bytes_out that the member points at */

/* attributes.c: `detail` is a cl_attribute table, and `other` the selector or the array of them. */
CL_EXPORT extern const cl_kind cl_kind_attribute;
CL_EXPORT extern const cl_kind cl_kind_attribute_out;
CL_EXPORT extern const cl_kind cl_kind_attributes_out; /* `second`, if any, is the array of their sizes */
CL_EXPORT extern const cl_kind cl_kind_option_values;

/* kernel_arguments.c */
CL_EXPORT extern const cl_kind cl_kind_kernel_arguments;
CL_EXPORT extern const cl_kind cl_kind_function_address; /* converted as a kernel's c_void_p is */
CL_EXPORT extern const cl_access cl_access_kernel_arguments;

/* callbacks.c: `detail` is a cl_callback, and each names the other as `other`. */
CL_EXPORT extern const cl_kind cl_kind_callback, cl_kind_callback_data;
CL_EXPORT extern const cl_access cl_access_callback, cl_access_callback_data;

/* A `take` that only notes the object, for kinds that need the other arguments first. */
CL_EXPORT int cl_take_later(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object);

#endif
