/* The parser of settings.h. */
#include "platform/settings.h"

#include "platform/system.h"

static bool is_zero(const char *text) {
    PyObject *number = PyLong_FromString(text, NULL, 0);
    bool is_false = number && !PyObject_IsTrue(number);
    Py_XDECREF(number);
    PyErr_Clear();
    return is_false;
}

bool cl_setting(const char *name, bool unset) {
    static const char *const words[] = {"false", "no", "off"}, blanks[] = " \t\n\r\f\v";
    const char *text = cl_system_environment(name);
    if (!text || !*(text += strspn(text, blanks)))
        return unset;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(words); i++) {
        size_t length = strlen(words[i]);
        if (PyOS_strnicmp(text, words[i], (Py_ssize_t)length) == 0 && !text[length + strspn(text + length, blanks)])
            return false;
    }
    return !is_zero(text);
}
