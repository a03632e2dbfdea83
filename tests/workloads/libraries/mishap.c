// Preloaded into useq, this makes happen at an exact moment what is rare in life. MISHAP says what:
//   batch ERRNO     every batch call on a map stops partway with that error, as when the
//                   kernel cannot have the memory or the lock for a hash chain
//   refuse ERRNO    every batch call fails before the kernel has touched its arguments
//   compiled SHELL  runs the command as the first map is made
//   loaded SHELL    runs it as the first program is loaded, just before it is attached
//   damage SEED     some words that are read from another process are wrong
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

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
    // Those that only ask the kernel for a feature have no name.
    if (name)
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

// Besides noise it makes what would trap a reader: loops, huge counts and pointers that are a
// little off. The seed also says how often.
static void damage(uint64_t *words, size_t count, uint64_t address, unsigned long seed) {
    static unsigned short state[3];
    state[2] = state[2] ? state[2] : (unsigned short)(seed + 1);
    size_t rarity = 16UL << seed % 8;
    for (size_t i = 0; i < count; i++) {
        if ((size_t)nrand48(state) % rarity)
            continue;
        uint64_t noise = (uint64_t)nrand48(state);
        const uint64_t wrong[] = {0,
                                  UINT64_MAX,
                                  INT32_MAX,
                                  noise % 256,
                                  words[noise % count],
                                  address + 8 * (i - noise % 16),
                                  words[i] + 8,
                                  words[i] ^ 1ULL << noise % 64};
        words[i] = wrong[(size_t)nrand48(state) % (sizeof wrong / sizeof *wrong)];
    }
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count,
                         const struct iovec *there, unsigned long there_count,
                         unsigned long flags) {
    __typeof__(process_vm_readv) *real = dlsym(RTLD_NEXT, "process_vm_readv");
    ssize_t size = real(pid, here, here_count, there, there_count, flags);
    if (size > 0 && detail_of("damage "))
        damage(here->iov_base, here->iov_len / 8, (uint64_t)there->iov_base,
               strtoul(detail_of("damage "), NULL, 10));
    return size;
}
