/* Finds cudart's functions inside the shared object of runtime_archive.h. */
#include "runtime/archive.h"

#include "runtime_symbols.h"

static const cl_runtime_entry legacy_entries[] = {CL_EACH_runtime(CL_RUNTIME_ENTRY){}};

void *cl_runtime_archive_find(const char *name, bool per_thread) {
    const cl_runtime_entry *entry = per_thread ? cl_runtime_per_thread_entries : legacy_entries;
    while (entry->name && strcmp(entry->name, name) != 0)
        entry++;
    return entry->name ? cl_private_function(entry->function) : NULL;
}
