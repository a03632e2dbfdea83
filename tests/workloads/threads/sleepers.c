// Starts threads that each wake twice a second, prints a line, and runs until it is killed.
#include "../workload.h"

static void *wake_for_ever(void *argument) {
    while (usleep(500000) == 0)
        continue;
    return argument;
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "sleepers COUNT");
    for (long i = number(argv[1]); i > 0; i--)
        start_thread(wake_for_ever, NULL);
    dprintf(STDOUT_FILENO, "ready\n");
    pause();
    return 0;
}
