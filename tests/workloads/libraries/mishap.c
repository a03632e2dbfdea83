// Preloaded into useq, this makes happen at an exact moment what is rare in life. MISHAP says what:
//   batch ERRNO     every batch call on a map stops partway with that error, as when the
//                   kernel cannot have the memory or the lock for a hash chain
//   refuse ERRNO    every batch call fails before the kernel has touched its arguments
//   compiled SHELL  runs the command as the first map is made
//   loaded SHELL    runs it as the first program is loaded, just before it is attached
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BEFORE_FAILING = 20 }; // entries; no chain is that long

static const char *detail_of(const char *kind) {
    const char *mishap = getenv("MISHAP");
    return mishap && strncmp(mishap, kind, strlen(kind)) == 0 ? mishap + strlen(kind) : NULL;
}

static int fail_with(const char *number) {
    errno = (int)strtol(number, NULL, 10);
    return -errno;
}

#define BATCH_CALL(name)                                                                           \
    int name(int fd, void *from, void *next, void *keys, void *values, uint32_t *count,            \
             const void *options) {                                                                \
        if (detail_of("refuse "))                                                                  \
            return fail_with(detail_of("refuse "));                                                \
        const char *error = detail_of("batch ");                                                   \
        if (error && *count > BEFORE_FAILING)                                                      \
            *count = BEFORE_FAILING;                                                               \
        __typeof__(name) *real = dlsym(RTLD_NEXT, #name);                                          \
        int status = real(fd, from, next, keys, values, count, options);                           \
        return error && status == 0 ? fail_with(error) : status;                                   \
    }

BATCH_CALL(bpf_map_lookup_batch)
BATCH_CALL(bpf_map_lookup_and_delete_batch)

static void run_once(const char *kind) {
    if (!detail_of(kind))
        return;
    unsetenv("LD_PRELOAD");
    if (system(detail_of(kind)) != 0) // NOLINT(cert-env33-c): the test wrote it
        abort();
    unsetenv("MISHAP");
}

int bpf_map_create(int type, const char *name, uint32_t key_size, uint32_t value_size,
                   uint32_t entries, const void *options) {
    run_once("compiled ");
    __typeof__(bpf_map_create) *real = dlsym(RTLD_NEXT, "bpf_map_create");
    return real(type, name, key_size, value_size, entries, options);
}

int bpf_prog_load(int type, const char *name, const char *license, const void *code, size_t length,
                  void *options) {
    run_once("loaded ");
    __typeof__(bpf_prog_load) *real = dlsym(RTLD_NEXT, "bpf_prog_load");
    return real(type, name, license, code, length, options);
}
