// Spends CPU time at the end of call chains that are known, and hard to unwind. Like all workloads,
// it is built without frame pointers.
#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../workload.h"

// Keeps a function whole, under its own name, and its calls from becoming jumps.
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum { ITEMS = 500, TURNS = 20000 };

static long cpu_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static inline void waste(long turns) {
    for (volatile long turn = 0; turn < turns; turn++)
        continue;
}

// Where a test can take exactly one stack, with a uprobe or at a system call.
FRAME void mark(void) {
    show_value(0, 0);
    usleep(1000);
}

FRAME static int compare(const void *left, const void *right) {
    waste(10);
    return ascending(left, right);
}

FRAME static void third(void) {
    long items[ITEMS];
    for (long i = 0; i < ITEMS; i++)
        items[i] = i * 7919 % ITEMS;
    qsort(items, ITEMS, sizeof *items, compare);
}

FRAME static void second(void) {
    third();
    waste(TURNS);
}

FRAME static void first(void) {
    second();
}

FRAME static void read_clock(void) {
    for (int i = 0; i < TURNS / 10; i++)
        now_ns();
}

FRAME static void handler(int signal_number) {
    (void)signal_number;
    mark();
}

FRAME static void interrupted(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
}

FRAME static void recurse(long depth) {
    if (depth)
        recurse(depth - 1);
    else
        mark();
}

// gcc finds this frame through a pointer that it saves in memory.
FRAME static void realigned(long size) {
    volatile char aligned[64] __attribute__((aligned(64))), *varying = __builtin_alloca(size);
    aligned[0] = varying[0] = 0;
    mark();
    aligned[1] = aligned[0];
}

FRAME static void call_generated(const void *code, size_t size) {
    static void *page;
    if (!page) {
        page = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                    0);
        if (page == MAP_FAILED)
            err(1, "mmap");
        memcpy(page, code, size);
    }
    __builtin___clear_cache((char *)page, (char *)page + size);
    ((void (*)(void (*)(void)))page)(mark);
}

#ifdef __aarch64__
// As below. A frame record is not at the end of the first one's frame.
static const uint32_t framed_code[] = {0xa9be7bfd, 0x910003fd, 0x94000003, 0xa8c27bfd, 0xd65f03c0,
                                       0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
static const uint32_t frameless_code[] = {0xa9bf7bfd, 0xd280001d, 0xd63f0000, 0xa8c17bfd,
                                          0xd65f03c0};
#else
// Two functions that keep frame pointers: the first calls the second, which calls its argument.
static const unsigned char framed_code[] = {0x55, 0x48, 0x89, 0xe5, 0xe8, 0x02, 0x00,
                                            0x00, 0x00, 0x5d, 0xc3, 0x55, 0x48, 0x89,
                                            0xe5, 0xff, 0xd7, 0x5d, 0xc3};
// One that clears the frame pointer, and then calls its argument.
static const unsigned char frameless_code[] = {0x55, 0x31, 0xed, 0xff, 0xd7, 0x5d, 0xc3};
#endif

FRAME static void call_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    void (*enter)(void (*)(void)) = library ? dlsym(library, "library_outer") : NULL;
    if (!enter)
        errx(1, "%s", dlerror());
    enter(mark);
    dlclose(library);
}

FRAME static void *in_thread(void *unused) {
    mark();
    return unused;
}

FRAME static void in_child(void) {
    if (fork() == 0) {
        mark();
        _exit(0);
    }
    wait(NULL);
}

int main(int argc, char **argv) {
    need_arguments(argc, 2, "stacks KIND TIMES|MILLISECONDSms [DEPTH|LIBRARY...]");
    const char *kind = argv[1];
    char *unit = NULL;
    long amount = strtol(argv[2], &unit, 10), end = cpu_ns() + amount * MILLISECOND, turn = 0;
    // Says that start-up is over, to a test that takes no stacks at mark().
    if (!strcmp(kind, "sort") || !strcmp(kind, "vdso"))
        show_value(0, 0);
    long began = now_ns();
    for (; *unit ? cpu_ns() < end : turn < amount; turn++) {
        // It looks like an address, so no two turns' copies of the stack can share an id.
        volatile long unique = (1L << 40) + turn;
        (void)unique;
        if (!strcmp(kind, "sort"))
            first();
        else if (!strcmp(kind, "vdso"))
            read_clock();
        else if (!strcmp(kind, "signal"))
            interrupted();
        else if (!strcmp(kind, "deep") && argc > 3)
            recurse(number(argv[3]));
        else if (!strcmp(kind, "realigned"))
            realigned(argc);
        else if (!strcmp(kind, "jit"))
            call_generated(framed_code, sizeof framed_code);
        else if (!strcmp(kind, "frameless"))
            call_generated(frameless_code, sizeof frameless_code);
        else if (!strcmp(kind, "dlopen") && argc > 3)
            call_library(argv[3 + turn * (argc - 3) / amount % (argc - 3)]);
        else if (!strcmp(kind, "thread"))
            pthread_join(start_thread(in_thread, NULL), NULL);
        else if (!strcmp(kind, "fork"))
            in_child();
        else
            errx(2, "cannot do that: %s", kind);
    }
    report("{\"turns\": %ld, \"nanoseconds\": %ld}", turn, now_ns() - began);
    return 0;
}
