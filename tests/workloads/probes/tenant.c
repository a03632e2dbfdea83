// Shows a value so many times from mark(), at once or after SIGUSR1. It is linked statically, so
// that it runs in a container with no libraries.
#include <signal.h>

#include "../workload.h"

__attribute__((noinline)) void mark(long value) {
    show_value(value, 0);
}

int main(int argc, char **argv) {
    need_arguments(argc, 2, "tenant VALUE TIMES [wait]");
    sigset_t start;
    sigemptyset(&start);
    sigaddset(&start, SIGUSR1);
    sigprocmask(SIG_BLOCK, &start, NULL);
    if (argc > 3)
        sigwait(&start, &(int){0});
    for (long i = 0; i < number(argv[2]); i++)
        mark(number(argv[1]));
    return 0;
}
