/* The objects of memory.h. */
#include "structs/memory.h"

static void memory_dealloc(PyObject *self) { PyObject_Free(self); }

static PyTypeObject memory_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean.Memory",
    .tp_basicsize = sizeof(PyObject),
    .tp_dealloc = memory_dealloc,
};

int cl_memory_ready(void) { return PyType_Ready(&memory_type); }

PyObject *cl_memory_new(const cl_type *type, uint64_t count, char **data) {
    size_t slack = type->align > sizeof(void *) ? type->align : 0;
    PyObject *memory = PyObject_Calloc(1, cl_plus(cl_room(type, count), sizeof(PyObject) + slack));
    if (!memory)
        return count == 1 ? PyErr_NoMemory()
                          : PyErr_Format(PyExc_MemoryError, "no memory for %llu of %s", (unsigned long long)count,
                                         cl_short_name(type->name));
    *data = (char *)(memory + 1);
    if (slack)
        *data += -(uintptr_t)*data & (slack - 1);
    return PyObject_Init(memory, &memory_type);
}
