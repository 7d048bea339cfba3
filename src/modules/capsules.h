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
} cl_capsule;

typedef struct {
    PyModuleDef definition;
    const cl_library *library;
    const cl_capsule *capsules;
    size_t count;
    atomic_bool searched; /* every symbol of `library` has been looked for */
} cl_capsule_module;

CL_EXPORT extern PyModuleDef_Slot cl_capsule_module_slots[];
CL_EXPORT extern PyMethodDef cl_capsule_module_methods[];

/* The address of a module's function, or NULL with an exception for the calling thread. Works with or without the
   GIL. Once Python has shut down it can neither search nor raise. */
CL_EXPORT CL_COLD void *cl_capsule_address(cl_capsule_module *module, size_t index);

#define CL_CAPSULE_MODULE(name, library, table)                                                                        \
    {{PyModuleDef_HEAD_INIT, name, "The functions that Cython modules cimport.",                                       \
      .m_methods = cl_capsule_module_methods, .m_slots = cl_capsule_module_slots},                                     \
     library,                                                                                                          \
     table,                                                                                                            \
     sizeof(table) / sizeof *(table)}

#define CL_ENTRY_POINT(index) ((void *)trampoline_##index)

// NOLINTBEGIN(bugprone-macro-parentheses)

/* Defines target_<index>, which starts as a function that puts the real one in its place.
   `parameters` and `arguments` come in parentheses, and the file's cl_capsule_module is called `module`. */
#define CL_TARGET(index, Result, failure, parameters, arguments)                                                       \
    static CL_COLD Result first_call_##index parameters;                                                               \
    static Result(*_Atomic target_##index) parameters = first_call_##index;                                            \
    static Result first_call_##index parameters {                                                                      \
        Result(*function) parameters = cl_capsule_address(&module, index);                                             \
        return function ? (target_##index = function) arguments : failure;                                             \
    }

/* Compiles to one indirect jump. */
#define CL_TRAMPOLINE(index, Result, failure, parameters, arguments)                                                   \
    CL_TARGET(index, Result, failure, parameters, arguments)                                                           \
    static Result trampoline_##index parameters { return target_##index arguments; }

/* This one first gives its arguments to `before`, which needs no GIL. */
#define CL_TELLING_TRAMPOLINE(index, Result, failure, parameters, arguments, before)                                   \
    CL_TARGET(index, Result, failure, parameters, arguments)                                                           \
    static Result trampoline_##index parameters {                                                                      \
        before arguments;                                                                                              \
        return target_##index arguments;                                                                               \
    }

/* These two also tell the registry about the handle that the argument `handle` points at. */
#define CL_CREATING_TRAMPOLINE(index, Result, failure, parameters, arguments, library, handle)                         \
    CL_TARGET(index, Result, failure, parameters, arguments)                                                           \
    static Result trampoline_##index parameters {                                                                      \
        Result status = target_##index arguments;                                                                      \
        if (status == 0 && handle)                                                                                     \
            cl_registry_mark(library, *handle, CL_LIVE);                                                               \
        return status;                                                                                                 \
    }

#define CL_DESTROYING_TRAMPOLINE(index, Result, failure, parameters, arguments, library, handle)                       \
    CL_TARGET(index, Result, failure, parameters, arguments)                                                           \
    static Result trampoline_##index parameters {                                                                      \
        const void *destroyed = handle ? *handle : NULL;                                                               \
        cl_registry_state earlier = cl_registry_mark(library, destroyed, CL_DESTROYED);                                \
        Result status = target_##index arguments;                                                                      \
        if (status != 0)                                                                                               \
            cl_registry_restore(library, destroyed, earlier);                                                          \
        return status;                                                                                                 \
    }

// NOLINTEND(bugprone-macro-parentheses)

#endif
