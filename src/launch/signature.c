/* Parses signatures: parameters between commas, each `[name:] [const] [strided] [*]type`. */
#include "launch/signature.h"

#include "launch/dlpack.h"
#include "values/errors.h"

#define SIGNED(name, T, dtype) {{name, .flags = CL_SIGNED, CL_RANGE(T)}, CL_PASS_INTEGER, CL_DLPACK_INT, 'i', dtype}
#define UNSIGNED(name, T, dtype) {{name, CL_RANGE(T)}, CL_PASS_INTEGER, CL_DLPACK_UINT, 'u', dtype}

const cl_element cl_elements[] = {
    {{"f32", .size = 4}, CL_PASS_FLOAT, CL_DLPACK_FLOAT, 'f', "float32"},
    {{"f16", .size = 2}, CL_PASS_HALF, CL_DLPACK_FLOAT, 'f', "float16"},
    {{"bf16", .size = 2}, CL_PASS_BFLOAT, CL_DLPACK_BFLOAT, 0, "bfloat16"},
    {{"f64", .size = 8}, CL_PASS_DOUBLE, CL_DLPACK_FLOAT, 'f', "float64"},
    SIGNED("i32", int32_t, "int32"),
    SIGNED("i64", int64_t, "int64"),
    SIGNED("i16", int16_t, "int16"),
    SIGNED("i8", int8_t, "int8"),
    UNSIGNED("u32", uint32_t, "uint32"),
    UNSIGNED("u64", uint64_t, "uint64"),
    UNSIGNED("u16", uint16_t, "uint16"),
    UNSIGNED("u8", uint8_t, "uint8"),
    {{"bool", .size = 1, .maximum = 1}, CL_PASS_BOOL, CL_DLPACK_BOOL, 'b', "bool"},
    {{"c64", .size = 8}, CL_PASS_COMPLEX, CL_DLPACK_COMPLEX, 'c', "complex64"},
    {{"c128", .size = 16}, CL_PASS_COMPLEX, CL_DLPACK_COMPLEX, 'c', "complex128"},
    {{"f8e4m3", .size = 1}, CL_PASS_POINTER, CL_DLPACK_E4M3FN, 0, "float8_e4m3fn"},
    {{"f8e5m2", .size = 1}, CL_PASS_POINTER, CL_DLPACK_E5M2, 0, "float8_e5m2"},
    {{"i128", .size = 16, .flags = CL_SIGNED}, CL_PASS_WIDE_INTEGER},
    {{"u128", .size = 16}, CL_PASS_WIDE_INTEGER},
    {{"struct"}, CL_PASS_BYTES},
    {{"tensormap", .size = 128}, CL_PASS_BYTES},
    {{"void"}, CL_PASS_POINTER},
};

/* `start` to `end` is the current token: a word, one other character, or nothing at the end of the text. */
typedef struct {
    PyObject *text;
    Py_ssize_t start, end;
} scanner;

static Py_UCS4 character_at(const scanner *scan, Py_ssize_t position) {
    return position < PyUnicode_GET_LENGTH(scan->text) ? PyUnicode_READ_CHAR(scan->text, position) : 0;
}

static bool is_word_character(Py_UCS4 character) { return character == '_' || Py_UNICODE_ISALNUM(character); }

static bool at_end(const scanner *scan) { return scan->start == scan->end; }

static void advance(scanner *scan) {
    scan->start = scan->end;
    while (Py_UNICODE_ISSPACE(character_at(scan, scan->start)))
        scan->start++;
    scan->end = scan->start;
    while (is_word_character(character_at(scan, scan->end)))
        scan->end++;
    if (at_end(scan) && scan->end < PyUnicode_GET_LENGTH(scan->text))
        scan->end++;
}

/* Moves past the current token if it is this one. */
static bool accept(scanner *scan, const char *token) {
    if (scan->end - scan->start != (Py_ssize_t)strlen(token))
        return false;
    for (Py_ssize_t i = 0; token[i]; i++)
        if (character_at(scan, scan->start + i) != (Py_UCS4)token[i])
            return false;
    advance(scan);
    return true;
}

