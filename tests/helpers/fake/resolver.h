/* The fake driver's cuGetProcAddress. Like the real one, it gives the newest ABI up to the version asked for. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const char *name;
    int version, per_thread;
    void *address;
} fake_entry;

extern const fake_entry fake_entries[];

/* The driver's version, and a line for each request made of it. */
int fake_version = 99990;
char fake_requests[1 << 18];
static size_t requests_used;

#undef cuGetProcAddress
#undef cuGetProcAddress_v2

CUresult cuGetProcAddress_v2(const char *name, void **address, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *outcome) {
    char line[160];
    size_t size = (size_t)snprintf(line, sizeof line, "%s %d %d\n", name, version, (int)flags);
    size_t start = __atomic_fetch_add(&requests_used, size, __ATOMIC_RELAXED);
    if (size < sizeof line && start + size < sizeof fake_requests)
        memcpy(fake_requests + start, line, size);
    int wants_per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const fake_entry *best = NULL;
    for (const fake_entry *entry = fake_entries; entry->name; entry++) {
        if (strcmp(entry->name, name) != 0 || entry->version > version || entry->per_thread > wants_per_thread)
            continue;
        if (!best || 2 * entry->version + entry->per_thread > 2 * best->version + best->per_thread)
            best = entry;
    }
    *address = best && version <= fake_version ? best->address : NULL;
    if (outcome)
        *outcome = *address ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return version <= fake_version ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
