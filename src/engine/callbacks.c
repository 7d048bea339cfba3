/* Callbacks and their user data, as parameters and as members.

   A C function goes to the library as it is. A Python callable goes as its trampoline, and the user data
   becomes a closure: the tuple (callable, data, list of what lives as long as the closure). */
#include "callbacks.h"

#include "errors.h"
#include "kinds.h"
#include "lifetimes.h"
#include "members.h"
#include "values.h"

/* A callback without user data runs during the call and on its thread. */
static _Thread_local PyObject *current_closure;

static PyObject *argument_to(const cl_callback *callback, const void *const *arguments, int index) {
    const cl_type *type = callback->parameters[index];
    const void *argument = arguments[index];
    /* The text of a log comes with its length, and is not promised a NUL. */
    const char *text = type->form == CL_TEXT && index + 1 < callback->count ? cl_pointer_at(argument) : NULL;
    if (text)
        return cl_text_to(type, text, strnlen(text, *(const size_t *)arguments[index + 1]));
    if (type->form != CL_STRUCT)
        return cl_value_to(type, argument);
    const void *data = *(const void *const *)argument;
    PyObject *copy = data ? cl_struct_copy_of(type, data, 1) : Py_NewRef(Py_None);
    if (copy && data && (cl_struct_adopt_lists((cl_struct *)copy, true) < 0 || cl_struct_adopt_callbacks(copy) < 0))
        Py_CLEAR(copy);
    return copy;
}

static int call_closure(const cl_callback *callback, PyObject *closure, const void *const *arguments,
                        cl_value *answer) {
    PyObject *args = PyTuple_New(callback->count);
    for (int i = 0; args && i < callback->count; i++) {
        PyObject *item =
            i == callback->data ? Py_NewRef(PyTuple_GET_ITEM(closure, 1)) : argument_to(callback, arguments, i);
        if (item)
            PyTuple_SET_ITEM(args, i, item);
        else
            Py_CLEAR(args);
    }
    PyObject *result = args ? PyObject_Call(PyTuple_GET_ITEM(closure, 0), args, NULL) : NULL;
    int outcome = result ? 0 : -1;
    if (result && result != Py_None && callback->result)
        outcome = cl_value_from(callback->result, result, answer);
    Py_XDECREF(result);
    Py_XDECREF(args);
    return outcome;
}

int64_t cl_callback_invoke(const cl_callback *callback, const void *const *arguments) {
    if (!cl_python_enter())
        return callback->failure;
    PyGILState_STATE state = PyGILState_Ensure();
    /* The callable may unregister itself, which drops the closure. */
    PyObject *closure = Py_NewRef(callback->data < 0 ? current_closure : *(PyObject *const *)arguments[callback->data]);
    cl_value answer = {0};
    if (call_closure(callback, closure, arguments, &answer) < 0) {
        PyErr_WriteUnraisable(PyTuple_GET_ITEM(closure, 0));
        answer.i = callback->failure;
    }
    /* The callable may have made such a call of its own. */
    if (callback->data < 0)
        current_closure = closure;
    Py_DECREF(closure);
    PyGILState_Release(state);
    cl_python_leave();
    return answer.i;
}

/* ---- Closures that come back from a library ---- */

/* The trampolines that have been handed out. Each module has one for each of its few types of callback. */
enum { MOST_TRAMPOLINES = 64 };
static void *_Atomic trampolines[MOST_TRAMPOLINES];

static void remember_trampoline(void *trampoline) {
    for (int i = 0; i < MOST_TRAMPOLINES; i++) {
        void *known = trampolines[i];
        if ((!known && atomic_compare_exchange_strong(&trampolines[i], &known, trampoline)) || known == trampoline)
            return;
    }
}

bool cl_is_trampoline(const void *function) {
    for (int i = 0; i < MOST_TRAMPOLINES && trampolines[i]; i++)
        if (trampolines[i] == function)
            return true;
    return false;
}

PyObject *cl_closure_companions(const void *function, void *data) {
    return cl_is_trampoline(function) ? PyTuple_GET_ITEM((PyObject *)data, 2) : NULL;
}

/* ---- Conversion ---- */

