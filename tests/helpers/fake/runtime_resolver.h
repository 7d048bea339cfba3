/* The one entry point of culean's private cudart, answered with the fake's own functions. */
#pragma once

#ifdef _WIN32
void *GetModuleHandleA(const char *name), *GetProcAddress(void *module, const char *name);
#define FAKE_SYMBOL(name) GetProcAddress(GetModuleHandleA(FAKE_SONAME), name)
#else
#include <dlfcn.h>
#define FAKE_SYMBOL(name) dlsym(dlopen(FAKE_SONAME, RTLD_NOW | RTLD_NOLOAD), name)
#endif

/* The last request's choice of default stream. */
int fake_per_thread = -1;

void *cl_runtime_archive_find(const char *name, bool per_thread) {
    fake_per_thread = per_thread;
    return FAKE_SYMBOL(name);
}
