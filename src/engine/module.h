/* Turns a module's tables into its namespace. The generated modules include only this header. */
#ifndef CULEAN_MODULE_H
#define CULEAN_MODULE_H

#include "call.h"
#include "callbacks.h"
#include "exceptions.h"
#include "kinds.h"
#include "lifetimes.h"
#include "members.h"

CL_EXPORT extern PyModuleDef_Slot cl_module_slots[];

/* The tables behind a module object, for hand-written functions. */
static inline cl_module *cl_module_of(PyObject *module) { return (cl_module *)PyModule_GetDef(module); }

#endif
