/* Builds the messages of errors.h. */
#include "values/errors.h"

int(cl_refuse_type)(const char *expected, PyObject *object) {
    const char *given = object == Py_None ? "None" : cl_short_name(Py_TYPE(object)->tp_name);
    return cl_refuse(PyExc_TypeError, "expected %s, got %s", expected, given);
}

int(cl_refuse)(PyObject *exception, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    PyErr_FormatV(exception, format, arguments);
    va_end(arguments);
    return -1;
}

/* The lone message of an exception raised in C, borrowed. One raised in Python is its owner's to word. */
static PyObject *plain_message(PyObject *error) {
    PyObject *args = *cl_exception_args(error);
    if (*cl_exception_traceback(error) || !args || PyTuple_GET_SIZE(args) != 1)
        return NULL;
    PyObject *message = PyTuple_GET_ITEM(args, 0);
    return PyUnicode_CheckExact(message) ? message : NULL;
}

int(cl_error_at)(const char *format, ...) {
    PyObject *error = PyErr_GetRaisedException();
    /* One without a message means that there is no memory for one. */
    if (PyErr_GivenExceptionMatches(error, PyExc_MemoryError) && !plain_message(error)) {
        PyErr_SetRaisedException(error);
        return -1;
    }
    va_list arguments;
    va_start(arguments, format);
    PyObject *place = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    PyObject *message = plain_message(error);
    if (place && message)
        cl_set_message(error, PyUnicode_FromFormat("%U: %U", place, message));
    else if (place)
        cl_add_note(error, PyUnicode_FromFormat("in %U", place));
    Py_XDECREF(place);
    PyErr_SetRaisedException(error);
    return -1;
}

void cl_add_note(PyObject *error, PyObject *note) {
    Py_XDECREF(note ? PyObject_CallMethod(error, "add_note", "O", note) : NULL);
    Py_XDECREF(note);
    PyErr_Clear();
}

int cl_set_message(PyObject *error, PyObject *message) {
    PyObject *args = message ? PyTuple_Pack(1, message) : NULL;
    Py_XDECREF(message);
    if (args)
        Py_XSETREF(*cl_exception_args(error), args);
    return args ? 0 : -1;
}

void cl_add_words(PyObject *error, const char *text) {
    size_t size = text ? strlen(text) : 0;
    while (size && text[size - 1] == '\n')
        size--;
    PyErr_Clear();
    PyObject *words = size ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "backslashreplace") : NULL;
    if (words)
        cl_set_message(error, PyUnicode_FromFormat("%S\n%U", error, words));
    Py_XDECREF(words);
    PyErr_Clear();
}
