#include "tools/lab/child.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/text.h"

enum { LONGEST_COMMAND_LINE = 1 << 16 };

int child_fork(int death_signal) {
    int parent = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, death_signal);
    if (death_signal && getppid() != parent)
        _exit(1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return 0;
}

void child_take_name(const char *name) {
    prctl(PR_SET_NAME, name);
    Text line = {0};
    // They differ when the dynamic loader was run by name.
    if (text_read_file(&line, "/proc/self/cmdline", LONGEST_COMMAND_LINE) &&
        equal(text_string(&line), program_invocation_name)) {
        memset(program_invocation_name, 0, line.length);
        snprintf(program_invocation_name, line.length, "%s", name);
    }
    text_free(&line);
}
