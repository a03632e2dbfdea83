// Times an operation in many short batches, and reports the 5th percentile in nanoseconds for one
// operation. Noise only ever adds time, so a low percentile is steady where a mean is not.
#include <string.h>

#include "../workload.h"

enum { BATCHES = 1000, OPERATIONS_PER_BATCH = 100 };

static int there[2], back[2];

static void system_call(void) {
    syscall(SYS_getppid);
}

// An ordinary function: it saves a register, and returns with `ret`.
__attribute__((noinline)) static void timed_function(void) {
    static volatile long calls;
    calls += (long)__builtin_frame_address(0);
}

static void pipe_round_trip(void) {
    char byte = 0;
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
        err(1, "pipe");
}

static void *echo(void *unused) {
    char byte = 0;
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
        continue;
    return unused;
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "batches syscall|pipe|call");
    // On one CPU a round trip is two wakeups and two switches, with no wait for an idle CPU.
    static int cpus[CPU_SETSIZE];
    pin_to_cpu(cpus[allowed_cpus(cpus) - 1]);
    void (*operation)(void) = strcmp(argv[1], "call") == 0 ? timed_function : system_call;
    if (strcmp(argv[1], "pipe") == 0) {
        if (pipe(there) != 0 || pipe(back) != 0)
            err(1, "pipe");
        start_thread(echo, NULL);
        operation = pipe_round_trip;
    }

    static long times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        long start = now_ns();
        for (int i = 0; i < OPERATIONS_PER_BATCH; i++)
            operation();
        times[batch] = now_ns() - start;
    }
    report("{\"nanoseconds\": %.2f}", (double)percentile(times, BATCHES, 5) / OPERATIONS_PER_BATCH);
    return 0;
}
