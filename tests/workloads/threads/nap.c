// Sleeps a number of times, and reports how long the sleeps took by its own clock.
#include "../workload.h"

int main(int argc, char **argv) {
    need_arguments(argc, 2, "nap COUNT MILLISECONDS");
    long count = number(argv[1]), milliseconds = number(argv[2]), total = 0;
    struct timespec nap = {milliseconds / 1000, milliseconds % 1000 * MILLISECOND};
    for (long i = 0; i < count; i++) {
        long start = now_ns();
        syscall(SYS_nanosleep, &nap, NULL);
        total += now_ns() - start;
    }
    report("{\"pid\": %d, \"total\": %ld}", getpid(), total);
    return 0;
}
