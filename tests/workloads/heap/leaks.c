// Allocates in every way that C can, frees some of it, and reports its own account.
// NOLINTBEGIN(clang-analyzer-unix.Malloc): it leaks on purpose
#include <malloc.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "ledger.h"

#define WEAK __attribute__((weak))
WEAK void *mallocx(size_t size, int flags);
WEAK void *rallocx(void *block, size_t size, int flags);
WEAK size_t xallocx(void *block, size_t size, size_t extra, int flags);
WEAK void dallocx(void *block, int flags);
WEAK void sdallocx(void *block, size_t size, int flags);
WEAK int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);

enum { PAGE = 4096, MIB = 1 << 20, THREADS = 4, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };
enum { WRITABLE = PROT_READ | PROT_WRITE };

// The compiler would refuse these, or change the calls that have them.
static volatile size_t too_much = SIZE_MAX / 2, half_of_all_bits = (size_t)1 << 32, nothing;
static void *volatile null;
static void *(*volatile pointer_to_malloc)(size_t) = malloc;

#define ALLOCATOR(name, call)                                                                      \
    SITE Held name(long size) {                                                                    \
        return GOT(call, size);                                                                    \
    }

ALLOCATOR(by_malloc, malloc(size))
ALLOCATOR(by_pointer, pointer_to_malloc(size))
ALLOCATOR(by_calloc, calloc(size / 8, 8))
ALLOCATOR(by_realloc_of_null, realloc(null, size))
ALLOCATOR(by_memalign, memalign(256, size))
ALLOCATOR(by_aligned_alloc, aligned_alloc(64, size))
ALLOCATOR(by_valloc, valloc(size))
ALLOCATOR(by_mallocx, mallocx(size, 0))
ALLOCATOR(by_mmap, mmap(NULL, size, WRITABLE, ANONYMOUS, -1, 0))
ALLOCATOR(by_shared_mmap, mmap(NULL, size, WRITABLE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
ALLOCATOR(before_the_trace, malloc(size))

SITE Held by_posix_memalign(long size) {
    void *block = NULL;
    return GOT(posix_memalign(&block, 128, size) ? NULL : block, size);
}

#define RESIZER(name, call)                                                                        \
    SITE Held name(Held old, long size) {                                                          \
        char *block = give_up(old);                                                                \
        return GOT(call, size);                                                                    \
    }

RESIZER(by_realloc, realloc(block, size))
RESIZER(by_reallocarray, reallocarray(block, size / 4, 4))
RESIZER(by_rallocx, rallocx(block, size, 0))
RESIZER(by_xallocx, xallocx(block, size, 0, 0) >= (size_t)size ? block : NULL)
RESIZER(by_mremap, mremap(block, old.bytes, size, MREMAP_MAYMOVE))
RESIZER(by_fixed_mmap, mmap(block, size, WRITABLE, ANONYMOUS | MAP_FIXED, -1, 0))

// None of these allocates or frees anything.
SITE void fail_to_allocate(Held kept) {
    void *block = kept.at;
    if (malloc(too_much) || calloc(half_of_all_bits, half_of_all_bits) ||
        realloc(kept.at, too_much) || reallocarray(kept.at, half_of_all_bits, half_of_all_bits) ||
        !posix_memalign(&block, 64, too_much) ||
        mmap(NULL, too_much, WRITABLE, ANONYMOUS, -1, 0) != MAP_FAILED ||
        mmap(NULL, MIB, PROT_NONE, ANONYMOUS, -1, 0) == MAP_FAILED ||
        mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0) == MAP_FAILED)
        errx(1, "an allocation did not go as planned");
    free(null);
}

// Some allocators answer with an empty block.
SITE void resize_to_nothing(Held held) {
    free(realloc(give_up(held), nothing));
}

static void use_mappings(void);

static void use_jemalloc(long size) {
    by_mallocx(size);
    dallocx(give_up(by_mallocx(size)), 0);
    sdallocx(give_up(by_mallocx(size)), size, 0);
    by_rallocx(by_mallocx(size), 3 * size);
    by_xallocx(by_mallocx(size), size - 1);
}

// The largest are mapped by the allocator, which then resizes them with mremap.
static void use_every_function(void) {
    Held (*const allocators[])(long) = {by_malloc,         by_calloc,        by_realloc_of_null,
                                        by_memalign,       by_aligned_alloc, by_valloc,
                                        by_posix_memalign, by_pointer};
    for (long size = 64; size <= 16 * MIB; size *= 8) {
        for (size_t i = 0; i < sizeof allocators / sizeof *allocators; i++) {
            allocators[i](size);
            free(give_up(allocators[i](2 * size)));
        }
        by_realloc(by_realloc(by_malloc(size), 5 * size), size / 2);
        free(give_up(by_reallocarray(by_reallocarray(by_calloc(size), 2 * size), 3 * size)));
        resize_to_nothing(by_malloc(size));
        if (mallocx)
            use_jemalloc(size);
    }
    fail_to_allocate(by_malloc(100));
    use_mappings();
}

static void unmap_part(Held held, long offset, long bytes) {
    if (munmap(give_up_part(held, offset, bytes), bytes))
        err(1, "munmap");
}

static void use_mappings(void) {
    for (long unit = PAGE; unit <= 64 * MIB; unit *= 128) {
        Held held = by_mmap(11 * unit);
        unmap_part(held, 0, unit);
        unmap_part(held, 10 * unit, unit);
        unmap_part(held, 4 * unit, 2 * unit);
        by_fixed_mmap((Held){held.at + 7 * unit, unit, held.account}, unit);
        // One call over the ends of two pieces, and the hole between them.
        give_up_part(held, 0, 2 * unit);
        munmap(held.at + 3 * unit, 4 * unit);
        unmap_part(by_mmap(3 * unit), 0, 3 * unit);
        by_mremap(by_mremap(by_mmap(2 * unit), 9 * unit), 5 * unit);
        unmap_part(by_shared_mmap(2 * unit), unit, unit);
    }
    Held held = by_mmap(4 * PAGE);
    if (munmap(held.at + 1, PAGE) == 0 || mmap(give_up_part(held, PAGE, PAGE), PAGE, PROT_NONE,
                                               ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        errx(1, "a mapping did not go as planned");
}

// ---- Threads

static long rounds;
static Held shared_mapping;
static int handovers[2];
static pthread_barrier_t barrier;

// Each frees what another allocated, and all cut pages out of one mapping.
static void *trade(void *index) {
    pthread_barrier_wait(&barrier);
    for (long i = 0; i < rounds; i++) {
        Held held = by_realloc(by_malloc(24 + i % 200), 300 + i % 1000);
        if (write(handovers[1], &held, sizeof held) < 0 ||
            read(handovers[0], &held, sizeof held) < 0)
            err(1, "pipe");
        if (i % 10)
            free(give_up(held));
        unmap_part(shared_mapping, (i * (THREADS + 1) + (long)index) * PAGE, PAGE);
        unmap_part(by_mremap(by_mmap(PAGE), 3 * PAGE), 0, (i % 10 ? 3 : 1) * PAGE);
    }
    return NULL;
}

static void use_threads(void) {
    pthread_t threads[THREADS];
    shared_mapping = by_mmap(rounds * (THREADS + 1) * PAGE);
    if (pipe(handovers) || pthread_barrier_init(&barrier, NULL, THREADS))
        err(1, "pipe");
    for (long i = 0; i < THREADS; i++)
        threads[i] = start_thread(trade, (void *)i);
    for (long i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

// ---- Processes

ALLOCATOR(in_parent, malloc(size))
ALLOCATOR(in_child, malloc(size))
ALLOCATOR(before_exec, malloc(size))

// A child frees only its own copy of its parent's block.
static void use_processes(char **program) {
    Held inherited = in_parent(1000);
    for (int runs_program = 0; runs_program < 2; runs_program++) {
        if (fork() == 0) {
            free(inherited.at);
            (runs_program ? before_exec : in_child)(2000);
            if (runs_program)
                execv(*program, program);
            _exit(runs_program);
        }
        int status = 0;
        if (wait(&status) < 0 || status)
            errx(1, "a child failed");
    }
}

static void pause_at(const char *word) {
    if (write(STDOUT_FILENO, word, strlen(word)) < 0 || read(STDIN_FILENO, &(char){0}, 1) < 0)
        err(1, "cannot pause");
}

static void outlast_a_trace(void) {
    Held freed = before_the_trace(100), resized = before_the_trace(200);
    char *mapping = mmap(NULL, MIB, WRITABLE, ANONYMOUS, -1, 0);
    memset(accounts, 0, sizeof accounts);
    freed.account = resized.account = &(Account){0};
    pause_at("ready\n");
    free(give_up(freed));
    munmap(mapping, MIB);
    by_realloc(resized, 5000);
    use_every_function();
    pause_at("done\n");
}

// ---- The allocator's own figure

static long allocated_by_allocator(void) {
    uint64_t taken = 0, given = 0;
    size_t size = sizeof taken;
    if (mallctl && !mallctl("thread.allocated", &taken, &size, NULL, 0) &&
        !mallctl("thread.deallocated", &given, &size, NULL, 0))
        return (long)(taken - given);
#ifdef __GLIBC__
    return (long)mallinfo2().uordblks;
#else
    errx(1, "this allocator has no statistics");
#endif
}

// The sizes are ones that jemalloc does not round up, and that glibc keeps in no cache.
static void compare_with_allocator(void) {
    free(give_up(by_malloc(2048)));
    long before = allocated_by_allocator();
    for (long i = 0; i < rounds; i++) {
        Held held = by_realloc(by_malloc(2048), 2048 << i % 4);
        if (i % 3)
            free(give_up(held));
    }
    report("{\"allocator\": %ld}", allocated_by_allocator() - before);
}

// ---- For the benchmark: the time of one malloc() and its free()

static void time_pairs(void) {
    enum { BATCH = 200 };
    long best = INT64_MAX;
    for (long i = 0; i < rounds; i++) {
        long began = now_ns();
        for (int j = 0; j < BATCH; j++)
            free(give_up(by_malloc(64)));
        long took = now_ns() - began;
        best = took < best ? took : best;
    }
    report("{\"ns\": %ld}", best / BATCH);
}

int main(int argc, char **argv) {
    need_arguments(argc, 1,
                   "leaks everything | mappings | outlast | threads N | statistics N | many N | "
                   "pages N | pairs N | family PROGRAM... | linger PROGRAM...");
    bool lingers = !strcmp(argv[1], "linger"), has_family = lingers || !strcmp(argv[1], "family");
    rounds = argc > 2 && !has_family ? number(argv[2]) : 0;
    if (!strcmp(argv[1], "everything"))
        use_every_function();
    else if (!strcmp(argv[1], "mappings"))
        use_mappings();
    else if (!strcmp(argv[1], "outlast"))
        outlast_a_trace();
    else if (!strcmp(argv[1], "threads"))
        use_threads();
    else if (!strcmp(argv[1], "statistics"))
        compare_with_allocator();
    else if (!strcmp(argv[1], "pairs"))
        time_pairs();
    else if (has_family)
        use_processes(argv + 2);
    else
        for (long i = 0; i < rounds; i++)
            strcmp(argv[1], "pages") ? by_malloc(16) : by_mmap(PAGE);
    if (lingers)
        pause_at("done\n");
    report_accounts();
}
// NOLINTEND(clang-analyzer-unix.Malloc)
