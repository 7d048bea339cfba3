/* Every use of CPython's internals, and the shims that level the supported versions. */
#ifndef CULEAN_CPYTHON_H
#define CULEAN_CPYTHON_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include <stdatomic.h>
#include <stdckdint.h>
#include <stddef.h>
#include <stdint.h>

#define CL_INLINE static inline __attribute__((always_inline))
#define CL_COLD __attribute__((cold, noinline))
#define CL_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define CL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#ifdef __clang__
#define CL_COMPILER "Clang " __clang_version__
#else
#define CL_COMPILER "GCC " __VERSION__
#endif
#define CL_METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define CL_FAST (METH_FASTCALL | METH_KEYWORDS)

/* The value of an expression that runs without the GIL. Nothing else lets go of it. */
#define CL_WITHOUT_GIL(...)                                                                                            \
    ({                                                                                                                 \
        PyThreadState *released_thread = PyEval_SaveThread();                                                          \
        typeof(__VA_ARGS__) released_value = (__VA_ARGS__);                                                            \
        PyEval_RestoreThread(released_thread);                                                                         \
        released_value;                                                                                                \
    })

static_assert(PYLONG_BITS_IN_DIGIT == 30, "cl_long_read reads 30-bit digits");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8,
              "narrow values share the first bytes of a 64-bit cell, as on every platform that CUDA runs on");

#if PY_VERSION_HEX < 0x030D0000
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }

static inline int PyDict_GetItemRef(PyObject *dict, PyObject *key, PyObject **result) {
    *result = Py_XNewRef(PyDict_GetItemWithError(dict, key));
    return *result ? 1 : (PyErr_Occurred() ? -1 : 0);
}

#define PyObject_GetOptionalAttr _PyObject_LookupAttr
#define Py_IsFinalizing _Py_IsFinalizing
#endif

#if PY_VERSION_HEX < 0x030C0000
static inline PyObject *PyErr_GetRaisedException(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback)
        PyException_SetTraceback(value, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return value;
}

static inline void PyErr_SetRaisedException(PyObject *error) {
    PyErr_Restore(Py_NewRef(Py_TYPE(error)), error, PyException_GetTraceback(error));
}
#endif

/* Module slots that every extension module of culean declares. */
#if PY_VERSION_HEX >= 0x030D0000
#define CL_MODULE_SLOTS                                                                                                \
    {Py_mod_multiple_interpreters, Py_MOD_MULTIPLE_INTERPRETERS_NOT_SUPPORTED}, {Py_mod_gil, Py_MOD_GIL_NOT_USED}, {   \
        0, NULL                                                                                                        \
    }
#else
#define CL_MODULE_SLOTS {0, NULL}
#endif

/* An int's digits, with their number and its sign. */
CL_INLINE const digit *cl_long_digits(PyObject *object, int64_t *count, int64_t *sign) {
#if PY_VERSION_HEX >= 0x030C0000
    uintptr_t tag = ((PyLongObject *)object)->long_value.lv_tag;
    *count = (int64_t)(tag >> _PyLong_NON_SIZE_BITS);
    *sign = 1 - (int64_t)(tag & _PyLong_SIGN_MASK);
    return ((PyLongObject *)object)->long_value.ob_digit;
#else
    int64_t size = Py_SIZE(object);
    *count = size < 0 ? -size : size;
    *sign = (size > 0) - (size < 0);
    return ((PyLongObject *)object)->ob_digit;
#endif
}

/* Reads an int's absolute value and its sign. Returns false, with no exception, for one of over 64 bits. */
CL_INLINE bool cl_long_magnitude(PyObject *object, uint64_t *out, bool *is_negative) {
    int64_t count, sign;
    const digit *digits = cl_long_digits(object, &count, &sign);
    *is_negative = sign < 0;
    *out = count ? digits[0] : 0;
    if (CL_LIKELY(count <= 1))
        return true;
    *out |= (uint64_t)digits[1] << PYLONG_BITS_IN_DIGIT;
    if (count == 2)
        return true;
    *out |= (uint64_t)digits[2] << 2 * PYLONG_BITS_IN_DIGIT;
    return count == 3 && !(digits[2] >> (64 - 2 * PYLONG_BITS_IN_DIGIT));
}

/* The short form that each call inlines. Returns false, with no exception, for an int of over 60 bits. */
CL_INLINE bool cl_long_read(PyObject *object, int64_t *out) {
    int64_t count, sign;
    const digit *digits = cl_long_digits(object, &count, &sign);
    if (CL_LIKELY(count <= 1)) {
        *out = sign * digits[0];
        return true;
    }
    if (count > 2)
        return false;
    *out = sign * (int64_t)(digits[0] | (uint64_t)digits[1] << PYLONG_BITS_IN_DIGIT);
    return true;
}

