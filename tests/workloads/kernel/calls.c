// Makes the same mix of system calls on every run, some of which fail.
#include "../workload.h"

int main(int argc, char **argv) {
    need_arguments(argc, 1, "calls ROUNDS");
    long rounds = number(argv[1]);
    for (long round = 0; round < rounds; round++) {
        char bytes[100];
        int zero = open("/dev/zero", O_RDONLY);
        if (zero < 0 || read(zero, bytes, sizeof bytes) != sizeof bytes)
            err(1, "/dev/zero");
        close(zero);
        for (int i = 0; i < 3; i++)
            syscall(SYS_getppid);
        if (chdir("/no/such/folder") == 0 || chdir("/dev/null") == 0 || chdir("/") != 0)
            errx(1, "chdir gave an unexpected answer");
        show_value(round, 0);
    }
    return 0;
}
