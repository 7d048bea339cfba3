/* Quotes, in an exception, what the driver's outputs and its error log say about the call that has just failed.

   All threads share the log. Each line is "[time][thread][CUDA][level] message", and the messages about one failed
   call end with "Returning <status> (<its name>) from <function>". A log in any other form gives no note. */
#include "driver/hooks.h"

#include "call/exceptions.h"
#include "call/frame.h"
#include "values/errors.h"

/* cuda.h gives this as the most that the driver keeps. */
constexpr int LOG_BYTES = 25600;

static const char closing[] = "Returning ";

/* What has been logged since this thread last looked, or NULL with or without an exception. Reading all of a full
   log each time would slow down the programs that probe with calls that fail. */
static char *read_log(cl_arena *arena) {
    static thread_local CUlogIterator position;
    static thread_local bool has_position;
    char *log = CL_FIND(driver, cuLogsDumpToMemory) ? cl_arena_allocate(arena, LOG_BYTES + 1) : NULL;
    if (!log)
        return NULL;
    size_t size = LOG_BYTES;
    log[0] = 0;
    int status = CL_STATUS(driver, cuLogsDumpToMemory, has_position ? &position : NULL, log, &size, 0);
    has_position = !status && (has_position || !CL_STATUS(driver, cuLogsCurrent, &position, 0));
    log[Py_MIN(size, LOG_BYTES)] = 0;
    return status == CUDA_SUCCESS ? log : NULL;
}

/* The message of a line that `thread` wrote, or NULL. */
static const char *message_of(const char *line, const char *thread) {
    const char *field = line[0] == '[' ? strchr(line, ']') : NULL;
    const char *end = field && strncmp(field, thread, strlen(thread)) == 0 ? strstr(field, "] ") : NULL;
    return end ? end + 2 : NULL;
}

static bool closes_this_call(const cl_frame *frame, const char *message) {
    char start[48];
    PyOS_snprintf(start, sizeof start, "%s%lld (", closing, (long long)frame->status);
    const char *function = strrchr(message, ' ') + 1, *name = frame->function->symbol->request;
    size_t length = strlen(name);
    return strncmp(message, start, strlen(start)) == 0 && strncmp(function, name, length) == 0 &&
           (!function[length] || function[length] == '_');
}

/* Gathers this thread's messages about its latest failure at the start of `log`, over the lines already read.
   Returns their length, or 0 if that failure is not this call's. */
static size_t gather(const cl_frame *frame, char *log) {
    char thread[32];
    PyOS_snprintf(thread, sizeof thread, "][%lu][", PyThread_get_thread_ident());
    size_t used = 0, found = 0;
    for (char *line = log, *next; *line; line = next) {
        next = line + strcspn(line, "\n");
        if (*next)
            *next++ = 0;
        const char *message = message_of(line, thread);
        if (!message)
            continue;
        if (strncmp(message, closing, strlen(closing)) == 0) {
            found = closes_this_call(frame, message) ? used : 0;
            used = 0;
        } else {
            size_t length = strlen(message);
            memmove(log + used, message, length + 1);
            log[used + length] = '\n';
            used += length + 1;
            found = 0;
        }
    }
    return found ? found - 1 : 0;
}

void cl_driver_explain_update(cl_frame *Py_UNUSED(frame), PyObject *error, int result, CUgraphNode node,
                              CUgraphNode from_node) {
    if (result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
        cl_add_note(error, PyUnicode_FromFormat("GraphExecUpdateResult(%d), error node: %zu, error from node: %zu",
                                                result, (size_t)node, (size_t)from_node));
}

void cl_driver_explain_batch(cl_frame *Py_UNUSED(frame), PyObject *error, size_t index, size_t count) {
    if (index < count)
        cl_add_note(error, PyUnicode_FromFormat("error index: %zu", index));
}

void cl_driver_explain(cl_frame *frame, PyObject *error) {
    /* Polling loops get this status all the time, and it is no fault. */
    if (frame->status == CUDA_ERROR_NOT_READY)
        return;
    char *log = read_log(&frame->arena);
    size_t length = log ? gather(frame, log) : 0;
    cl_add_note(error, length ? PyUnicode_DecodeUTF8(log, (Py_ssize_t)length, "backslashreplace") : NULL);
}
