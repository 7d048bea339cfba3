/* A module that stands in front of Python's allocators, to count their blocks and to fail one request. */
#include <Python.h>

static PyMemAllocatorEx allocators[3];
static _Atomic long blocks;
static long countdown = -1; /* the requests to grant before the one that fails */
static bool paused;

/* From Python 3.13 on NumPy uses the raw allocator, and turns some of its failures into ValueError. */
static bool fails(const PyMemAllocatorEx *next) {
    bool is_spared = PY_VERSION_HEX >= 0x030D0000 && next == &allocators[PYMEM_DOMAIN_RAW];
    return !paused && !is_spared && countdown >= 0 && countdown-- == 0;
}

static void *counted(void *memory) {
    blocks += memory != NULL;
    return memory;
}

static void *allocate(void *context, size_t size) {
    const PyMemAllocatorEx *next = context;
    return fails(next) ? NULL : counted(next->malloc(next->ctx, size));
}

static void *allocate_zeroed(void *context, size_t count, size_t size) {
    const PyMemAllocatorEx *next = context;
    return fails(next) ? NULL : counted(next->calloc(next->ctx, count, size));
}

static void *resize(void *context, void *memory, size_t size) {
    const PyMemAllocatorEx *next = context;
    void *moved = fails(next) ? NULL : next->realloc(next->ctx, memory, size);
    return memory ? moved : counted(moved);
}

static void release(void *context, void *memory) {
    const PyMemAllocatorEx *next = context;
    blocks -= memory != NULL;
    next->free(next->ctx, memory);
}

/* ---- Hooks for a fake library ---- */

typedef void (*hook)(int function, const void *const *arguments, void *result);

[[gnu::visibility("default")]] hook shielded_hook;
[[gnu::visibility("default")]] int refused_function;

/* A real library does not use Python's allocators, so a model of one in Python is spared the failure. */
void shield(int function, const void *const *arguments, void *result) {
    paused = true;
    shielded_hook(function, arguments, result);
    paused = false;
}

void refuse(int function, const void *const *arguments, void *result) {
    if (function == refused_function)
        *(int *)result = 1;
}

/* ---- The module ---- */

/* fail_at(n, callable, args) -> (whether it came to request n, what it returned or the class that it raised) */
static PyObject *fail_at(PyObject *module, PyObject *given) {
    long position;
    PyObject *callable, *args;
    if (!PyArg_ParseTuple(given, "lOO!", &position, &callable, &PyTuple_Type, &args))
        return NULL;
    countdown = position;
    PyObject *outcome = PyObject_Call(callable, args, NULL);
    bool reached = countdown < 0;
    countdown = -1;
    if (!outcome) {
        outcome = Py_NewRef(PyErr_Occurred() ? PyErr_Occurred() : PyExc_SystemError);
        PyErr_Clear();
    }
    return Py_BuildValue("ON", reached ? Py_True : Py_False, outcome);
}

/* repeat(n, callable, args) -> how many more blocks there are afterwards */
static PyObject *repeat(PyObject *module, PyObject *given) {
    long times, before = blocks;
    PyObject *callable, *args;
    if (!PyArg_ParseTuple(given, "lOO!", &times, &callable, &PyTuple_Type, &args))
        return NULL;
    while (times--) {
        Py_XDECREF(PyObject_Call(callable, args, NULL));
        PyErr_Clear();
    }
    return PyLong_FromLong(blocks - before);
}

static PyObject *count_blocks(PyObject *module, PyObject *ignored) { return PyLong_FromLong(blocks); }

static PyMethodDef methods[] = {
    {"fail_at", fail_at, METH_VARARGS}, {"repeat", repeat, METH_VARARGS}, {"blocks", count_blocks, METH_NOARGS}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "allocations", NULL, -1, methods};

PyMODINIT_FUNC PyInit_allocations(void) {
    for (int domain = PYMEM_DOMAIN_RAW; domain <= PYMEM_DOMAIN_OBJ; domain++) {
        PyMem_GetAllocator(domain, &allocators[domain]);
        PyMem_SetAllocator(domain,
                           &(PyMemAllocatorEx){&allocators[domain], allocate, allocate_zeroed, resize, release});
    }
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    if (module)
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
