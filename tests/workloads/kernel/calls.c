// Makes the same mix of system calls on every run, some of which fail.
#include "../workload.h"

// On x86-64 a 64-bit program can make 32-bit calls.
static void getppid_32(void) {
#ifdef __x86_64__
    long call = 64;
    __asm__ volatile("int $0x80" : "+a"(call) : : "memory", "r8", "r9", "r10", "r11");
#endif
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "calls ROUNDS [32]");
    long rounds = number(argv[1]);
    for (long round = 0; round < rounds; round++) {
        char bytes[100];
        int zero = open("/dev/zero", O_RDONLY);
        if (zero < 0 || read(zero, bytes, sizeof bytes) != sizeof bytes)
            err(1, "/dev/zero");
        close(zero);
        for (int i = 0; i < 3; i++)
            syscall(SYS_getppid);
        if (argc > 2)
            getppid_32();
        if (chdir("/no/such/folder") == 0 || chdir("/dev/null") == 0 || chdir("/") != 0)
            errx(1, "chdir gave an unexpected answer");
        show_value(round, 0);
    }
    return 0;
}
