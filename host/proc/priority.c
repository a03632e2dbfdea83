#include "host/proc/priority.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "host/kernel/machine.h"
#include "host/proc/processes.h"

enum { NICEST = 19 };

// With autogroups, the kernel shares a CPU out among sessions before it looks at their threads.
static void set_session_nice(int pid, int nice) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/autogroup", pid);
    int fd = getsid(pid) == pid ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        dprintf(fd, "%d", nice);
        close(fd);
    }
}

void priority_yield(void) {
    if (!machine_has_capability(CAP_SYS_NICE))
        return;
    if (setsid() > 0)
        set_session_nice(getpid(), NICEST);
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
}

void priority_restore(int pid) {
    set_session_nice(pid, 0);
    Arena arena = {0};
    Pids threads = procfs_threads(&arena, pid);
    vec_each (tid, &threads)
        sched_setscheduler(*tid, SCHED_OTHER, &(struct sched_param){0});
    arena_free(&arena);
}
