/* The tokens of scanner.h. */
#include "launch/signatures/scanner.h"

static Py_UCS4 character_at(const cl_scanner *scan, Py_ssize_t position) {
    return position < PyUnicode_GET_LENGTH(scan->text) ? PyUnicode_READ_CHAR(scan->text, position) : 0;
}

static bool is_word_character(Py_UCS4 character) { return character == '_' || Py_UNICODE_ISALNUM(character); }

bool cl_scan_is_word(const cl_scanner *scan) { return is_word_character(character_at(scan, scan->start)); }

void cl_scan_advance(cl_scanner *scan) {
    scan->start = scan->end;
    while (Py_UNICODE_ISSPACE(character_at(scan, scan->start)))
        scan->start++;
    scan->end = scan->start;
    while (is_word_character(character_at(scan, scan->end)))
        scan->end++;
    if (cl_scan_is_over(scan) && scan->end < PyUnicode_GET_LENGTH(scan->text))
        scan->end++;
}

bool cl_scan_accept(cl_scanner *scan, const char *token) {
    if (scan->end - scan->start != (Py_ssize_t)strlen(token))
        return false;
    for (Py_ssize_t i = 0; token[i]; i++)
        if (character_at(scan, scan->start + i) != (Py_UCS4)token[i])
            return false;
    cl_scan_advance(scan);
    return true;
}

bool cl_scan_number(cl_scanner *scan, uint64_t *out) {
    constexpr int MOST_DIGITS = 18;
    if (cl_scan_is_over(scan) || scan->end - scan->start > MOST_DIGITS)
        return false;
    *out = 0;
    for (Py_ssize_t i = scan->start; i < scan->end; i++) {
        Py_UCS4 digit = character_at(scan, i) - '0';
        if (digit > 9)
            return false;
        *out = 10 * *out + digit;
    }
    cl_scan_advance(scan);
    return true;
}

int cl_scan_refuse(const cl_scanner *scan, const char *expected) {
    if (cl_scan_is_over(scan))
        return cl_refuse(PyExc_ValueError, "expected %s, got the end", expected);
    PyObject *token = cl_scan_token(scan);
    if (token)
        cl_refuse(PyExc_ValueError, "expected %s, got %R", expected, token);
    Py_XDECREF(token);
    return -1;
}
