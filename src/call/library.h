/* Loads a library at its first call, and each symbol at its first use. */
#ifndef CULEAN_LIBRARY_H
#define CULEAN_LIBRARY_H

#include "values/tables.h"

extern PyObject *cl_function_not_found;
int cl_libraries_ready(void);

/* All of these need the GIL. Threads that race get the same answer, so none takes a lock. */

/* The library's handle, or NULL with an exception that says how to install it. */
void *cl_library_open(cl_library *library);
/* The symbol's address. NULL without an exception means that the library is there but lacks it. */
void *cl_symbol_find(cl_symbol *symbol);
CL_COLD void *cl_symbol_require(cl_symbol *symbol);
/* A `resolve` that asks the library itself, whatever the process exports. */
void *cl_library_symbol(cl_library *library, const cl_symbol *symbol);
/* Whether the per-thread default stream is on: 1, 0 or -1. Read once. */
int cl_per_thread_stream(void);

/* The symbol's address, or NULL with an exception. */
CL_INLINE void *cl_symbol_address(cl_symbol *symbol) {
    void *address = atomic_load_explicit(&symbol->address, memory_order_acquire);
    return CL_LIKELY(address) ? address : cl_symbol_require(symbol);
}

/* For hand-written code, which includes the generated <library>_symbols.h. The extra step lets a header's
   versioning macros expand first. CL_FUNCTION is a typed cl_symbol_address, CL_FIND a typed cl_symbol_find. */
#define CL_SYMBOL(library, name) CL_SYMBOL_EXPANDED(library, name)
#define CL_SYMBOL_EXPANDED(library, name) (&cl_##library##_symbols[CL_INDEX_##name])
#define CL_FUNCTION(library, name) ((typeof(&(name)))cl_symbol_address(CL_SYMBOL(library, name)))
#define CL_FIND(library, name) ((typeof(&(name)))cl_symbol_find(CL_SYMBOL(library, name)))

/* In place of a status: the function could not be loaded, and an exception says so. */
constexpr int CL_NOT_LOADED = -1;

/* Calls a library's function without the GIL, and gives its status. */
#define CL_STATUS(library, name, ...)                                                                                  \
    ({                                                                                                                 \
        auto loaded_function = CL_FUNCTION(library, name);                                                             \
        CL_LIKELY(loaded_function) ? (int)CL_WITHOUT_GIL(loaded_function(__VA_ARGS__)) : CL_NOT_LOADED;                \
    })

#endif
