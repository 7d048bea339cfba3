/* cuFile's statistics carry no version, and each level starts with the one below it. So when the first level
   grows, as it did with readv and writev in 1.19, every member of the higher levels moves. */
#include "cufile/hooks.h"

#include "structs/members.h"

#if CUDA_VERSION >= 13000
int cl_cufile_get_statistics(cl_frame *frame, cl_slot output) {
    char *given = frame->values[output.at].p;
    if (!given)
        return cl_frame_invoke(frame);
    bool is_current = CL_FIND(cufile, cuFileReadv);
    if (!is_current && PyErr_Occurred())
        return -1;
    size_t size = frame->function->parameters[output.at].type->size;
    alignas(16) char written[cl_grown(size)];
    frame->values[output.at].p = memset(written, 0, size);
    int outcome = cl_frame_invoke(frame);
    frame->values[output.at].p = given;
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
#endif

int cl_cufile_get_properties(cl_frame *frame, cl_slot output) {
    enum { SIZE = sizeof(CUfileDrvProps_t) };
    char *given = frame->values[output.at].p;
    if (frame->sizes[output.at] == CL_UNKNOWN)
        return cl_frame_invoke(frame);
    char *written = cl_arena_allocate(&frame->arena, cl_grown(SIZE));
    if (!written)
        return -1;
    frame->values[output.at].p = memcpy(written, given, SIZE);
    int outcome = cl_frame_invoke(frame);
    memcpy(given, written, SIZE);
    return outcome;
}
