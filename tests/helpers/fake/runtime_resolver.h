/* The one entry point of culean's private cudart, answered with the fake's own functions. */
#pragma once

#include <dlfcn.h>

/* The last request's choice of default stream. */
int fake_per_thread = -1;

void *cl_runtime_archive_find(const char *name, bool per_thread) {
    fake_per_thread = per_thread;
    return dlsym(dlopen(FAKE_SONAME, RTLD_NOW | RTLD_NOLOAD), name);
}
