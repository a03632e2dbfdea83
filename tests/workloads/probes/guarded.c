// Fires a USDT probe only while its semaphore is raised, and reports the semaphore's value.
// With an argument, it goes on until it has seen the semaphore rise and fall.
#define _SDT_HAS_SEMAPHORES 1 // NOLINT: the name is the header's
#include <sys/sdt.h>

#include "../workload.h"

// On a page of its own, which no linker then maps twice.
__attribute__((section(".probes"), aligned(4096))) volatile unsigned short app_costly_semaphore;

int main(int argc, char **argv) {
    (void)argv;
    while (argc > 1 && !app_costly_semaphore)
        usleep(1000);
    int seen = app_costly_semaphore;
    do {
        if (app_costly_semaphore)
            DTRACE_PROBE1(app, costly, 42);
        usleep(1000);
    } while (argc > 1 && app_costly_semaphore);
    report("{\"semaphore\": %d}", seen);
    return 0;
}
