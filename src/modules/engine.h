/* The one binary of a major version of CUDA. The generator writes its entry point and the list of its modules. */
#ifndef CULEAN_ENGINE_H
#define CULEAN_ENGINE_H

#include "values/tables.h"

/* It ends with NULL. */
extern cl_served *const cl_all_served[];

PyObject *cl_engine_definition(void);
/* The tables of the module with this name, or NULL with an exception. */
cl_served *cl_served_as(PyObject *name);

#endif
