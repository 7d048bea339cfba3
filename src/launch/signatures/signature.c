/* Parses signatures: parameters between commas, each `[name:] [const] [strided] [*]type [[length]] [aligned N]`. */
#include "launch/signatures/signature.h"

#include "launch/arrays/dlpack.h"
#include "launch/signatures/lengths.h"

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
    {{"f8e8m0", .size = 1}, CL_PASS_POINTER, CL_DLPACK_E8M0FNU, 0, "float8_e8m0fnu"},
    {{"f4e2m1", .size = 1}, CL_PASS_POINTER, CL_DLPACK_E2M1FN, 0, "", .is_packed = true},
    {{"i128", .size = 16, .flags = CL_SIGNED}, CL_PASS_WIDE_INTEGER},
    {{"u128", .size = 16}, CL_PASS_WIDE_INTEGER},
    {{"struct"}, CL_PASS_BYTES},
    {{"tensormap", .size = 128}, CL_PASS_BYTES},
    {{"void"}, CL_PASS_POINTER},
};

static int parse_name(cl_scanner *scan, cl_kernel_parameter *parameter) {
    cl_scanner ahead = *scan;
    cl_scan_advance(&ahead);
    bool is_named = cl_scan_is_word(scan) && cl_scan_accept(&ahead, ":");
    parameter->name = is_named ? cl_scan_token(scan) : PyUnicode_New(0, 0);
    if (is_named)
        *scan = ahead;
    return parameter->name ? 0 : -1;
}

static int parse_type(cl_scanner *scan, cl_kernel_parameter *parameter) {
    parameter->is_const = cl_scan_accept(scan, "const");
    parameter->is_strided = cl_scan_accept(scan, "strided");
    bool is_pointer = cl_scan_accept(scan, "*");
    if (!is_pointer && (parameter->is_const || parameter->is_strided))
        return cl_scan_refuse(scan, "'*', as in 'const strided *f32'");
    const cl_element *element = cl_elements;
    while (!cl_scan_accept(scan, element->type.name))
        if (++element == cl_elements + CL_ELEMENT_COUNT)
            return cl_scan_refuse(scan, "a type such as i32, u64, f32, bf16, c64, bool, struct or const *f32");
    if (!is_pointer && element->passing == CL_PASS_POINTER)
        return cl_refuse(PyExc_ValueError, "%s can only be pointed at", element->type.name);
    if (is_pointer && !element->dtype && element->passing != CL_PASS_POINTER)
        return cl_refuse(PyExc_ValueError, "no array has elements of type %s: write *void", element->type.name);
    parameter->element = is_pointer && !element->dtype ? NULL : element;
    parameter->passing = is_pointer ? CL_PASS_POINTER : element->passing;
    parameter->size = is_pointer ? sizeof(void *) : element->type.size;
    return 0;
}

static uint32_t natural_alignment(const cl_kernel_parameter *parameter) {
    return parameter->element && parameter->passing == CL_PASS_POINTER ? parameter->element->type.size : 1;
}

static int parse_alignment(cl_scanner *scan, cl_kernel_parameter *parameter) {
    cl_scanner number = *scan;
    uint64_t bytes = 1;
    if (parameter->passing == CL_PASS_POINTER && cl_scan_accept(&number, "aligned")) {
        *scan = number;
        if (!cl_scan_number(scan, &bytes) || !bytes || bytes & (bytes - 1) || bytes > 1 << 30)
            return cl_scan_refuse(&number, "a power of two");
    }
    parameter->alignment = Py_MAX((uint32_t)bytes, natural_alignment(parameter));
    return 0;
}

static const char *type_name(const cl_kernel_parameter *parameter) {
    return parameter->element ? parameter->element->type.name : "void";
}

static int make_label(cl_kernel_parameter *parameter) {
    char aligned[32] = "";
    if (parameter->alignment != natural_alignment(parameter))
        PyOS_snprintf(aligned, sizeof aligned, " aligned %u", parameter->alignment);
    parameter->label = PyUnicode_FromFormat(
        "%U%s%s%s%s%s%s%U%s%s", parameter->name, PyUnicode_GET_LENGTH(parameter->name) ? ": " : "",
        parameter->is_const ? "const " : "", parameter->is_strided ? "strided " : "",
        parameter->passing == CL_PASS_POINTER ? "*" : "", type_name(parameter), parameter->length ? "[" : "",
        parameter->length_text, parameter->length ? "]" : "", aligned);
    return parameter->label ? 0 : -1;
}

