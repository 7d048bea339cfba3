/* How a shared object of ours reaches its private copy of one of NVIDIA's libraries.

   On Linux the copy is a static library, linked in. NVIDIA's static libraries for Windows need Microsoft's compiler, so
   there it is their DLL, which lies beside ours under the name CL_PRIVATE_DLL. */
#ifndef CULEAN_PRIVATE_LIBRARY_H
#define CULEAN_PRIVATE_LIBRARY_H

#ifndef _WIN32
#define CL_EXPORTED [[gnu::visibility("default")]]
#define CL_PRIVATE_FUNCTION(function) (const void *)(function)
static inline void *cl_private_function(const void *function) { return (void *)function; }
#elifndef CL_PRIVATE_DLL
#define CL_EXPORTED
#else
#include "platform/system.h"

#define CL_EXPORTED [[gnu::dllexport]]
#define CL_PRIVATE_FUNCTION(function) #function
static inline void *cl_private_function(const void *name) {
    void *library = cl_system_find_loaded(CL_PRIVATE_DLL) ?: cl_system_open_beside("", CL_PRIVATE_DLL);
    return library ? cl_system_symbol(library, name) : NULL;
}
#endif

#endif
