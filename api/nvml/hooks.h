/* The hand-written parts of NVML, as api/nvml/table.toml names them. */
#ifndef CULEAN_NVML_HOOKS_H
#define CULEAN_NVML_HOOKS_H

#include "call/kinds/kinds.h"
#include "nvml_symbols.h"

/* module.c */
void cl_nvml_version(char *text, size_t size);
const char *cl_nvml_describe(int64_t status);
CL_EXPORT extern PyMethodDef cl_nvml_methods[];
CL_EXPORT int cl_nvml_finish(PyObject *module);
/* A `run` for the calls that store or fetch process names. It is cl_run_counted where there is a `subject`. */
CL_EXPORT int cl_nvml_run_in_c_locale(cl_frame *frame);

/* kinds.c */
CL_EXPORT extern const cl_kind cl_kind_nvml_fields;   /* field values, or their ids; they go in and may come out */
CL_EXPORT extern const cl_kind cl_kind_nvml_counters; /* the counters of an nvmlPRMCounterList_v1_t, in and out */
CL_EXPORT extern const cl_kind cl_kind_nvml_uuid;     /* the value of an nvmlUUID_t whose type is set */
/* A struct that goes in, is filled in and comes out. None stands for a new one. */
CL_EXPORT extern const cl_kind cl_kind_nvml_query;
/* A struct that goes in as a copy with the version that our headers give it. */
CL_EXPORT extern const cl_kind cl_kind_nvml_versioned;
/* vGPU metadata, whose last member runs on past the end of the struct. `length` is the room to make. */
CL_EXPORT extern const cl_kind cl_kind_nvml_metadata, cl_kind_nvml_metadata_out;

#endif
