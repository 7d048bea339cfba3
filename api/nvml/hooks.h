/* The hand-written parts of NVML, as api/nvml/table.toml names them. */
#ifndef CULEAN_NVML_HOOKS_H
#define CULEAN_NVML_HOOKS_H

#include "call/kinds/kinds.h"
#include "nvml_symbols.h"

extern cl_module cl_module_nvml;

/* module.c */
void cl_nvml_version(char *text, size_t size);
const char *cl_nvml_describe(int64_t status);
extern PyMethodDef cl_nvml_methods[];
int cl_nvml_finish(PyObject *module);
/* A `run` for the calls that store or fetch process names. The second is cl_run_counted. */
int cl_nvml_run_in_c_locale(cl_frame *frame);
int cl_nvml_count_in_c_locale(cl_frame *frame, cl_slot counter);

/* kinds.c */
extern const cl_kind cl_kind_nvml_fields;   /* field values, or their ids; they go in and may come out */
extern const cl_kind cl_kind_nvml_counters; /* the counters of an nvmlPRMCounterList_v1_t, in and out */
extern const cl_kind cl_kind_nvml_uuid;     /* the value of an nvmlUUID_t whose type is set */
/* A struct that goes in, is filled in and comes out. None stands for a new one. */
extern const cl_kind cl_kind_nvml_query;
/* A struct that goes in as a copy with the version that our headers give it. */
extern const cl_kind cl_kind_nvml_versioned;
/* vGPU metadata, whose last member runs on past the end of the struct. `length` is the room to make. */
extern const cl_kind cl_kind_nvml_metadata, cl_kind_nvml_metadata_out;

/* The `detail` of metadata that goes in. */
typedef struct {
    size_t size, data;
} cl_nvml_offsets;
#define CL_NVML_OPAQUE_DATA(T) &(const cl_nvml_offsets){offsetof(T, opaqueDataSize), offsetof(T, opaqueData)}

#endif
