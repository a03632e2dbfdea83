#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "cli/options.h"

// Undoes two things that a parent can pass down. A closed standard descriptor would be taken by a
// map, and with SIGCHLD ignored a command's pid could be reused while useq still holds it.
static void start_clean(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    signal(SIGCHLD, SIG_DFL);
}

// The kernel's BTF and LLVM's work come and go in large blocks. Each would otherwise be mapped and
// faulted in afresh.
static void keep_freed_memory(void) {
    enum { LARGEST_KEPT = 32 << 20 };
    mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT / 2);
    mallopt(M_TRIM_THRESHOLD, LARGEST_KEPT);
}

int main(int count, char **arguments) {
    start_clean();
    keep_freed_memory();
    Arena arena = {0};
    Diagnostics diagnostics = {.arena = &arena};
    Options options;
    int status = options_parse(&options, count, arguments, &diagnostics)
                     ? options.command(&options, &diagnostics)
                     : 1;
    diagnostics_flush(&diagnostics, stderr);
    arena_free(&arena);
    return status;
}