/* A ctypes function is callable too, but its buffer holds a C function pointer. */
static bool is_python_function(PyObject *object) { return PyCallable_Check(object) && !PyObject_CheckBuffer(object); }

/* Whether the value is all there is to it, so that nothing needs to be kept alive. */
static bool is_plain(PyObject *object) {
    return object == Py_None || PyLong_Check(object) ||
           (cl_is_handle(object) && !(Py_TYPE(object)->tp_flags & Py_TPFLAGS_HEAPTYPE));
}

static int function_from(const cl_type *type, const cl_callback *callback, PyObject *object, cl_value *out) {
    if (is_python_function(object)) {
        out->u = (uintptr_t)callback->trampoline;
        remember_trampoline(out->p);
        return cl_python_watch_exit();
    }
    if (!PyCallable_Check(object))
        return object == Py_None || PyIndex_Check(object)
                   ? cl_value_from(object == Py_None ? &cl_type_address : type, object, out)
                   : cl_refuse_type("a callable or the address of a C function", object);
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) < 0)
        return -1;
    bool fits = view.len == sizeof(void *);
    if (fits)
        memcpy(out, view.buf, sizeof(void *));
    PyBuffer_Release(&view);
    return fits ? 0 : cl_refuse_type("a callable or the address of a C function", object);
}

static int data_from(cl_arena *arena, PyObject *function, PyObject *data, cl_span *span) {
    if (!function || !is_python_function(function))
        return cl_span_from(arena, data, 0, span);
    *span = (cl_span){Py_BuildValue("(OO[])", function, data), CL_UNKNOWN};
    return cl_arena_keep(arena, span->address);
}

/* ---- Parameters ---- */

static int take_callback(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object) {
    frame->objects[index] = object;
    if (function_from(parameter->type, parameter->detail, object, &frame->values[index]) < 0)
        return -1;
    return is_plain(object) ? 0 : cl_frame_retain(frame, object);
}

static int prepare_callback(cl_frame *frame, const cl_parameter *parameter, int index) {
    if (parameter->other >= 0 || !is_python_function(frame->objects[index]))
        return 0;
    cl_span span;
    if (data_from(&frame->arena, frame->objects[index], Py_None, &span) < 0)
        return -1;
    current_closure = span.address;
    return 0;
}

const cl_kind cl_kind_callback = {.take = take_callback, .prepare = prepare_callback};

static int prepare_data(cl_frame *frame, const cl_parameter *parameter, int index) {
    PyObject *function = frame->objects[parameter->other], *data = frame->objects[index];
    bool lasts = !is_plain(function) || !is_plain(data);
    cl_arena *arena = lasts ? cl_frame_lasting_arena(frame) : &frame->arena;
    cl_span span = {0};
    if (!arena || (lasts && cl_frame_retain(frame, data) < 0) || data_from(arena, function, data, &span) < 0)
        return -1;
    frame->values[index].p = span.address;
    return 0;
}

const cl_kind cl_kind_callback_data = {.take = cl_take_later, .prepare = prepare_data};

/* ---- Members ---- */

/* A new reference to what was last assigned to a member, or to its raw value. */
static PyObject *assigned(PyObject *self, const cl_member *member) {
    cl_place place = cl_member_place(self, member);
    cl_hold *hold = cl_hold_find(place);
    PyObject *source = hold && hold->source ? Py_NewRef(hold->source) : NULL;
    Py_XDECREF(hold);
    return source ? source : cl_value_to(&cl_type_address, place.data);
}

static int fill_function(cl_hold *hold, PyObject *object) {
    cl_value address;
    if (function_from(hold->member->type, hold->member->detail, object, &address) < 0)
        return -1;
    hold->span.address = address.p;
    return is_plain(object) ? 0 : cl_arena_keep(&hold->arena, Py_NewRef(object));
}

/* Takes the pair (function, data), and keeps only the data as what was assigned. */
static int fill_data(cl_hold *hold, PyObject *pair) {
    PyObject *data = PyTuple_GET_ITEM(pair, 1);
    int outcome = data_from(&hold->arena, PyTuple_GET_ITEM(pair, 0), data, &hold->span);
    Py_SETREF(hold->source, Py_NewRef(data));
    return outcome < 0 || is_plain(data) ? outcome : cl_arena_keep(&hold->arena, Py_NewRef(data));
}

