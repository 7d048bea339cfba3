/* Asks the driver about a Kernel's function, in its context. */
#include "launch/facts.h"

#include "launch/launch.h"

typedef int question(cl_kernel *kernel, CUfunction function, const void *detail, int64_t *answer);

static PyObject *ask(PyObject *object, question *about, const void *detail) {
    cl_kernel *self = (cl_kernel *)object;
    CUcontext context;
    CUfunction function;
    int64_t answer = 0;
    if ((!self->handle && cl_kernel_load(self) < 0) || cl_choose_context(self, NULL, &context) < 0 ||
        CL_DRIVER(cuCtxPushCurrent, context) < 0)
        return NULL;
    int outcome = cl_kernel_function(self, &function) < 0 ? -1 : about(self, function, detail, &answer);
    return CL_DRIVER_FINALLY(outcome, cuCtxPopCurrent, &context) < 0 ? NULL : PyLong_FromLongLong(answer);
}

PyObject *cl_kernel_get_device(PyObject *object, void *Py_UNUSED(closure)) {
    cl_kernel *self = (cl_kernel *)object;
    int device = 0;
    if ((!self->handle && cl_kernel_load(self) < 0) || cl_choose_device(self, NULL, &device) < 0)
        return NULL;
    return PyLong_FromLong(device);
}

static int about_handle(cl_kernel *Py_UNUSED(kernel), CUfunction function, const void *Py_UNUSED(detail),
                        int64_t *answer) {
    *answer = (intptr_t)function;
    return 0;
}

PyObject *cl_kernel_get_function(PyObject *object, void *Py_UNUSED(closure)) {
    const cl_kernel *self = (cl_kernel *)object;
    return self->context ? PyLong_FromVoidPtr(self->handle) : ask(object, about_handle, NULL);
}

static int about_attribute(cl_kernel *Py_UNUSED(kernel), CUfunction function, const void *attribute, int64_t *answer) {
    int value = 0, outcome = CL_DRIVER(cuFuncGetAttribute, &value, (CUfunction_attribute)(intptr_t)attribute, function);
    *answer = value;
    return outcome;
}

PyObject *cl_kernel_get_attribute(PyObject *self, void *attribute) { return ask(self, about_attribute, attribute); }

/* The driver counts no blocks that need more shared memory than the function's present limit. */
static int about_occupancy(cl_kernel *kernel, CUfunction function, const void *detail, int64_t *answer) {
    const cl_shape *shape = detail;
    CUdevice device = 0;
    int blocks = 0;
    if (CL_DRIVER(cuCtxGetDevice, &device) < 0 || cl_raise_limits(kernel, shape, device) < 0 ||
        CL_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, (int)shape->block[0], shape->shared) <
            0)
        return -1;
    *answer = blocks;
    return 0;
}

PyObject *cl_kernel_occupancy(PyObject *self, PyObject *args, PyObject *kwargs) {
    int threads, shared = 0;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "i|i:occupancy", (char *[]){"threads", "shared", NULL}, &threads,
                                     &shared))
        return NULL;
    if (threads < 1 || shared < 0)
        return PyErr_Format(PyExc_ValueError, "occupancy(): expected at least 1 thread and 0 bytes, got %d and %d",
                            threads, shared);
    return ask(self, about_occupancy, &(cl_shape){.block = {(unsigned)threads}, .shared = (unsigned)shared});
}
