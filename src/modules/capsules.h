/* The Cython-level modules: a dict `__pyx_capi__` of capsules, each with a trampoline to one function. */
#ifndef CULEAN_CAPSULES_H
#define CULEAN_CAPSULES_H

#include "call/library.h"
#include "call/registry.h"

typedef struct {
    const char *name;
    const char *signature; /* as Cython spells it; the name of the capsule */
    void *trampoline;
    cl_symbol *symbol;
    const char *earlier_signature;
    uint32_t earlier_until; /* the last release that has it */
} cl_capsule;

typedef struct {
    cl_served served;
    const cl_library *library;
    const cl_capsule *capsules;
    size_t count;
    atomic_bool searched; /* every symbol of `library` has been looked for */
} cl_capsule_module;

int cl_capsules_fill(cl_served *served, PyObject *object);

/* The address of a module's function, or NULL with an exception for the calling thread. Works with or without the
   GIL. Once Python has shut down it can neither search nor raise. */
CL_COLD void *cl_capsule_address(cl_capsule_module *module, size_t index);

#define CL_ENTRY_POINT(index) ((void *)trampoline_##index)

// NOLINTBEGIN(bugprone-macro-parentheses)

/* Defines target_<index>, which starts as a function that puts the real one in its place.
   `parameters` and `arguments` come in parentheses, and the file defines CL_CAPSULES as its cl_capsule_module. */
#define CL_TARGET(index, Result, failure, parameters, arguments)                                                       \
    static CL_COLD Result first_call_##index parameters;                                                               \
    static Result(*_Atomic target_##index) parameters = first_call_##index;                                            \
    static Result first_call_##index parameters {                                                                      \
        Result(*function) parameters = cl_capsule_address(&CL_CAPSULES, index);                                        \
        return function ? (target_##index = function) arguments : failure;                                             \
    }

/* Compiles to one indirect jump. */
#define CL_TRAMPOLINE(index, Result, failure, parameters, arguments)                                                   \
    CL_TARGET(index, Result, failure, parameters, arguments)                                                           \
    static Result trampoline_##index parameters { return target_##index arguments; }

/* These two also tell the registry about the handle, which `handle` gives as an expression over the arguments. */
#define CL_CREATING_TRAMPOLINE(index, Result, failure, parameters, arguments, library, handle)                         \
    CL_TARGET(index, Result, failure, parameters, arguments)                                                           \
    static Result trampoline_##index parameters {                                                                      \
        Result status = target_##index arguments;                                                                      \
        if (status == 0)                                                                                               \
            cl_registry_mark(library, handle, CL_LIVE);                                                                \
        return status;                                                                                                 \
    }

#define CL_DESTROYING_TRAMPOLINE(index, Result, failure, parameters, arguments, library, handle)                       \
    CL_TARGET(index, Result, failure, parameters, arguments)                                                           \
    static Result trampoline_##index parameters {                                                                      \
        const void *destroyed = handle;                                                                                \
        cl_registry_state earlier = cl_registry_mark(library, destroyed, CL_DESTROYED);                                \
        Result status = target_##index arguments;                                                                      \
        if (status != 0)                                                                                               \
            cl_registry_restore(library, destroyed, earlier);                                                          \
        return status;                                                                                                 \
    }

// NOLINTEND(bugprone-macro-parentheses)

#endif
