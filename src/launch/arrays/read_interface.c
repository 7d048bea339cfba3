/* Reads arrays that describe themselves as NumPy does: through an array interface, or CuPy's attributes. */
#include "launch/arrays/device_arrays.h"

#include "launch/by_value.h"
#include "launch/libraries.h"
#include "launch/objects.h"
#include "values/errors.h"

/* `strides` is in bytes, or None for C order. */
static int read_layout(PyObject *shape, PyObject *strides, uint64_t item_size, cl_device_array *array) {
    if (!PyTuple_Check(shape))
        return cl_refuse_type("a tuple for the array's shape", shape);
    if (strides != Py_None && (!PyTuple_Check(strides) || PyTuple_GET_SIZE(strides) != PyTuple_GET_SIZE(shape)))
        return cl_refuse_type("None or a tuple as long as the shape for the array's strides", strides);
    array->is_contiguous = true;
    array->bits = 8 * item_size;
    array->shape = shape;
    uint64_t step = item_size;
    for (Py_ssize_t i = PyTuple_GET_SIZE(shape) - 1; i >= 0; i--) {
        cl_value extent, stride = {.u = step};
        if (cl_value_from(&cl_type_extent, PyTuple_GET_ITEM(shape, i), &extent) < 0 ||
            (strides != Py_None && cl_value_from(&cl_type_extent, PyTuple_GET_ITEM(strides, i), &stride) < 0))
            return -1;
        cl_array_add_dimension(array, &step, extent.i, stride.i);
    }
    return 0;
}

/* ---- Array interfaces ---- */

/* The entry, or None where there is none. The arena keeps it, since reading one entry may run code that drops another.
 */
static PyObject *entry_of(cl_arena *arena, PyObject *interface, PyObject *key) {
    PyObject *value = NULL;
    if (!PyDict_Check(interface))
        cl_refuse_type("a dict for __cuda_array_interface__", interface);
    else if (key && PyDict_GetItemRef(interface, key, &value) == 0)
        return Py_None;
    return cl_arena_keep(arena, value) < 0 ? NULL : value;
}

static int read_data(cl_arena *arena, PyObject *interface, cl_device_array *array) {
    PyObject *data = entry_of(arena, interface, CL_NAME("data"));
    if (!data)
        return -1;
    if (!PyTuple_Check(data) || PyTuple_GET_SIZE(data) != 2)
        return cl_refuse_type("(address, read-only) for the array's data", data);
    cl_value address;
    if (cl_value_from(&cl_type_address, PyTuple_GET_ITEM(data, 0), &address) < 0)
        return -1;
    int is_readonly = PyObject_IsTrue(PyTuple_GET_ITEM(data, 1));
    array->address = address.u;
    array->is_readonly = is_readonly;
    return is_readonly < 0 ? -1 : 0;
}

int cl_interface_is_writable(PyObject *object) {
    PyObject *interface;
    int found = cl_get_optional(object, CL_NAME("__cuda_array_interface__"), &interface);
    if (found <= 0)
        return found;
    cl_arena arena = {};
    cl_device_array array = {};
    int outcome = read_data(&arena, interface, &array);
    cl_arena_release(&arena);
    Py_DECREF(interface);
    return outcome < 0 ? -1 : !array.is_readonly;
}

/* A type string is a byte order, a kind and a size, such as "<f4". */
static int read_type(PyObject *typestr, cl_device_array *array, uint64_t *item_size) {
    const char *text = PyUnicode_Check(typestr) ? PyUnicode_AsUTF8(typestr) : "";
    if (!text)
        return -1;
    if (strlen(text) < 3 || !(*item_size = strtoull(text + 2, NULL, 10)))
        return cl_refuse(PyExc_TypeError, "expected a type string such as '<f4' for the array, got %R", typestr);
    for (const cl_element *element = cl_elements; element->dtype; element++)
        if (element->letter == text[1] && element->type.size == *item_size && (text[0] != '>' || *item_size == 1))
            array->element = element;
    return 0;
}

/* An interface does not say where its memory is, so the driver is asked. `place` is for cl_array_locate. */
static int describe_interface(cl_arena *arena, PyObject *interface, PyObject *object, const char *place,
                              cl_device_array *array) {
    PyObject *mask, *typestr, *shape, *strides;
    if (!(mask = entry_of(arena, interface, CL_NAME("mask"))) ||
        !(typestr = entry_of(arena, interface, CL_NAME("typestr"))) ||
        !(shape = entry_of(arena, interface, CL_NAME("shape"))) ||
        !(strides = entry_of(arena, interface, CL_NAME("strides"))))
        return -1;
    if (mask != Py_None)
        return cl_refuse(PyExc_ValueError, "the array has a mask, which the kernel would not see");
    uint64_t item_size = 0;
    if (read_data(arena, interface, array) < 0 || read_type(typestr, array, &item_size) < 0 ||
        read_layout(shape, strides, item_size, array) < 0)
        return -1;
    return cl_array_locate(object, place, array);
}

