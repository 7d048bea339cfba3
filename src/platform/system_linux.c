/* The operating-system calls of system.h, for Linux. */
#include "platform/system.h"

#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void *cl_system_open(const char *file, const char **reason) {
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        *reason = dlerror();
    return library;
}

/* A frozen program loads the engine through a link in another folder. */
void *cl_system_open_beside(const char *folder, const char *file) {
    char own[PATH_MAX], path[2 * PATH_MAX];
    const char *reason, *loaded = cl_system_file_of((const void *)cl_system_open);
    if (!loaded || !realpath(loaded, own))
        return NULL;
    PyOS_snprintf(path, sizeof path, "%.*s/%s%s", (int)(strrchr(own, '/') - own), own, folder, file);
    return cl_system_open(path, &reason);
}

void *cl_system_find_loaded(const char *soname) { return dlopen(soname, RTLD_NOW | RTLD_NOLOAD); }

void *cl_system_exported_symbol(const char *name) { return dlsym(RTLD_DEFAULT, name); }

void *cl_system_symbol(void *library, const char *name) { return dlsym(library, name); }

const char *cl_system_file_of(const void *address) {
    Dl_info info;
    return dladdr(address, &info) ? info.dli_fname : NULL;
}

/* The kernel refuses an address that the process would crash on. */
void *cl_system_word_at(const void *address) {
    void *word = NULL;
    int ends[2];
    if (pipe(ends) < 0)
        return NULL;
    bool is_read = syscall(SYS_write, ends[1], address, sizeof word) == sizeof word &&
                   read(ends[0], (void *)&word, sizeof word) > 0;
    close(ends[0]);
    close(ends[1]);
    return is_read ? word : NULL;
}

const char *cl_system_environment(const char *name) { return getenv(name); }

uint64_t cl_system_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void cl_system_pause(void) { nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL); }

void cl_system_after_fork(void (*reset)(void)) { pthread_atfork(NULL, NULL, reset); }

static locale_t c_locale;

static void create_c_locale(void) { c_locale = newlocale(LC_ALL_MASK, "C", NULL); }

void *cl_system_enter_c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_c_locale);
    return uselocale(c_locale);
}

void cl_system_leave_c_locale(void *earlier) { uselocale(earlier); }
