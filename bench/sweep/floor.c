/* The floor of any function: it releases the GIL, calls a function that does nothing, and builds a result of the
   shape that it was last shown. It reads no argument. */
#include <Python.h>

typedef struct {
    enum { SHARED, NUMBER, FLOAT, TEXT, BYTES, OBJECT, TUPLE, LIST } what;
    PyObject *object;
    long number;
} step;

static step steps[4096], *last;

static void nothing(void) {}
static void (*volatile call)(void) = nothing;

static void learn(PyObject *object) {
    step *next = last++;
    *next = (step){SHARED, Py_NewRef(object), 0};
    if (PyTuple_Check(object) || PyList_Check(object)) {
        Py_ssize_t count = Py_MIN(PySequence_Fast_GET_SIZE(object), 16);
        /* A lone status can be kept. */
        if (PyTuple_Check(object) && count == 1)
            return;
        *next = (step){PyTuple_Check(object) ? TUPLE : LIST, NULL, count};
        for (Py_ssize_t i = 0; i < count; i++)
            learn(PySequence_Fast_GET_ITEM(object, i));
    } else if (PyLong_CheckExact(object)) {
        *next = (step){NUMBER, NULL, (long)PyLong_AsUnsignedLongMask(object)};
    } else if (PyFloat_Check(object)) {
        next->what = FLOAT;
    } else if (PyUnicode_Check(object) || PyBytes_Check(object)) {
        next->what = PyBytes_Check(object) ? BYTES : TEXT;
    } else if (object != Py_None && !PyLong_Check(object)) {
        next->what = OBJECT;
    }
}

static PyObject *build(step **cursor) {
    const step *next = (*cursor)++;
    PyObject *items;
    switch (next->what) {
    case NUMBER:
        return PyLong_FromLong(next->number);
    case FLOAT:
        return PyFloat_FromDouble(1);
    case TEXT:
        return PyUnicode_FromString(PyUnicode_AsUTF8(next->object));
    case BYTES:
        return PyBytes_FromStringAndSize(PyBytes_AS_STRING(next->object), PyBytes_GET_SIZE(next->object));
    case OBJECT:
        return PyObject_New(PyObject, &PyBaseObject_Type);
    case TUPLE:
    case LIST:
        items = next->what == TUPLE ? PyTuple_New(next->number) : PyList_New(next->number);
        for (long i = 0; i < next->number; i++)
            PySequence_Fast_ITEMS(items)[i] = build(cursor);
        return items;
    default:
        return Py_NewRef(next->object);
    }
}

static PyObject *show(PyObject *self, PyObject *result) {
    last = steps;
    learn(result);
    Py_RETURN_NONE;
}

static PyObject *bare(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    PyThreadState *thread = PyEval_SaveThread();
    call();
    PyEval_RestoreThread(thread);
    step *cursor = steps;
    return build(&cursor);
}

static PyMethodDef methods[] = {
    {"show", show, METH_O}, {"bare", (PyCFunction)bare, METH_FASTCALL | METH_KEYWORDS}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native", NULL, -1, methods};

PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&definition); }
