/* The one call routine. Each function inlines it over its own descriptor, which lets the compiler unroll the loops
   and drop every test of the tables. cl_call runs it over any descriptor. */
#ifndef CULEAN_CALL_H
#define CULEAN_CALL_H

#include "call/kinds/kinds.h"
#include "call/shortcuts.h"
#include "values/arguments.h"

PyObject *cl_call(PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames, const cl_function *function);
/* Matches keywords and fills in defaults. `bound` gets borrowed references. */
int cl_call_bind(const cl_function *function, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                 PyObject **bound);
/* The status tuple of a failed call, or NULL with its exception. */
PyObject *cl_call_failure(cl_frame *frame);

#ifdef CL_SHARED_CALL
#define CL_UNROLL
#else
#define CL_UNROLL _Pragma("GCC unroll 20")
#endif

CL_INLINE int cl_take_one(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *const *args) {
    PyObject *object = parameter->argument >= 0 ? args[parameter->argument] : NULL;
    if (parameter->kind && cl_take_quickly(frame, parameter, index, object))
        return 0;
    if (parameter->kind)
        return parameter->kind->take ? parameter->kind->take(frame, parameter, index, object) : 0;
    if (parameter->argument >= 0)
        return cl_value_from(parameter->type, object, &frame->values[index]);
    if (parameter->result >= 0) {
        frame->cells[index].u = 0;
        frame->values[index].p = &frame->cells[index];
    } else if (parameter->flags & CL_HAS_DEFAULT) {
        frame->values[index].i = parameter->fallback;
    }
    return 0;
}

/* Returns 0 when the library may be called, 1 when frame->status is already the answer, or -1. */
CL_INLINE int cl_take_all(const cl_function *function, cl_frame *frame, PyObject *const *args) {
    CL_UNROLL
    for (int i = 0; i < function->count; i++) {
        if (CL_UNLIKELY(cl_take_one(frame, &function->parameters[i], i, args) < 0)) {
            cl_frame_failed(frame, i);
            return -1;
        }
    }
    if (!(function->flags & CL_PREPARES))
        return 0;
    CL_UNROLL
    for (int i = 0; i < function->count; i++) {
        const cl_parameter *parameter = &function->parameters[i];
        if (!parameter->kind || cl_prepare_quickly(frame, parameter, i) || !parameter->kind->prepare)
            continue;
        int outcome = parameter->kind->prepare(frame, parameter, i);
        if (CL_UNLIKELY(outcome)) {
            if (outcome < 0)
                cl_frame_failed(frame, i);
            return outcome;
        }
    }
    return 0;
}

CL_INLINE int cl_finish_all(const cl_function *function, cl_frame *frame) {
    CL_UNROLL
    for (int i = 0; i < function->count; i++) {
        const cl_parameter *parameter = &function->parameters[i];
        if (parameter->flags & CL_WRITTEN && parameter->kind->finish &&
            parameter->kind->finish(frame, parameter, i) < 0)
            return -1;
    }
    return 0;
}

/* The last result of each size. Callers nearly always unpack and drop it, which makes it free for the next. */
extern PyObject *cl_last_results[CL_MAX_PARAMETERS + 2];
PyObject *cl_result_renew(int size);

CL_INLINE PyObject *cl_result_tuple(const cl_function *function, int size) {
    if (!CL_HAS_GIL || !(function->flags & CL_GIVES_SCALARS))
        return PyTuple_New(size);
    PyObject *last = cl_last_results[size];
    return CL_LIKELY(last && cl_tuple_reclaim(last)) ? Py_NewRef(last) : cl_result_renew(size);
}

CL_INLINE void cl_result_set(PyObject *tuple, int position, PyObject *item) {
    PyObject *earlier = PyTuple_GET_ITEM(tuple, position);
    PyTuple_SET_ITEM(tuple, position, item);
    Py_XDECREF(earlier);
}

CL_INLINE PyObject *cl_give_all(const cl_function *function, cl_frame *frame) {
    if (function->flags & CL_FINISHES && cl_finish_all(function, frame) < 0)
        return NULL;
    int first = function->flags & (CL_RAISES | CL_BARE) ? 0 : 1;
    if (!function->results)
        return Py_NewRef(first ? function->module->only_success : Py_None);
    PyObject *tuple = NULL;
    if (first + function->results > 1) {
        if (CL_UNLIKELY(!(tuple = cl_result_tuple(function, first + function->results))))
            return NULL;
        if (first && PyTuple_GET_ITEM(tuple, 0) != function->module->success)
            cl_result_set(tuple, 0, Py_NewRef(function->module->success));
    }
    CL_UNROLL
    for (int i = 0; i < function->count; i++) {
        const cl_parameter *parameter = &function->parameters[i];
        if (parameter->result < 0)
            continue;
        PyObject *output = cl_frame_output(frame, parameter, i);
        if (!tuple || CL_UNLIKELY(!output)) {
            Py_XDECREF(tuple);
            return output;
        }
        cl_result_set(tuple, first + parameter->result, output);
    }
    return tuple;
}

CL_INLINE PyObject *cl_call_inline(PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                                   const cl_function *function) {
    PyObject *bound[CL_MAX_PARAMETERS];
    if (CL_UNLIKELY(kwnames ? !cl_keywords_in_order(&function->signature, nargs, kwnames)
                            : nargs != function->signature.count)) {
        if (cl_call_bind(function, args, nargs, kwnames, bound) < 0)
            return NULL;
        args = bound;
    }
    cl_frame frame;
    frame.function = function;
    frame.arena = (cl_arena){frame.scratch, frame.scratch + sizeof frame.scratch, NULL};
    frame.retained = NULL;
    if (function->flags & CL_PREPARES)
        frame.readings = NULL;

    int outcome = cl_take_all(function, &frame, args);
    if (CL_LIKELY(outcome == 0))
        outcome = function->run ? function->run(&frame) : cl_frame_invoke_inline(function, &frame);
    if (function->flags & CL_PREPARES && frame.readings)
        cl_readings_return(frame.readings);
    if (function->after && outcome >= 0 && frame.status == 0)
        function->after(&frame);
    PyObject *result = NULL;
    if (CL_LIKELY(outcome >= 0))
        result = CL_LIKELY(frame.status == 0) ? cl_give_all(function, &frame) : cl_call_failure(&frame);

    if (frame.arena.entries)
        cl_arena_release(&frame.arena);
    Py_XDECREF(frame.retained);
    return result;
}

#ifdef CL_INLINE_CALLS
#define CL_CALL cl_call_inline
#else
#define CL_CALL cl_call
#endif

/* The one-line entry point of a function. */
#define CL_ENTRY(entry, function)                                                                                      \
    static PyObject *entry(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {  \
        return CL_CALL(args, nargs, kwnames, &(function));                                                             \
    }

#endif
