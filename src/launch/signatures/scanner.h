/* Splits a signature into tokens. */
#ifndef CULEAN_SCANNER_H
#define CULEAN_SCANNER_H

#include "values/errors.h"

/* `start` to `end` is the current token: a word, one other character, or nothing at the end of the text. */
typedef struct {
    PyObject *text;
    Py_ssize_t start, end;
} cl_scanner;

void cl_scan_advance(cl_scanner *scan);
/* Moves past the current token if it is this one. */
bool cl_scan_accept(cl_scanner *scan, const char *token);
/* The same if it is a decimal number of up to 18 digits. */
bool cl_scan_number(cl_scanner *scan, uint64_t *out);
bool cl_scan_is_word(const cl_scanner *scan);
/* Raises ValueError with the current token. Returns -1. */
CL_COLD int cl_scan_refuse(const cl_scanner *scan, const char *expected);

static inline bool cl_scan_is_over(const cl_scanner *scan) { return scan->start == scan->end; }

/* A new reference to the current token. */
static inline PyObject *cl_scan_token(const cl_scanner *scan) {
    return PyUnicode_Substring(scan->text, scan->start, scan->end);
}

#endif
