#include "tools/watch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/proc/counter_files.h"
#include "host/proc/processes.h"
#include "tools/watch/job_queue.h"

// It is read once a second, so it has to hold a second's output.
enum { PIPE_SIZE = 1 << 20, MAX_READS = 256, SIGNALLED = 128 };

static void become_child(int parent, int output, int parting_signal, int kept) {
    prctl(PR_SET_PDEATHSIG, parting_signal);
    if (getppid() != parent)
        _exit(1);
    // Ctrl-C is for the recorder, which stops its children in order.
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);
    dup2(output, STDOUT_FILENO);
    unsigned first = STDERR_FILENO + 1;
    if (kept > (int)first)
        close_range(first, (unsigned)kept - 1, 0);
    close_range(kept >= (int)first ? (unsigned)kept + 1 : first, ~0U, 0);
}

bool child_start(ChildProcess *child, int (*work)(const void *context), const void *context,
                 int parting_signal, int kept) {
    int ends[2], parent = getpid();
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    job_queues_await_idle();
    int pid = fork();
    if (!pid) {
        become_child(parent, ends[1], parting_signal, kept);
        _exit(work(context));
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    text_free(&child->output);
    *child = (ChildProcess){pid, .fd = ends[0]};
    return true;
}

static bool reap(ChildProcess *child) {
    int status = 0;
    if (waitpid(child->pid, &status, WNOHANG) == 0)
        return false;
    child->status = WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
    child->pid = 0;
    close(child->fd);
    return true;
}

bool child_read(ChildProcess *child) {
    char bytes[1 << 16];
    for (int i = 0; child->pid && i < MAX_READS; i++) {
        ssize_t length = read(child->fd, bytes, sizeof bytes);
        if (length <= 0)
            return length < 0 || !reap(child);
        text_append(&child->output, bytes, (size_t)length);
    }
    return child->pid != 0;
}

void child_take(ChildProcess *child, size_t length) {
    Text rest = {0};
    if (length < child->output.length)
        text_append(&rest, child->output.bytes + length, child->output.length - length);
    text_free(&child->output);
    child->output = rest;
}

void child_signal(const ChildProcess *child, int signal) {
    if (child->pid)
        kill(child->pid, signal);
}

// One that is stuck on a disk cannot even be killed, and is not waited for.
void child_close(ChildProcess *child) {
    enum { MAX_WAITS = 100 };
    child_signal(child, SIGKILL);
    for (int i = 0; i < MAX_WAITS && child->pid && !reap(child); i++)
        clock_nap(10 * MILLISECOND);
    text_free(&child->output);
}

unsigned child_runnable_threads(const ChildProcess *child) {
    Arena arena = {0};
    CounterFiles files = {0};
    unsigned count = 0;
    Pids family = child->pid ? procfs_family(&arena, child->pid) : (Pids){0};
    vec_each (pid, &family) {
        Pids threads = procfs_threads(&arena, *pid);
        vec_each (tid, &threads)
            count += parse_task_stat(
                         &arena, counter_short_file(&files, "/proc/%d/task/%d/stat", *pid, *tid))
                         .state == 'R';
    }
    counter_files_close(&files);
    arena_free(&arena);
    return count;
}
