/* A kernel's signature, such as "a: f32, const *f32, *f32, u64", and the types that it can name. */
#ifndef CULEAN_SIGNATURE_H
#define CULEAN_SIGNATURE_H

#include "values/tables.h"

/* How an argument becomes bytes. */
typedef enum {
    CL_PASS_POINTER,
    CL_PASS_INTEGER,
    CL_PASS_FLOAT,
    CL_PASS_DOUBLE,
    CL_PASS_HALF,
    CL_PASS_BFLOAT,
    CL_PASS_COMPLEX,
    CL_PASS_BOOL,
    CL_PASS_WIDE_INTEGER,
    CL_PASS_BYTES,
} cl_passing;

typedef struct {
    cl_type type;      /* its name and size, and an integer's range */
    uint8_t passing;   /* by value; CL_PASS_POINTER for a type that can only be pointed at */
    uint8_t code;      /* DLPack's */
    char letter;       /* its kind in an array interface's type string, or 0 */
    const char *dtype; /* NumPy's name; NULL where no array has this type */
    bool is_packed;    /* two to a byte */
} cl_element;

constexpr int CL_ELEMENT_COUNT = 24;
extern const cl_element cl_elements[CL_ELEMENT_COUNT];

static inline unsigned cl_element_bits(const cl_element *element) {
    return element->is_packed ? 4 : 8 * element->type.size;
}

/* What an array tells about its size, for a pointer with a length. */
typedef struct {
    uint64_t bits;             /* CL_UNKNOWN for an address */
    const cl_element *element; /* NULL if it has none that we know */
} cl_extent;

static inline cl_extent *cl_extent_of(void *cell) { return (cl_extent *)((cl_value *)cell + 1); }

/* One step of a length, in postfix order. */
typedef struct {
    enum { CL_STEP_END, CL_STEP_NUMBER, CL_STEP_PARAMETER, CL_STEP_PLUS, CL_STEP_TIMES } kind;
    uint64_t value; /* the number, or the parameter's position */
} cl_step;

typedef struct {
    const cl_element *element; /* NULL for *void */
    uint8_t passing;
    bool is_const, is_strided;
    uint32_t size;   /* 0 for a struct, until the kernel has told its size */
    uint32_t offset; /* in a launch's block of arguments. After a pointer with a length comes a cl_extent */
    uint32_t position;
    uint32_t alignment; /* of a pointer's address */
    cl_step *length;    /* NULL without one */
    PyObject *name;     /* empty without one, as is the next */
    PyObject *length_text;
    PyObject *label; /* this part of the signature, evenly spaced */
} cl_kernel_parameter;

typedef struct {
    cl_kernel_parameter *items;
    Py_ssize_t count;
    bool has_lengths;
} cl_kernel_parameters;

/* Parses a str into `parameters`, which starts zeroed. Returns 0, or -1 with an exception; release it either way. */
int cl_parameters_parse(PyObject *text, cl_kernel_parameters *parameters);
void cl_parameters_release(cl_kernel_parameters *parameters);
/* The whole signature, evenly spaced. */
PyObject *cl_parameters_text(const cl_kernel_parameters *parameters);
/* A list of (name, is const, is strided, is a pointer, type, length, alignment). */
PyObject *cl_parameters_parts(const cl_kernel_parameters *parameters);

#endif
