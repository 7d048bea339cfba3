/* Callbacks and their user data, as parameters and as members.

   A C function goes to the library as it is. A Python callable goes as its trampoline, and the user data
   becomes a closure: the tuple (callable, data). */
#include "call/callbacks.h"

#include "call/exit_gate.h"
#include "call/kinds/kinds.h"
#include "call/relays.h"
#include "structs/arrays.h"
#include "structs/members.h"
#include "values/errors.h"
#include "values/values.h"

/* A callback without user data runs during the call and on its thread. */
static thread_local PyObject *current_closure;

static PyObject *argument_to(const cl_callback *callback, const void *const *arguments, int index) {
    const cl_type *type = callback->parameters[index];
    const void *argument = arguments[index];
    /* The text of a log comes with its length, and is not promised a NUL. */
    const char *text = type->form == CL_TEXT && index + 1 < callback->count ? cl_pointer_at(argument) : NULL;
    if (text)
        return cl_text_to(type, text, strnlen(text, *(const size_t *)arguments[index + 1]));
    if (type->form != CL_STRUCT)
        return cl_copy_to(type, argument);
    const void *data = cl_pointer_at(argument);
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
    cl_value answer = {};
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
constexpr int MOST_TRAMPOLINES = 64;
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
        return object == Py_None || (PyNumber_Check(object) && !PyFloat_Check(object))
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

/* The object lives on, but its buffer is not held: nothing could let go of that the moment CUDA has finished, and until
   then its owner could neither close nor resize it. A memoryview can be released, so what it shows lives on too. */
static int keep_data(cl_arena *arena, PyObject *data) {
    if (is_plain(data))
        return 0;
    PyObject *shown = PyMemoryView_Check(data) ? PyObject_GetAttrString(data, "obj") : NULL;
    PyErr_Clear();
    return shown && cl_arena_keep(arena, shown) < 0 ? -1 : cl_arena_keep(arena, Py_NewRef(data));
}

static int data_from(cl_arena *arena, PyObject *function, PyObject *data, cl_span *span) {
    if (is_python_function(function)) {
        *span = (cl_span){PyTuple_Pack(2, function, data), CL_UNKNOWN};
        return cl_arena_keep(arena, span->address);
    }
    alignas(16) char scratch[256];
    cl_arena passing = {scratch, scratch + sizeof scratch, NULL};
    int outcome = cl_span_from(&passing, data, 0, span);
    cl_arena_release(&passing);
    return outcome < 0 ? -1 : keep_data(arena, data);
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
    cl_span span = {};
    if (!arena || data_from(arena, function, data, &span) < 0)
        return -1;
    frame->values[index].p = span.address;
    return 0;
}

const cl_kind cl_kind_callback_data = {.take = cl_take_later, .prepare = prepare_data};

/* ---- Members. The data follows its function, and the two are read and written as one: a trampoline must never meet
   data that is no closure. ---- */

enum { FUNCTION, DATA };

typedef struct {
    void *raw[2];
    PyObject *assigned[2]; /* what was last assigned, or else the raw value as an int */
} pair;

static const cl_member *function_member(const cl_member *member) {
    return member->access == &cl_access_callback ? member : member->other;
}

static void release_pair(const pair *halves) {
    Py_XDECREF(halves->assigned[FUNCTION]);
    Py_XDECREF(halves->assigned[DATA]);
}

/* Release the pair also on failure. */
static int read_pair(PyObject *self, const cl_member *member, pair *halves) {
    alignas(16) char scratch[256];
    cl_arena arena = {scratch, scratch + sizeof scratch, NULL};
    cl_place place = cl_member_place(self, function_member(member));
    cl_excerpt found;
    *halves = (pair){};
    int outcome = cl_place_read(&arena, place, sizeof halves->raw, (char *)halves->raw, &found);
    for (size_t i = 0; outcome == 0 && i < found.count; i++) {
        const cl_hold *hold = (cl_hold *)found.entries[i].hold;
        size_t half = found.entries[i].offset / sizeof(void *);
        if (hold->span.address == halves->raw[half])
            Py_XSETREF(halves->assigned[half], Py_XNewRef(hold->source));
    }
    for (int half = FUNCTION; outcome == 0 && half <= DATA; half++)
        if (!halves->assigned[half] && !(halves->assigned[half] = PyLong_FromVoidPtr(halves->raw[half])))
            outcome = -1;
    cl_arena_release(&arena);
    return outcome;
}

/* `raw` has the two pointers where they are known already, or is NULL. */
static int write_pair(PyObject *self, const cl_member *member, PyObject *function, PyObject *data,
                      const cl_host_call *raw) {
    member = function_member(member);
    cl_value address = {.p = raw ? (void *)raw->function : NULL};
    cl_hold *first = cl_hold_new(member, function), *second = first ? cl_hold_new(member->other, data) : NULL;
    bool failed = !second ||
                  (raw ? keep_data(&second->arena, data) < 0
                       : function_from(member->type, member->detail, function, &address) < 0 ||
                             data_from(&second->arena, function, data, &second->span) < 0) ||
                  (!is_plain(function) && cl_arena_keep(&first->arena, Py_NewRef(function)) < 0) ||
                  cl_struct_expect_holds((cl_struct *)self) < 0;
    if (!failed) {
        first->span.address = address.p;
        second->span.address = raw ? raw->data : second->span.address;
        failed = cl_hold_install_pair(cl_member_place(self, member), first, second) < 0;
    }
    Py_XDECREF(first);
    Py_XDECREF(second);
    return failed ? -1 : 0;
}

/* Whether both halves are plain numbers, which can be read and written one at a time. */
static bool is_raw(PyObject *self, const cl_member *member) {
    cl_place place = cl_member_place(self, function_member(member));
    return cl_ledger_is_empty(place.kept) && !cl_is_trampoline(cl_pointer_at(place.data));
}

static int set_half(PyObject *self, PyObject *value, void *closure) {
    const cl_member *member = closure;
    if (value && PyLong_CheckExact(value) && is_raw(self, member))
        return cl_access_value.set(self, value, closure);
    pair halves = {};
    int outcome = cl_member_check_assignment((cl_struct *)self, value) < 0 ? -1 : read_pair(self, member, &halves);
    PyObject *function = halves.assigned[FUNCTION];
    if (outcome == 0 && member == function_member(member))
        outcome = write_pair(self, member, value, halves.assigned[DATA], NULL);
    /* A struct made from bytes may hold a trampoline whose callable it does not know. */
    else if (outcome == 0 && !is_python_function(function) && cl_is_trampoline(halves.raw[FUNCTION]))
        outcome = cl_refuse(PyExc_ValueError, "assign '%s' again before '%s'", member->other->name, member->name);
    else if (outcome == 0)
        outcome = write_pair(self, member, function, value, NULL);
    release_pair(&halves);
    return outcome < 0 ? cl_member_failed(self, member) : 0;
}

/* A callable and its data read as themselves: a trampoline is of no use without its closure. */
static PyObject *get_half(PyObject *self, void *closure) {
    const cl_member *member = closure;
    if (is_raw(self, member))
        return cl_member_get_value(self, closure);
    int half = member == function_member(member) ? FUNCTION : DATA;
    pair halves;
    PyObject *value = read_pair(self, member, &halves) < 0 ? NULL
                      : is_python_function(halves.assigned[FUNCTION])
                          ? Py_NewRef(halves.assigned[half])
                          : cl_value_to(member->type, (void *)&halves.raw[half]);
    release_pair(&halves);
    return value;
}

const cl_access cl_access_callback = {get_half, set_half}, cl_access_callback_data = {get_half, set_half};

static int adopt_callback(PyObject *self, const cl_member *member) {
    cl_host_call call;
    memcpy(&call, cl_member_place(self, member).data, sizeof call);
    const cl_relay *relay = cl_relay_of(call);
    if (relay && !cl_is_trampoline((void *)relay->call.function))
        return write_pair(self, member, relay->function, relay->data, &relay->call);
    call = relay ? relay->call : call;
    if (!cl_is_trampoline((void *)call.function))
        return 0;
    return write_pair(self, member, PyTuple_GET_ITEM(call.data, 0), PyTuple_GET_ITEM(call.data, 1), NULL);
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
