/* The Batch class: its states, and its methods. */
#include "launch/batch/batch.h"

#include "launch/arrays/torch_tensors.h"
#include "launch/objects.h"
#include "modules/trace.h"
#include "values/arguments.h"

/* ---- States ---- */

static CL_COLD int refuse_state(const cl_batch *self, cl_batch_state state, bool must_collect) {
    const char *reason = "the batch is already collecting: this belongs after its `with` block";
    if (state == CL_BATCH_BUSY || (state == CL_BATCH_COLLECTING && self->collector != PyThread_get_thread_ident()))
        reason = "the batch is in use: each thread needs its own";
    else if (must_collect)
        reason = "the batch is not collecting: this belongs in a `with batch:` block";
    return cl_refuse(PyExc_RuntimeError, "%s", reason);
}

/* Makes the batch busy, from inside its block or from outside any. Returns the state that it had, or -1. */
CL_INLINE int acquire(cl_batch *self, bool must_collect) {
    cl_batch_state state = self->state;
    bool is_right = must_collect ? state == CL_BATCH_COLLECTING && self->collector == PyThread_get_thread_ident()
                                 : state == CL_BATCH_EMPTY || state == CL_BATCH_READY;
    if (CL_UNLIKELY(!is_right))
        return refuse_state(self, state, must_collect);
    if (CL_HAS_GIL)
        atomic_store_explicit(&self->state, CL_BATCH_BUSY, memory_order_relaxed);
    else if (!atomic_compare_exchange_strong(&self->state, &state, CL_BATCH_BUSY))
        return refuse_state(self, CL_BATCH_BUSY, must_collect);
    return (int)state;
}

CL_INLINE void release(cl_batch *self, cl_batch_state state) {
    atomic_store_explicit(&self->state, state, memory_order_release);
}

static CL_COLD PyObject *failed(const char *method) {
    cl_error_at("%s", method);
    return NULL;
}

CL_INLINE PyObject *traced(PyObject *name, cl_traced *function, PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                           PyObject *kwnames) {
    if (CL_LIKELY(!cl_tracing))
        return function(self, args, (size_t)nargs, kwnames, NULL);
    return name ? cl_trace_call(name, function, self, args, (size_t)nargs, kwnames) : NULL;
}

/* ---- Collecting ---- */

static PyObject *batch_enter(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    cl_batch *self = (cl_batch *)object;
    if (acquire(self, false) < 0)
        return failed("Batch");
    cl_recording_reset(&self->recording, self->given);
    atomic_store_explicit(&self->collector, PyThread_get_thread_ident(), memory_order_relaxed);
    release(self, CL_BATCH_COLLECTING);
    return Py_NewRef(object);
}