/* A length may name later parameters, so it is only passed over. `length` is left at its start. */
static int parse_parameter(cl_scanner *scan, cl_kernel_parameter *parameter, cl_scanner *length) {
    if (parse_name(scan, parameter) < 0 || parse_type(scan, parameter) < 0)
        return -1;
    if (parameter->passing == CL_PASS_POINTER && cl_scan_accept(scan, "["))
        for (*length = *scan; !cl_scan_accept(scan, "]"); cl_scan_advance(scan))
            if (cl_scan_is_over(scan))
                return cl_scan_refuse(scan, "']'");
    if (parse_alignment(scan, parameter) < 0)
        return -1;
    return cl_scan_is_over(scan) || cl_scan_accept(scan, ",") ? 0 : cl_scan_refuse(scan, "a comma");
}

static int parse_all(PyObject *text, cl_kernel_parameters *parameters, cl_scanner *lengths) {
    cl_scanner scan = {text};
    for (cl_scan_advance(&scan); !cl_scan_is_over(&scan);) {
        Py_ssize_t i = parameters->count++;
        parameters->items[i].position = (uint32_t)i;
        if (parse_parameter(&scan, &parameters->items[i], &lengths[i]) < 0)
            return cl_error_at("parameter %zd of the signature", i + 1);
    }
    for (Py_ssize_t i = 0; i < parameters->count; i++) {
        cl_kernel_parameter *parameter = &parameters->items[i];
        parameters->has_lengths |= lengths[i].text != NULL;
        if (!(parameter->length_text = PyUnicode_New(0, 0)) ||
            (lengths[i].text && cl_length_parse(&lengths[i], parameters, parameter) < 0) || make_label(parameter) < 0)
            return cl_error_at("parameter %zd of the signature", i + 1);
    }
    return 0;
}

int cl_parameters_parse(PyObject *text, cl_kernel_parameters *parameters) {
    size_t most = 1;
    for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(text); i++)
        most += PyUnicode_READ_CHAR(text, i) == ',';
    parameters->items = PyMem_Calloc(most, sizeof *parameters->items);
    cl_scanner *lengths = parameters->items ? PyMem_Calloc(most, sizeof *lengths) : NULL;
    if (!lengths) {
        PyErr_NoMemory();
        return -1;
    }
    int outcome = parse_all(text, parameters, lengths);
    PyMem_Free(lengths);
    return outcome;
}

void cl_parameters_release(cl_kernel_parameters *parameters) {
    for (Py_ssize_t i = 0; i < parameters->count; i++) {
        Py_XDECREF(parameters->items[i].name);
        Py_XDECREF(parameters->items[i].length_text);
        Py_XDECREF(parameters->items[i].label);
        PyMem_Free(parameters->items[i].length);
    }
    PyMem_Free(parameters->items);
}

PyObject *cl_parameters_text(const cl_kernel_parameters *parameters) {
    PyObject *text = PyUnicode_New(0, 0);
    for (Py_ssize_t i = 0; text && i < parameters->count; i++)
        PyUnicode_AppendAndDel(&text, PyUnicode_FromFormat("%s%U", i ? ", " : "", parameters->items[i].label));
    return text;
}

PyObject *cl_parameters_parts(const cl_kernel_parameters *parameters) {
    PyObject *list = PyList_New(parameters->count);
    for (Py_ssize_t i = 0; list && i < parameters->count; i++) {
        const cl_kernel_parameter *item = &parameters->items[i];
        PyObject *parts = Py_BuildValue(
            "(ONNNsOI)", item->name, PyBool_FromLong(item->is_const), PyBool_FromLong(item->is_strided),
            PyBool_FromLong(item->passing == CL_PASS_POINTER), type_name(item), item->length_text, item->alignment);
        if (parts)
            PyList_SET_ITEM(list, i, parts);
        else
            Py_CLEAR(list);
    }
    return list;
}
