/* Parses lengths into steps, and works them out for a launch. */
#include "launch/signatures/lengths.h"

#include "values/integers.h"
#include "values/pointers.h"

constexpr int MOST_TOKENS = 63;

typedef struct {
    cl_scanner *scan;
    const cl_kernel_parameters *all;
    cl_kernel_parameter *parameter;
    int count;
} parser;

static void add_step(parser *self, int kind, uint64_t value) {
    self->parameter->length[self->count++] = (cl_step){kind, value};
}

/* Steals `text`. */
static int add_text(parser *self, PyObject *text) {
    PyUnicode_AppendAndDel(&self->parameter->length_text, text);
    return self->parameter->length_text ? 0 : -1;
}

static int parse_name(parser *self) {
    PyObject *name = cl_scan_token(self->scan);
    Py_ssize_t position = 0, namesakes = 0;
    for (Py_ssize_t i = 0; name && cl_scan_is_word(self->scan) && i < self->all->count; i++)
        if (PyUnicode_Compare(name, self->all->items[i].name) == 0 && !namesakes++)
            position = i;
    if (add_text(self, name) < 0)
        return -1;
    if (namesakes != 1 || self->all->items[position].passing != CL_PASS_INTEGER)
        return cl_scan_refuse(self->scan, "a number, or the name of one integer parameter");
    cl_scan_advance(self->scan);
    add_step(self, CL_STEP_PARAMETER, (uint64_t)position);
    return 0;
}

static int parse_chain(parser *self, bool is_sum);

static int parse_factor(parser *self) {
    uint64_t number;
    if (cl_scan_number(self->scan, &number)) {
        add_step(self, CL_STEP_NUMBER, number);
        return add_text(self, PyUnicode_FromFormat("%llu", (unsigned long long)number));
    }
    if (!cl_scan_accept(self->scan, "("))
        return parse_name(self);
    if (add_text(self, PyUnicode_FromString("(")) < 0 || parse_chain(self, true) < 0)
        return -1;
    return cl_scan_accept(self->scan, ")") ? add_text(self, PyUnicode_FromString(")"))
                                           : cl_scan_refuse(self->scan, "'+', '*' or ')'");
}

/* A sum of products, or a product of factors. */
static int parse_chain(parser *self, bool is_sum) {
    for (bool is_first = true; is_first || cl_scan_accept(self->scan, is_sum ? "+" : "*"); is_first = false) {
        if ((!is_first && add_text(self, PyUnicode_FromString(is_sum ? " + " : " * ")) < 0) ||
            (is_sum ? parse_chain(self, false) : parse_factor(self)) < 0)
            return -1;
        if (!is_first)
            add_step(self, is_sum ? CL_STEP_PLUS : CL_STEP_TIMES, 0);
    }
    return 0;
}

int cl_length_parse(cl_scanner *scan, const cl_kernel_parameters *all, cl_kernel_parameter *parameter) {
    /* No token gives more than one step, or one level of recursion. */
    size_t tokens = 0;
    for (cl_scanner ahead = *scan; !cl_scan_accept(&ahead, "]"); cl_scan_advance(&ahead))
        if (++tokens > MOST_TOKENS)
            return cl_refuse(PyExc_ValueError, "a length has at most %d names, numbers and signs", MOST_TOKENS);
    if (!(parameter->length = PyMem_Calloc(tokens + 1, sizeof(cl_step)))) {
        PyErr_NoMemory();
        return -1;
    }
    if (parse_chain(&(parser){scan, all, parameter}, true) < 0)
        return -1;
    return cl_scan_accept(scan, "]") ? 0 : cl_scan_refuse(scan, "'+', '*' or ']'");
}

/* ---- A launch ---- */

CL_INLINE int evaluate(const cl_kernel_parameters *all, void *const *arguments, const cl_step *step, uint64_t *out) {
    uint64_t stack[MOST_TOKENS], *next = stack, top = 0;
    for (; step->kind != CL_STEP_END; step++) {
        if (step->kind == CL_STEP_PARAMETER) {
            const cl_kernel_parameter *named = &all->items[step->value];
            *next++ = top;
            top = (uint64_t)cl_integer_load(&named->element->type, arguments[step->value]);
            if (CL_UNLIKELY((int64_t)top < 0) && named->element->type.flags & CL_SIGNED)
                return cl_refuse(PyExc_ValueError, "its length needs %U, which is %lld", named->name, (long long)top);
        } else if (step->kind == CL_STEP_NUMBER) {
            *next++ = top;
            top = step->value;
        } else {
            next--;
            // NOLINTNEXTLINE(clang-analyzer-*): the parser puts two operands before each operation
            top = step->kind == CL_STEP_PLUS ? cl_plus(*next, top) : cl_times(*next, top);
        }
    }
    *out = top;
    return 0;
}

CL_INLINE int check(const cl_kernel_parameters *all, void *const *arguments, Py_ssize_t index) {
    const cl_kernel_parameter *parameter = &all->items[index];
    uint64_t bits = cl_extent_of(arguments[index])->bits, needed = 0;
    uint64_t each = parameter->element ? cl_element_bits(parameter->element) : 8;
    if (bits == CL_UNKNOWN)
        return 0;
    if (evaluate(all, arguments, parameter->length, &needed) < 0)
        return -1;
    if (CL_LIKELY(cl_times(needed, each) <= bits))
        return 0;
    return cl_refuse(PyExc_ValueError, "expected at least %llu %s, got %llu", (unsigned long long)needed,
                     parameter->element ? "elements" : "bytes", (unsigned long long)(bits / each));
}

int cl_lengths_check(const cl_kernel_parameters *all, void *const *arguments) {
    for (Py_ssize_t i = 0; i < all->count; i++)
        if (all->items[i].length && CL_UNLIKELY(check(all, arguments, i) < 0))
            return cl_error_at("argument %zd (%U)", i + 1, all->items[i].label);
    return 0;
}
