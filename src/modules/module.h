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

int cl_module_fill(cl_served *served, PyObject *object);
/* The type that a module exports under this name, which it must have. */
const cl_type *cl_module_type(const cl_module *module, const char *name);

#endif
