// Calls that are recursive, concurrent, cloned and inlined, each timed by its caller.
#include "../workload.h"

static long level_time;

__attribute__((noinline)) long descend(long depth);

// Each level sleeps on the way down, so level n takes about n times as long as level 1.
// NOLINTNEXTLINE(misc-no-recursion)
long descend(long depth) {
    nanosleep(&(struct timespec){.tv_nsec = level_time}, NULL);
    volatile long below = depth > 1 ? descend(depth - 1) : 0;
    return below + 10;
}

// The name that a compiler gives its copy of a function for a constant argument.
__attribute__((noinline)) long scaled(long value) __asm__("scaled.constprop.0");

long scaled(long value) {
    volatile long result = value * 3;
    return result;
}

__attribute__((always_inline)) static inline long folded(long value) {
    return scaled(value) + 1;
}

static void *run_thread(void *depth) {
    long start = now_ns();
    descend(*(long *)depth);
    report("{\"tid\": %ld, \"took\": %ld}", syscall(SYS_gettid), now_ns() - start);
    return NULL;
}

// Some kernels take this instruction's opcode for that of `out`, and cannot probe it.
void vectored(void);
#ifdef __aarch64__
__asm__(".pushsection .text\n.globl vectored\n.type vectored, @function\n"
        "vectored: yield\nret\n.size vectored, 8\n.popsection");
#else
__asm__(".pushsection .text\n.globl vectored\n.type vectored, @function\n"
        "vectored: vpxor %xmm0, %xmm0, %xmm0\nret\n.size vectored, 5\n.popsection");
#endif

int main(int argc, char **argv) {
    need_arguments(argc, 3, "nested THREADS DEPTH NANOSECONDS_A_LEVEL");
    long count = number(argv[1]), depth = number(argv[2]), total = 0;
    level_time = number(argv[3]);
    pthread_t threads[MAX_THREADS];
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(run_thread, &depth);
    for (long i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        total += folded(i);
    }
#ifdef __aarch64__
    vectored();
#else
    if (__builtin_cpu_supports("avx"))
        vectored();
#endif
    return total < 0;
}

// The kernel cannot step over a `lock` instruction, so it cannot probe a function that starts so.
#ifdef __aarch64__
__asm__(".globl locked\n.type locked, @function\nlocked: ldxr w1, [x0]\nret\n.size locked, 8");
#else
__asm__(".globl locked\n.type locked, @function\nlocked: lock incl (%rdi)\nret\n.size locked, 4");
#endif
