#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/memory.h"
#include "host/kernel/machine.h"

enum { USUAL_DESCRIPTORS = 500 };

// Undoes two things that a parent can pass down. A closed standard descriptor would be taken by a
// map, and with SIGCHLD ignored a command's pid could be reused while useq still holds it.
static void start_clean(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    signal(SIGCHLD, SIG_DFL);
}

int main(int count, char **arguments) {
    start_clean();
    memory_set_up();
    machine_reserve_descriptors(USUAL_DESCRIPTORS);
    Arena arena = {0};
    Diagnostics diagnostics = {.arena = &arena};
    Options options;
    int status = !options_parse(&options, count, arguments, &diagnostics) ? 1
                 : asks_for_recording(&options) ? look_back(&options, &diagnostics)
                                                : options.command(&options, &diagnostics);
    process_close(&options.process);
    diagnostics_flush(&diagnostics, stderr);
    arena_free(&arena);
    return status;
}
