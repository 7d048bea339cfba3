/* Turns a module's tables into its namespace. The generated modules include only this header. */
#ifndef CULEAN_MODULE_H
#define CULEAN_MODULE_H

#include "call/call.h"
#include "call/callbacks.h"
#include "call/exceptions.h"
#include "call/keepers.h"
#include "call/kept.h"
#include "call/kinds/kinds.h"
#include "structs/members.h"

CL_EXPORT extern PyModuleDef_Slot cl_module_slots[];

/* The tables behind a module object, for hand-written functions. */
static inline cl_module *cl_module_of(PyObject *module) { return (cl_module *)PyModule_GetDef(module); }

#endif
