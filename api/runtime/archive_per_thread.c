/* cudart's functions as a program that is compiled for the per-thread default stream sees them. */
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "runtime/archive.h"

#include "runtime_symbols.h"

const cl_runtime_entry cl_runtime_per_thread_entries[] = {CL_EACH_runtime(CL_RUNTIME_ENTRY){}};
