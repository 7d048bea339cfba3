/* cuFile's statistics carry no version, and each level starts with the one below it. So when the first level
   grows, as it did with readv and writev in 1.19, every member of the higher levels moves. */
#include "cufile_special.h"

#include "members.h"

int cl_run_statistics(cl_frame *frame) {
    char *given = frame->values[0].p;
    if (!given)
        return cl_frame_invoke(frame);
    bool is_current = CL_FIND(cufile, cuFileReadv);
    size_t size = frame->function->parameters[0].type->size, ours = sizeof(CUfileStatsLevel1_t);
    size_t theirs = is_current ? ours : offsetof(CUfileStatsLevel1_t, readv_ops);
    char *written = is_current || !PyErr_Occurred() ? cl_arena_allocate(&frame->arena, cl_grown(size)) : NULL;
    if (!written)
        return -1;
    frame->values[0].p = memset(written, 0, size);
    if (cl_frame_invoke(frame) < 0)
        return -1;
    if (frame->status == 0) {
        memcpy(given, written, theirs);
        memset(given + theirs, 0, ours - theirs);
        memcpy(given + ours, written + theirs, size - ours);
    }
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