PyObject *cl_batch_collect(cl_batch *self, PyObject *kernel, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                           PyObject *notes) {
    int outcome = acquire(self, true);
    if (outcome >= 0) {
        outcome = cl_recording_add(&self->recording, (cl_kernel *)kernel, args, nargs, kwnames, notes);
        release(self, CL_BATCH_COLLECTING);
    }
    if (CL_UNLIKELY(outcome < 0))
        cl_error_at("%U()", ((cl_kernel *)kernel)->name);
    return outcome < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *add_move(PyObject *object, cl_entry_kind kind, PyObject *const *given) {
    cl_batch *self = (cl_batch *)object;
    int outcome = acquire(self, true);
    if (outcome >= 0) {
        outcome = cl_recording_add_move(&self->recording, kind, given[0], given[1]);
        release(self, CL_BATCH_COLLECTING);
    }
    return outcome < 0 ? failed(kind == CL_ENTRY_FILL ? "fill()" : "copy()") : Py_NewRef(Py_None);
}

static PyObject *fill(PyObject *self, PyObject *const *args, size_t nargs, PyObject *kwnames,
                      PyObject *Py_UNUSED(notes)) {
    CL_SIGNATURE(signature, "fill", 2, "destination", "value");
    PyObject *given[2];
    return cl_bind(&signature, args, (Py_ssize_t)nargs, kwnames, given) < 0 ? NULL
                                                                            : add_move(self, CL_ENTRY_FILL, given);
}

static PyObject *copy(PyObject *self, PyObject *const *args, size_t nargs, PyObject *kwnames,
                      PyObject *Py_UNUSED(notes)) {
    CL_SIGNATURE(signature, "copy", 2, "destination", "source");
    PyObject *given[2];
    return cl_bind(&signature, args, (Py_ssize_t)nargs, kwnames, given) < 0 ? NULL
                                                                            : add_move(self, CL_ENTRY_COPY, given);
}

static PyObject *batch_fill(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return traced(CL_NAME("Batch.fill"), fill, self, args, nargs, kwnames);
}

static PyObject *batch_copy(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return traced(CL_NAME("Batch.copy"), copy, self, args, nargs, kwnames);
}

/* ---- Submitting ---- */

/* A tracer of torch's would leave the work out of its graph. */
static int check_tracer(void) {
    int may_be = cl_torch_may_trace();
    if (CL_LIKELY(may_be <= 0))
        return may_be;
    PyObject *check = cl_import("culean._graphs", "refuse_batch"), *answer = cl_call_helper(check, NULL);
    Py_XDECREF(check);
    Py_XDECREF(answer);
    return answer ? 0 : -1;
}

/* The batch is busy. Whatever happens, its launches can be replayed. */
static PyObject *submit(cl_batch *self, bool reads_slots, PyObject *notes) {
    int outcome = check_tracer() < 0 ? -1 : cl_batch_submit(self, reads_slots, notes);
    release(self, CL_BATCH_READY);
    return outcome < 0 ? failed(reads_slots ? "replay()" : "Batch") : Py_NewRef(Py_None);
}

/* A generator's block may end in another thread than it began in. */
static int acquire_to_leave(cl_batch *self) {
    cl_batch_state state = CL_BATCH_COLLECTING;
    return atomic_compare_exchange_strong(&self->state, &state, CL_BATCH_BUSY) ? 0 : refuse_state(self, state, true);
}

static PyObject *leave(PyObject *self, PyObject *const *Py_UNUSED(args), size_t Py_UNUSED(nargs),
                       PyObject *Py_UNUSED(kwnames), PyObject *notes) {
    return acquire_to_leave((cl_batch *)self) < 0 ? failed("Batch") : submit((cl_batch *)self, false, notes);
}

static PyObject *batch_exit(PyObject *object, PyObject *const *args, Py_ssize_t nargs) {
    cl_batch *self = (cl_batch *)object;
    if (nargs != 3)
        return PyErr_Format(PyExc_TypeError, "__exit__(): expected 3 arguments, got %zd", nargs);
    if (args[0] == Py_None)
        return traced(CL_NAME("Batch.__exit__"), leave, object, NULL, 0, NULL);
    if (acquire_to_leave(self) < 0)
        return failed("Batch");
    cl_recording_reset(&self->recording, self->given);
    release(self, CL_BATCH_EMPTY);
    Py_RETURN_NONE;
}

static PyObject *replay(PyObject *object, PyObject *const *Py_UNUSED(args), size_t Py_UNUSED(nargs),
                        PyObject *Py_UNUSED(kwnames), PyObject *notes) {
    cl_batch *self = (cl_batch *)object;
    int state = acquire(self, false);
    if (state == CL_BATCH_READY)
        return submit(self, true, notes);
    if (state == CL_BATCH_EMPTY) {
        release(self, CL_BATCH_EMPTY);
        PyErr_SetString(PyExc_RuntimeError,
                        "there is nothing to replay: a `with batch:` block has to run to its end first");
    }
    return failed("replay()");
}

static PyObject *batch_replay(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    return traced(CL_NAME("Batch.replay"), replay, self, NULL, 0, NULL);
}

/* ---- Its life ---- */

static PyObject *batch_new(PyTypeObject *cls, PyObject *args, PyObject *kwargs) {
    PyObject *stream = Py_None;
    CUstream handle = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O:Batch", (char *[]){"stream", NULL}, &stream))
        return NULL;
    if (stream != Py_None && cl_stream_from(stream, &handle) < 0)
        return failed("Batch(): stream");
    cl_batch *self = (cl_batch *)cls->tp_alloc(cls, 0);
    if (self) {
        self->stream = Py_NewRef(stream);
        self->given = (cl_ordering){handle, stream != Py_None, stream != Py_None};
    }
    return (PyObject *)self;
}

static void empty(cl_batch *self) {
    release(self, CL_BATCH_BUSY);
    cl_flights_release(&self->flights, &self->cuda);
    cl_recording_release(&self->recording);
    cl_shelf_release(&self->shelf, &self->cuda);
    release(self, CL_BATCH_EMPTY);
}

static PyObject *batch_clear(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    if (acquire((cl_batch *)self, false) < 0)
        return failed("clear()");
    empty((cl_batch *)self);
    Py_RETURN_NONE;
}

static int batch_traverse(PyObject *object, visitproc visit, void *arg) {
    const cl_batch *self = (cl_batch *)object;
    Py_VISIT(self->stream);
    return cl_recording_traverse(&self->recording, visit, arg)
               ?: cl_shelf_traverse(&self->shelf, visit, arg) ?: cl_flights_traverse(&self->flights, visit, arg);
}

/* In a cycle, this comes before any array of a running submission is cleared. */
static void batch_finalize(PyObject *self) { empty((cl_batch *)self); }

static int batch_drop(PyObject *self) {
    empty((cl_batch *)self);
    return 0;
}

static void batch_dealloc(PyObject *object) {
    PyObject_GC_UnTrack(object);
    PyObject_ClearWeakRefs(object);
    empty((cl_batch *)object);
    Py_XDECREF(((cl_batch *)object)->stream);
    Py_TYPE(object)->tp_free(object);
}

/* A copy starts empty: the original's launches name the original's arrays. */
static PyObject *batch_duplicate(PyObject *self, PyObject *Py_UNUSED(memo)) {
    return PyObject_CallOneArg((PyObject *)Py_TYPE(self), ((cl_batch *)self)->stream);
}

static PyObject *batch_reduce(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    if (((cl_batch *)self)->given.is_given)
        return PyErr_Format(PyExc_TypeError, "cannot pickle this Batch: its stream means nothing in another process");
    return Py_BuildValue("O()", Py_TYPE(self));
}

PyTypeObject cl_batch_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "culean.Batch",
    .tp_doc =
        "Batch(stream=None)\n--\n\n"
        "`with batch:` collects the launches that have stream=batch, and on leaving submits them as one graph.\n\n"
        "They run in order, after all else in the block, on `stream` or where a Kernel on their arrays would.\n"
        "An exception in the block submits nothing.",
    .tp_basicsize = sizeof(cl_batch),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = batch_new,
    .tp_dealloc = batch_dealloc,
    .tp_traverse = batch_traverse,
    .tp_clear = batch_drop,
    .tp_finalize = batch_finalize,
    .tp_weaklistoffset = offsetof(cl_batch, weak_references),
    .tp_methods =
        (PyMethodDef[]){
            {"__enter__", batch_enter, METH_NOARGS},
            {"__exit__", CL_METHOD(batch_exit), METH_FASTCALL},
            {"replay", batch_replay, METH_NOARGS,
             "replay($self, /)\n--\n\nSubmits the last block's launches again, with each Slot's present value."},
            {"fill", CL_METHOD(batch_fill), CL_FAST,
             "fill($self, /, destination, value)\n--\n\nAdds a step that sets each element of a contiguous array."},
            {"copy", CL_METHOD(batch_copy), CL_FAST,
             "copy($self, /, destination, source)\n--\n\n"
             "Adds a step that copies between contiguous arrays of one type and size."},
            {"clear", batch_clear, METH_NOARGS,
             "clear($self, /)\n--\n\nLets go of the last launches, their arrays and every graph."},
            {"__reduce__", batch_reduce, METH_NOARGS},
            {"__copy__", batch_duplicate, METH_NOARGS},
            {"__deepcopy__", batch_duplicate, METH_O},
            {0},
        },
    .tp_members =
        (PyMemberDef[]){
            {"stream", T_OBJECT_EX, offsetof(cl_batch, stream), READONLY, "The stream that it was given, or None."},
            {0},
        },
};
