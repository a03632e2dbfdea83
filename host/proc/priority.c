#include "host/proc/priority.h"

#include <linux/capability.h>
#include <sched.h>

#include "host/kernel/machine.h"
#include "host/proc/processes.h"

void priority_yield(void) {
    if (machine_has_capability(CAP_SYS_NICE))
        sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
}

void priority_restore(int pid) {
    Arena arena = {0};
    Pids threads = procfs_threads(&arena, pid);
    vec_each (tid, &threads)
        sched_setscheduler(*tid, SCHED_OTHER, &(struct sched_param){0});
    arena_free(&arena);
}
