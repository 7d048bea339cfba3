/* Every call to the operating system. None needs the GIL. */
#ifndef CULEAN_SYSTEM_H
#define CULEAN_SYSTEM_H

#include "platform/cpython.h"

/* Where, below `nvidia`, CUDA 13's wheels have their libraries; and the name of the shared cudart. */
#ifdef _WIN32
#define CL_SYSTEM_WHEEL_FOLDER "cu13/bin/x86_64/"
#define CL_SYSTEM_CUDART "cudart64_%d.dll"
#define CL_SYSTEM_CUDART12 "cuda_runtime/bin/cudart64_12.dll"
#else
#define CL_SYSTEM_WHEEL_FOLDER "cu13/lib/"
#define CL_SYSTEM_CUDART "libcudart.so.%d"
#define CL_SYSTEM_CUDART12 "cuda_runtime/lib/libcudart.so.12"
#endif

/* Loads a shared library by path or soname. On failure returns NULL and points `reason` at the cause. */
void *cl_system_open(const char *file, const char **reason);
/* The same for a file in `folder`, which is relative to culean's own and empty or ends with a slash. */
void *cl_system_open_beside(const char *folder, const char *file);
/* A library that the process has loaded already, or NULL. */
void *cl_system_find_loaded(const char *soname);
/* A symbol of the program or of a library that is loaded for all to use, or NULL. */
void *cl_system_exported_symbol(const char *name);
void *cl_system_symbol(void *library, const char *name);
/* The file that holds `address`, or NULL. */
const char *cl_system_file_of(const void *address);
/* The pointer that lies at an address, or NULL if that cannot be read. */
void *cl_system_word_at(const void *address);
const char *cl_system_environment(const char *name);
uint64_t cl_system_nanoseconds(void);
void cl_system_pause(void);
/* Gives this thread the "C" locale. Returns what the second function needs to restore the earlier one. */
void *cl_system_enter_c_locale(void);
void cl_system_leave_c_locale(void *earlier);
/* Has `reset` called in the child after every fork. */
void cl_system_after_fork(void (*reset)(void));

#endif