/* An int from -5 to 256, borrowed: CPython keeps those for good. */
static inline PyObject *cl_small_int(long value) {
    PyObject *number = PyLong_FromLong(value);
    Py_DECREF(number);
    return number;
}

/* Whether nobody else has this tuple, so that it may be filled again, as zip() does with its result. Needs CL_HAS_GIL.
 */
CL_INLINE bool cl_tuple_reclaim(PyObject *tuple) {
    if (Py_REFCNT(tuple) != 1)
        return false;
#if PY_VERSION_HEX >= 0x030E0000
    ((PyTupleObject *)tuple)->ob_hash = -1;
#endif
    return true;
}

#ifdef Py_GIL_DISABLED
#define CL_HAS_GIL false
#else
#define CL_HAS_GIL true
#endif

/* For an object that lasts as long as the process and that no other thread has seen yet. Threads without a GIL
   would otherwise fight over the cache line of its reference count. Returns `object`, which may be NULL. */
static inline PyObject *cl_immortal(PyObject *object) {
#ifdef Py_GIL_DISABLED
    if (object && !_Py_IsImmortal(object)) {
        if (PyObject_GC_IsTracked(object))
            PyObject_GC_UnTrack(object);
        object->ob_tid = _Py_UNOWNED_TID;
        object->ob_ref_local = _Py_IMMORTAL_REFCNT_LOCAL;
        object->ob_ref_shared = 0;
    }
#endif
    return object;
}

/* The head of an int subclass with fields of its own: it leaves room for any 64-bit value. */
typedef struct {
    PyLongObject head;
    digit more[2];
} cl_long_head;

/* Whether CPython hands this bytes object to everyone who asks for an equal one. */
static inline bool cl_bytes_is_shared(PyObject *bytes) { return PyBytes_GET_SIZE(bytes) <= 1; }

/* Creates a heap type whose metaclass is that of `base`, which 3.11 does not work out for itself. */
static inline PyTypeObject *cl_type_derive(PyType_Spec *spec, PyTypeObject *base) {
    PyObject *type = PyType_FromSpecWithBases(spec, (PyObject *)base);
    if (!type && !PyErr_Occurred())
        PyErr_NoMemory(); /* 3.12 sets none where it cannot copy the name */
#if PY_VERSION_HEX < 0x030C0000
    if (type)
        Py_SET_TYPE(type, Py_TYPE(base));
#endif
    return (PyTypeObject *)type;
}

/* The namespace of a type of ours, for filling it in before anyone has seen the type. Borrowed. */
static inline PyObject *cl_type_namespace(PyTypeObject *type) { return type->tp_dict; }

/* The head of an exception class with fields of its own. */
typedef PyBaseExceptionObject cl_exception_head;

/* Where an exception has its arguments, and its traceback. Either may hold NULL. */
static inline PyObject **cl_exception_args(PyObject *error) { return &((cl_exception_head *)error)->args; }
static inline PyObject **cl_exception_traceback(PyObject *error) { return &((cl_exception_head *)error)->traceback; }

static inline const PyMethodDef *cl_builtin_method(PyObject *function) { return ((PyCFunctionObject *)function)->m_ml; }

/* Publishes `object` in a slot that threads fill on first use, stealing it. Returns the winner, borrowed. */
static inline PyObject *cl_publish(PyObject *_Atomic *slot, PyObject *object) {
    PyObject *earlier = NULL;
    if (!object || atomic_compare_exchange_strong(slot, &earlier, object))
        return object;
    Py_DECREF(object);
    return earlier;
}

/* As PyObject_HasAttrString, but a failure is -1 with its exception. */
static inline int cl_has_attribute(PyObject *object, const char *text) {
    PyObject *name = PyUnicode_FromString(text), *value = NULL;
    int found = name ? PyObject_GetOptionalAttr(object, name, &value) : -1;
    Py_XDECREF(value);
    Py_XDECREF(name);
    return found;
}

/* An interned string, made on first use. Borrowed; NULL with MemoryError. */
static inline PyObject *cl_intern(PyObject *_Atomic *slot, const char *text) {
    PyObject *name = atomic_load_explicit(slot, memory_order_acquire);
    return name ? name : cl_publish(slot, PyUnicode_InternFromString(text));
}

/* A new reference to an attribute of a module, importing it. */
static inline PyObject *cl_import(const char *module, const char *name) {
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *attribute = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return attribute;
}

#endif
