// For each line of its input, two threads on one CPU pass a byte to and fro, and it prints how
// often one of them blocked. They block in code of their own that has frame pointers.
#include <sys/resource.h>

#include "../workload.h"

enum { ROUND_TRIPS = 20000 };

static int there[2], back[2];

#define WITH_FRAME __attribute__((noinline))

WITH_FRAME static long move_byte(long call, long fd) {
    char byte = 0;
#ifdef __aarch64__
    register long number __asm__("x8") = call, result __asm__("x0") = fd, size __asm__("x2") = 1;
    register char *place __asm__("x1") = &byte;
    __asm__ volatile("svc 0"
                     : "+r"(result)
                     : "r"(number), "r"(place), "r"(size), "r"(__builtin_frame_address(0))
                     : "memory");
    call = result;
#else
    __asm__ volatile("syscall"
                     : "+a"(call)
                     : "D"(fd), "S"(&byte), "d"(1L), "r"(__builtin_frame_address(0))
                     : "rcx", "r11", "memory");
#endif
    return call;
}

WITH_FRAME static void *return_each(void *unused) {
    while (move_byte(SYS_read, there[0]) == 1)
        move_byte(SYS_write, back[1]);
    return unused;
}

static long times_blocked(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

int main(void) {
    static int cpus[CPU_SETSIZE];
    pin_to_cpu(cpus[allowed_cpus(cpus) - 1]);
    if (pipe(there) != 0 || pipe(back) != 0)
        err(1, "pipe");
    start_thread(return_each, NULL);
    while (getchar() == '\n') {
        long before = times_blocked();
        for (int i = 0; i < ROUND_TRIPS; i++) {
            move_byte(SYS_write, there[1]);
            move_byte(SYS_read, back[0]);
        }
        dprintf(STDOUT_FILENO, "%ld\n", times_blocked() - before);
    }
    return 0;
}