static int set_pair(PyObject *self, const cl_member *data_member, PyObject *function, PyObject *data) {
    PyObject *pair = function && data ? PyTuple_Pack(2, function, data) : NULL;
    int outcome = pair ? cl_member_set_held(self, pair, data_member, fill_data) : -1;
    Py_XDECREF(pair);
    return outcome;
}

/* Whichever half is assigned, the data is made again: a trampoline must never meet data that is no closure. */
static int set_function(PyObject *self, PyObject *value, void *closure) {
    const cl_member *member = closure;
    cl_value address;
    if (!value || function_from(member->type, member->detail, value, &address) < 0)
        return value ? cl_member_failed(self, member) : cl_member_set_held(self, NULL, member, fill_function);
    int outcome;
    PyObject *data;
    Py_BEGIN_CRITICAL_SECTION(((cl_struct *)self)->kept);
    data = assigned(self, member->other);
    outcome = set_pair(self, member->other, value, data);
    /* Out of memory half way: the earlier function must not stay with the new one's data. */
    if (outcome == 0 && (outcome = cl_member_set_held(self, value, member, fill_function)) < 0)
        memset(cl_member_place(self, member).data, 0, sizeof(void *));
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(data);
    return outcome;
}

/* A callable reads as itself: its trampoline is of no use without the closure. */
static PyObject *get_function(PyObject *self, void *member) {
    PyObject *function = assigned(self, member);
    if (function && !is_python_function(function))
        Py_SETREF(function, cl_member_get_value(self, member));
    return function;
}

const cl_access cl_access_callback = {get_function, set_function};

static int set_data(PyObject *self, PyObject *value, void *closure) {
    const cl_member *member = closure;
    if (!value)
        return cl_member_set_held(self, NULL, member, fill_data);
    int outcome = -1;
    PyObject *function;
    Py_BEGIN_CRITICAL_SECTION(((cl_struct *)self)->kept);
    function = assigned(self, member->other);
    /* A struct made from bytes may hold a trampoline whose callable it does not know. */
    if (function && PyLong_Check(function) && cl_is_trampoline(PyLong_AsVoidPtr(function)))
        cl_refuse(PyExc_ValueError, "assign '%s' again before '%s'", member->other->name, member->name);
    else
        outcome = set_pair(self, member, function, value);
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(function);
    return outcome;
}

static PyObject *get_data(PyObject *self, void *closure) {
    const cl_member *member = closure;
    PyObject *function, *data;
    Py_BEGIN_CRITICAL_SECTION(((cl_struct *)self)->kept);
    function = assigned(self, member->other);
    data = !function                      ? NULL
           : is_python_function(function) ? assigned(self, member)
                                          : cl_member_get_value(self, closure);
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(function);
    return data;
}

const cl_access cl_access_callback_data = {get_data, set_data};

static int adopt_callback(PyObject *self, const cl_member *member) {
    if (!cl_is_trampoline(cl_pointer_at(cl_member_place(self, member).data)))
        return 0;
    PyObject *closure = cl_pointer_at(cl_member_place(self, member->other).data),
             *function = PyTuple_GET_ITEM(closure, 0);
    return set_pair(self, member->other, function, PyTuple_GET_ITEM(closure, 1)) < 0
               ? -1
               : cl_member_set_held(self, function, member, fill_function);
}

int cl_struct_adopt_callbacks(PyObject *self) {
    const cl_struct *parent = (cl_struct *)self;
    int outcome = 0;
    for (uint32_t i = 0; outcome == 0 && i < parent->type->count; i++) {
        const cl_member *member = &parent->type->members[i];
        if (member->access == &cl_access_callback) {
            outcome = adopt_callback(self, member);
        } else if (member->active && member->type->form == CL_STRUCT && member->active(parent->data)) {
            PyObject *part = member->access->get(self, (void *)member);
            outcome = part ? cl_struct_adopt_callbacks(part) : -1;
            Py_XDECREF(part);
        }
    }
    return outcome;
}