int cl_read_numpy(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter,
                  const cl_protocol *Py_UNUSED(protocol), PyObject *object, cl_value *cell) {
    PyObject *interface = cl_get(object, CL_NAME("__array_interface__"));
    cl_device_array array = {};
    if (cl_arena_keep(&arrays->arena, interface) < 0 ||
        describe_interface(&arrays->arena, interface, object, "host memory", &array) < 0)
        return -1;
    cl_arrays_wait_after(arrays);
    return cl_array_check(arrays, parameter, &array, cell);
}

int cl_read_interface(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, PyObject *interface,
                      PyObject *object, cl_value *cell) {
    PyObject *stream = entry_of(&arrays->arena, interface, CL_NAME("stream"));
    cl_device_array array = {};
    cl_value owner;
    if (!stream || cl_value_from(&cl_type_address, stream, &owner) < 0 ||
        describe_interface(&arrays->arena, interface, object, "memory that CUDA does not know", &array) < 0)
        return -1;
    arrays->ordering.is_unvouched |= !arrays->ordering.is_settled;
    /* By the protocol None needs no ordering, but Numba says None for its default stream: both count as that. */
    cl_ordering_add(&arrays->ordering, owner.p);
    return cl_array_check(arrays, parameter, &array, cell);
}

/* ---- CuPy ---- */

/* The first dtype object seen for each element. NumPy shares them, so that the name is seldom needed. */
static PyObject *_Atomic dtypes[CL_ELEMENT_COUNT];

static int read_dtype(PyObject *dtype, cl_device_array *array) {
    for (int i = 0; cl_elements[i].dtype; i++) {
        if (atomic_load_explicit(&dtypes[i], memory_order_relaxed) == dtype) {
            array->element = &cl_elements[i];
            return 0;
        }
    }
    PyObject *name = PyObject_Str(dtype);
    if (!name)
        return -1;
    for (int i = 0; cl_elements[i].dtype; i++) {
        if (PyUnicode_CompareWithASCIIString(name, cl_elements[i].dtype) == 0) {
            array->element = &cl_elements[i];
            cl_publish(&dtypes[i], Py_NewRef(dtype));
        }
    }
    Py_DECREF(name);
    return 0;
}

static int add_cupy_stream(cl_launch_arrays *arrays) {
    if (arrays->asked == dtypes || arrays->ordering.is_given)
        return 0;
    CUstream stream = NULL;
    if (cl_cupy_stream(arrays->device, &stream) < 0) /* which takes CL_ANY_DEVICE for the current one */
        return -1;
    arrays->asked = (const void *)dtypes;
    arrays->ordering.is_unvouched |= arrays->device == CL_ANY_DEVICE;
    cl_ordering_add(&arrays->ordering, stream);
    return 0;
}

/* `_c_contiguous` is not public, so it is only a short cut. Building `flags`, or `shape` and `strides`, takes as long
   as all the rest of the array's checks. */
static int read_cupy_layout(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, PyObject *object,
                            cl_device_array *array) {
    PyObject *flag, *shape, *strides;
    cl_value size = {};
    if (cl_get_optional(object, CL_NAME("_c_contiguous"), &flag) < 0)
        return -1;
    array->is_contiguous = flag == Py_True;
    Py_XDECREF(flag);
    if (array->is_contiguous && array->address && !arrays->notes) {
        if (parameter->length && cl_get_integer(object, CL_NAME("nbytes"), &cl_type_size, &size) < 0)
            return -1;
        array->bits = 8 * size.u;
        return 0;
    }
    if (cl_get_integer(object, CL_NAME("itemsize"), &cl_type_size, &size) < 0 ||
        cl_arena_keep(&arrays->arena, shape = cl_get(object, CL_NAME("shape"))) < 0 ||
        cl_arena_keep(&arrays->arena, strides = cl_get(object, CL_NAME("strides"))) < 0)
        return -1;
    return read_layout(shape, strides, size.u, array);
}

static int describe_cupy(PyObject *object, bool needs_element, cl_device_array *array) {
    PyObject *data = cl_get(object, CL_NAME("data")), *dtype = NULL;
    cl_value address = {0}, device = {};
    bool failed = cl_get_integer(data, CL_NAME("ptr"), &cl_type_address, &address) < 0 ||
                  cl_get_integer(data, CL_NAME("device_id"), &cl_type_ordinal, &device) < 0 ||
                  (needs_element && (!(dtype = cl_get(object, CL_NAME("dtype"))) || read_dtype(dtype, array) < 0));
    array->address = address.u;
    array->device = (int)device.i;
    Py_XDECREF(dtype);
    Py_XDECREF(data);
    return failed ? -1 : 0;
}

int cl_read_cupy(cl_launch_arrays *arrays, const cl_kernel_parameter *parameter, const cl_protocol *Py_UNUSED(protocol),
                 PyObject *object, cl_value *cell) {
    cl_device_array array = {};
    if (describe_cupy(object, parameter->element || parameter->length || arrays->notes, &array) < 0 ||
        read_cupy_layout(arrays, parameter, object, &array) < 0 || cl_array_check(arrays, parameter, &array, cell) < 0)
        return -1;
    return add_cupy_stream(arrays);
}
