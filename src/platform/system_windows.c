/* The operating-system calls of system.h, for Windows. Paths are UTF-8, as Python encodes them there. */
#include "platform/system.h"

#define WIN32_LEAN_AND_MEAN
#include <wchar.h>
#include <windows.h>

constexpr int LONGEST_PATH = 4096;

static bool widen(const char *text, wchar_t *wide, int room) {
    if (!MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, room))
        return false;
    for (; *wide; wide++)
        *wide = *wide == L'/' ? L'\\' : *wide;
    return true;
}

/* Neither the working folder nor PATH is searched, where anyone's file could be taken for the driver. */
static void *load(const wchar_t *file) {
    wchar_t whole[LONGEST_PATH];
    if (!wcschr(file, L'\\'))
        return LoadLibraryExW(file, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    DWORD length = GetFullPathNameW(file, LONGEST_PATH, whole, NULL);
    return length && length < LONGEST_PATH
               ? LoadLibraryExW(whole, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR)
               : NULL;
}

void *cl_system_open(const char *file, const char **reason) {
    static thread_local char words[512];
    wchar_t wide[LONGEST_PATH];
    void *library = widen(file, wide, LONGEST_PATH) ? load(wide) : NULL;
    if (!library) {
        DWORD error = GetLastError();
        snprintf(words, sizeof words, "%s: %s (Windows error %lu)", file,
                 error == ERROR_MOD_NOT_FOUND ? "it, or a DLL that it needs, was not found" : "it did not load", error);
        *reason = words;
    }
    return library;
}

static bool path_of(const void *address, wchar_t *path) {
    HMODULE module;
    DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    DWORD length = GetModuleHandleExW(flags, address, &module) ? GetModuleFileNameW(module, path, LONGEST_PATH) : 0;
    return length && length < LONGEST_PATH;
}

void *cl_system_open_beside(const char *folder, const char *file) {
    wchar_t path[2 * LONGEST_PATH];
    char rest[LONGEST_PATH];
    snprintf(rest, sizeof rest, "%s%s", folder, file);
    return path_of((const void *)cl_system_open, path) && widen(rest, wcsrchr(path, L'\\') + 1, LONGEST_PATH)
               ? load(path)
               : NULL;
}

void *cl_system_find_loaded(const char *soname) {
    HMODULE module;
    return GetModuleHandleExA(0, soname, &module) ? module : NULL;
}

/* Windows has no symbols that belong to the whole process. */
void *cl_system_exported_symbol(const char *Py_UNUSED(name)) { return NULL; }

void *cl_system_symbol(void *library, const char *name) { return (void *)GetProcAddress(library, name); }

const char *cl_system_file_of(const void *address) {
    static char text[3 * LONGEST_PATH];
    wchar_t path[LONGEST_PATH];
    return path_of(address, path) && WideCharToMultiByte(CP_UTF8, 0, path, -1, text, sizeof text, NULL, NULL) ? text
                                                                                                              : NULL;
}

void *cl_system_word_at(const void *address) {
    void *word = NULL;
    return ReadProcessMemory(GetCurrentProcess(), address, (void *)&word, sizeof word, NULL) ? word : NULL;
}

const char *cl_system_environment(const char *name) { return getenv(name); }

uint64_t cl_system_nanoseconds(void) {
    LARGE_INTEGER now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return (uint64_t)((double)now.QuadPart * 1e9 / (double)rate.QuadPart);
}

void cl_system_pause(void) { Sleep(1); }

void cl_system_after_fork(void (*reset)(void)) { (void)reset; }

/* A DLL with its own C runtime, as NVIDIA's are, has a locale that is not ours to set. */
void *cl_system_enter_c_locale(void) { return NULL; }

void cl_system_leave_c_locale(void *Py_UNUSED(earlier)) {}
