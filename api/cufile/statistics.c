/* cuFile's statistics carry no version, and each level starts with the one below it. So when the first level
   grows, as it did with readv and writev in 1.19, every member of the higher levels moves. */
#include "cufile/hooks.h"

#include "structs/members.h"

int cl_run_statistics(cl_frame *frame) {
    char *given = frame->values[0].p;
    if (!given)
        return cl_frame_invoke(frame);
    bool is_current = CL_FIND(cufile, cuFileReadv);
    if (!is_current && PyErr_Occurred())
        return -1;
    size_t size = frame->function->parameters[0].type->size;
    _Alignas(16) char written[cl_grown(size)];
    frame->values[0].p = memset(written, 0, size);
    int outcome = cl_frame_invoke(frame);
    frame->values[0].p = given;
    if (outcome < 0 || frame->status != 0)
        return outcome;
    if (!is_current) {
        enum { THEIRS = offsetof(CUfileStatsLevel1_t, readv_ops), OURS = sizeof(CUfileStatsLevel1_t) };
        memmove(written + OURS, written + THEIRS, size - OURS);
        memset(written + THEIRS, 0, OURS - THEIRS);
    }
    memcpy(given, written, size);
    return 0;
}

int cl_run_properties(cl_frame *frame) {
    enum { SIZE = sizeof(CUfileDrvProps_t) };
    char *given = frame->values[0].p;
    if (frame->sizes[0] == CL_UNKNOWN)
        return cl_frame_invoke(frame);
    char *written = cl_arena_allocate(&frame->arena, cl_grown(SIZE));
    if (!written)
        return -1;
    frame->values[0].p = memcpy(written, given, SIZE);
    int outcome = cl_frame_invoke(frame);
    memcpy(given, written, SIZE);
    return outcome;
}
