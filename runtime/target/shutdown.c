#include "runtime/target/shutdown.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "host/kernel/machine.h"
#include "host/kernel/stop_signals.h"
#include "host/kernel/wait.h"
#include "host/proc/processes.h"

#define SHORT_TIMEOUT (250 * MILLISECOND)
#define NOTICE_DELAY NANOSECONDS_PER_SECOND
// For a process that lets its signal pass: it ignores SIGTERM, or only notes a Ctrl-C.
#define IGNORED_TIMEOUT (10 * NANOSECONDS_PER_SECOND)
// As long as systemd gives a service.
#define LONG_TIMEOUT (90 * NANOSECONDS_PER_SECOND)

typedef struct {
    int pid, fd;
    bool was_interrupted; // by the terminal
    bool ignores_request;
} Member;

struct Shutdown {
    Arena arena;
    VEC(Member) members;
    uint64_t began;
    int signal_fd;
};

static bool ignores(Arena *arena, int pid, int signal) {
    return machine_proc_is_ours() &&
           strtoull(procfs_status(arena, pid, "SigIgn"), NULL, 16) >> (signal - 1) & 1;
}

static bool has_ended(const Member *member) {
    return wait_to_read(member->fd, 0);
}

static void add_family(Shutdown *shutdown, int root) {
    Pids family = {&root, 1, 1};
    if (machine_proc_is_ours())
        family = procfs_family(&shutdown->arena, root);
    vec_each (pid, &family) {
        Member member = {.pid = *pid, .fd = pidfd_open(*pid, 0)};
        if (member.fd >= 0)
            vec_push(&shutdown->arena, &shutdown->members, member);
    }
}

// Many programs take a second signal as an order to skip their clean-up.
Shutdown *shutdown_begin(int pid) {
    Shutdown *shutdown = must_realloc(NULL, sizeof *shutdown);
    *shutdown = (Shutdown){.began = clock_now(), .signal_fd = -1};
    add_family(shutdown, pid);
    vec_each (member, &shutdown->members) {
        member->was_interrupted = stop_signals_came_from_terminal() &&
                                  getpgid(member->pid) == getpgrp() &&
                                  !ignores(&shutdown->arena, member->pid, SIGINT);
        member->ignores_request = ignores(&shutdown->arena, member->pid, SIGTERM);
    }
    vec_each (member, &shutdown->members) {
        if (!member->was_interrupted)
            pidfd_send_signal(member->fd, SIGTERM, NULL, 0);
        pidfd_send_signal(member->fd, SIGCONT, NULL, 0);
    }
    return shutdown;
}

// False if the user will not wait.
static bool wait_for(const Shutdown *shutdown, const Member *member, uint64_t timeout) {
    struct pollfd watched[] = {{member->fd, POLLIN, 0}, {shutdown->signal_fd, POLLIN, 0}};
    wait_for_any(watched, COUNT_OF(watched), shutdown->began + timeout);
    return !(watched[1].revents && stop_signals_take(shutdown->signal_fd));
}

// False if they have all ended, or the user will not wait.
static bool outlasts(const Shutdown *shutdown, uint64_t timeout) {
    bool remains = false;
    vec_each (member, &shutdown->members) {
        if (!wait_for(shutdown, member, timeout))
            return false;
        remains |= !has_ended(member);
    }
    return remains;
}

static void wait_for_command(Shutdown *shutdown) {
    shutdown->signal_fd = stop_signals_open();
    if (!outlasts(shutdown, NOTICE_DELAY))
        return;
    fputs("Waiting for the command to end. Press Ctrl-C to kill it.\n", stderr);
    if (!outlasts(shutdown, IGNORED_TIMEOUT))
        return;
    bool is_ending = false;
    vec_each (member, &shutdown->members) {
        if (member->was_interrupted)
            pidfd_send_signal(member->fd, SIGTERM, NULL, 0);
        is_ending |= !member->ignores_request && !has_ended(member);
    }
    if (is_ending)
        outlasts(shutdown, LONG_TIMEOUT);
}

void shutdown_finish(Shutdown *shutdown, bool is_users_command) {
    if (is_users_command)
        wait_for_command(shutdown);
    else
        outlasts(shutdown, SHORT_TIMEOUT);
    // The survivors may have new children.
    for (size_t i = 0, count = shutdown->members.count; i < count; i++)
        if (!has_ended(&shutdown->members.items[i]))
            add_family(shutdown, shutdown->members.items[i].pid);
    vec_each (member, &shutdown->members) {
        pidfd_send_signal(member->fd, SIGKILL, NULL, 0);
        close(member->fd);
    }
    if (shutdown->signal_fd >= 0)
        close(shutdown->signal_fd);
    arena_free(&shutdown->arena);
    free(shutdown);
}