static int refuse_token(const scanner *scan, const char *expected) {
    if (at_end(scan))
        return cl_refuse(PyExc_ValueError, "expected %s, got the end", expected);
    PyObject *token = PyUnicode_Substring(scan->text, scan->start, scan->end);
    if (token)
        cl_refuse(PyExc_ValueError, "expected %s, got %R", expected, token);
    Py_XDECREF(token);
    return -1;
}

/* Returns the name with its colon and a space, or an empty str where there is none. */
static PyObject *parse_name(scanner *scan) {
    scanner ahead = *scan;
    advance(&ahead);
    if (!is_word_character(character_at(scan, scan->start)) || !accept(&ahead, ":"))
        return PyUnicode_New(0, 0);
    PyObject *name = PyUnicode_Substring(scan->text, scan->start, scan->end);
    PyUnicode_AppendAndDel(&name, PyUnicode_FromString(": "));
    *scan = ahead;
    return name;
}

static int parse_type(scanner *scan, PyObject *name, cl_kernel_parameter *parameter) {
    parameter->is_const = accept(scan, "const");
    parameter->is_strided = accept(scan, "strided");
    bool is_pointer = accept(scan, "*");
    if (!is_pointer && (parameter->is_const || parameter->is_strided))
        return refuse_token(scan, "'*', as in 'const strided *f32'");
    const cl_element *element = cl_elements;
    while (!accept(scan, element->type.name))
        if (++element == cl_elements + CL_ELEMENT_COUNT)
            return refuse_token(scan, "a type such as i32, u64, f32, bf16, c64, bool, struct or const *f32");
    if (!is_pointer && element->passing == CL_PASS_POINTER)
        return cl_refuse(PyExc_ValueError, "%s can only be pointed at", element->type.name);
    if (is_pointer && !element->dtype && element->passing != CL_PASS_POINTER)
        return cl_refuse(PyExc_ValueError, "no array has elements of type %s: write *void", element->type.name);
    parameter->element = is_pointer && !element->dtype ? NULL : element;
    parameter->passing = is_pointer ? CL_PASS_POINTER : element->passing;
    parameter->size = is_pointer ? sizeof(void *) : element->type.size;
    parameter->label =
        PyUnicode_FromFormat("%U%s%s%s%s", name, parameter->is_const ? "const " : "",
                             parameter->is_strided ? "strided " : "", is_pointer ? "*" : "", element->type.name);
    return parameter->label ? 0 : -1;
}

static int parse_parameter(scanner *scan, cl_kernel_parameter *parameter) {
    PyObject *name = parse_name(scan);
    int outcome = name ? parse_type(scan, name, parameter) : -1;
    Py_XDECREF(name);
    return outcome < 0 || at_end(scan) || accept(scan, ",") ? outcome : refuse_token(scan, "a comma");
}

int cl_parameters_parse(PyObject *text, cl_kernel_parameters *parameters) {
    scanner scan = {text};
    size_t most = 1;
    for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(text); i++)
        most += character_at(&scan, i) == ',';
    if (!(parameters->items = PyMem_Calloc(most, sizeof *parameters->items))) {
        PyErr_NoMemory();
        return -1;
    }
    for (advance(&scan); !at_end(&scan);)
        if (parse_parameter(&scan, &parameters->items[parameters->count++]) < 0)
            return cl_error_at("parameter %zd of the signature", parameters->count);
    return 0;
}

void cl_parameters_release(cl_kernel_parameters *parameters) {
    for (Py_ssize_t i = 0; i < parameters->count; i++)
        Py_XDECREF(parameters->items[i].label);
    PyMem_Free(parameters->items);
}

PyObject *cl_parameters_text(const cl_kernel_parameters *parameters) {
    PyObject *text = PyUnicode_New(0, 0);
    for (Py_ssize_t i = 0; text && i < parameters->count; i++)
        PyUnicode_AppendAndDel(&text, PyUnicode_FromFormat("%s%U", i ? ", " : "", parameters->items[i].label));
    return text;
}
