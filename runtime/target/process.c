#include "runtime/target/process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/kernel/machine.h"
#include "host/kernel/own_container.h"
#include "host/kernel/wait.h"
#include "host/proc/processes.h"
#include "runtime/target/command_line.h"

enum { REAP_MILLISECONDS = 250, CANNOT_EXECUTE = 127 };

// Memory shared with the child, through which the two talk without a system call.
struct Launch {
    volatile bool is_released;
    volatile int exec_error;
};

TargetProcess process_of_child(int pid) {
    return (TargetProcess){.pid = pid, .fd = pidfd_open(pid, 0), .is_child = true};
}

static _Noreturn void be_the_command(const CommandLine *command, const char *name, Launch *launch,
                                     pid_t parent, bool output_to_stderr) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
    if (getppid() != parent || (output_to_stderr && dup2(STDERR_FILENO, STDOUT_FILENO) < 0))
        _exit(CANNOT_EXECUTE);
    // useq may by now have blocked the signals that stop it.
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    // A shell's `fg` continues it too.
    for (pid_t self = getpid(); !launch->is_released;)
        kill(self, SIGSTOP);
    execve(command->path, (char *const *)command->words.items, environ);
    launch->exec_error = errno;
    _exit(CANNOT_EXECUTE);
}

bool process_prepare(TargetProcess *process, const char *text, bool output_to_stderr,
                     Target *target, Diagnostics *diagnostics) {
    CommandLine command;
    if (!command_line_parse(text, &command, diagnostics))
        return false;
    const char *name = strrchr(command.path, '/') + 1;
    Launch *launch =
        mmap(NULL, sizeof(Launch), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t parent = getpid(), pid = launch == MAP_FAILED ? -1 : fork();
    if (pid == 0)
        be_the_command(&command, name, launch, parent, output_to_stderr);
    if (pid > 0)
        *process = process_of_child(pid);
    process->name = name;
    process->launch = launch == MAP_FAILED ? NULL : launch;
    siginfo_t change;
    if (pid < 0 || process->fd < 0 ||
        waitid(P_PID, (id_t)pid, &change, WSTOPPED | WEXITED | WNOWAIT) != 0) {
        report_error(diagnostics, NO_SPAN, "cannot start `%s`: %s", name, strerror(errno));
        return false;
    }
    target->kind = TARGET_COMMAND;
    target->pid = pid;
    target->program = command.path;
    target->description = name;
    target->command_path = command.path;
    target->command_words = command.words.items;
    target->command_pid = pid;
    return true;
}

bool process_watch(TargetProcess *process, int pid, Target *target, Diagnostics *diagnostics) {
    Arena *arena = diagnostics->arena;
    int fd = pidfd_open(pid, 0), error = errno;
    if (fd >= 0) {
        *process = (TargetProcess){.pid = pid, .fd = fd, .name = procfs_status(arena, pid, "Name")};
        target->kind = TARGET_PROCESS;
        target->program = arena_printf(arena, "/proc/%d/exe", procfs_live_thread(pid));
        target->pid = pid;
        target->description = *process->name
                                  ? arena_printf(arena, "PID %d (%s)", pid, process->name)
                                  : arena_printf(arena, "PID %d", pid);
        return true;
    }
    long leader = strtol(procfs_status(arena, pid, "Tgid"), NULL, 10);
    if (leader && leader != pid)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "%d is a thread, not a process", pid),
                        "write -p %ld, and `tid == %d` in a filter for that thread alone", leader,
                        pid);
    else if (error == ESRCH && is_in_container() && machine_in_pid_namespace())
        diagnostic_help(
            report_error(diagnostics, NO_SPAN, "there is no process %d in useq's container", pid),
            "%s", container_advice(NEEDS_PROCESSES, NULL));
    else if (error == ESRCH)
        report_error(diagnostics, NO_SPAN, "there is no process %d", pid);
    else
        report_error(diagnostics, NO_SPAN, "cannot watch process %d: %s", pid, strerror(error));
    return false;
}

void process_wait_also_for(TargetProcess *process, TargetProcess other, Arena *arena) {
    if (process->pid)
        vec_push(arena, &process->other_fds, other.fd);
    else
        *process = other;
}

bool process_have_all_ended(TargetProcess *process) {
    while (process->other_fds.count) {
        close(process->fd);
        process->fd = process->other_fds.items[--process->other_fds.count];
        if (!wait_to_read(process->fd, 0))
            return false;
    }
    return true;
}

void process_release(TargetProcess *process) {
    if (process->launch) {
        process->launch->is_released = true;
        kill(process->pid, SIGCONT);
    }
}

static bool peek_at_end(const TargetProcess *process, siginfo_t *end) {
    *end = (siginfo_t){0};
    return process->launch &&
           !waitid(P_PID, (id_t)process->pid, end, WEXITED | WNOHANG | WNOWAIT) && end->si_pid;
}

int process_exit_status(const TargetProcess *process) {
    enum { STATUS_OF_SIGNAL = 128 };
    siginfo_t end;
    if (!peek_at_end(process, &end))
        return -1;
    return end.si_status + (end.si_code == CLD_EXITED ? 0 : STATUS_OF_SIGNAL);
}

bool process_report_end(TargetProcess *process, Diagnostics *diagnostics) {
    siginfo_t end;
    if (!peek_at_end(process, &end))
        return false;
    const char *name = process->name;
    if (process->launch->exec_error)
        report_error(diagnostics, NO_SPAN, "cannot run `%s`: %s", name,
                     strerror(process->launch->exec_error));
    else if (end.si_code == CLD_EXITED && end.si_status)
        report_warning(diagnostics, NO_SPAN, "`%s` exited with status %d", name, end.si_status);
    else if (end.si_code != CLD_EXITED)
        report_warning(diagnostics, NO_SPAN, "`%s` was ended by a signal: %s", name,
                       strsignal(end.si_status));
    return end.si_code != CLD_EXITED || end.si_status;
}

void process_ask_to_end(TargetProcess *process) {
    if (!process->is_child || process->shutdown)
        return;
    if (process->fd < 0 || (process->launch && !process->launch->is_released))
        kill(process->pid, SIGKILL);
    else if (!wait_to_read(process->fd, 0))
        process->shutdown = shutdown_begin(process->pid);
}

void process_close(TargetProcess *process) {
    if (process->is_child) {
        process_ask_to_end(process);
        if (process->shutdown)
            shutdown_finish(process->shutdown, process->launch != NULL);
        // One that is stuck in the kernel must not keep useq from leaving.
        wait_to_read(process->fd, REAP_MILLISECONDS * MILLISECOND);
        waitpid(process->pid, NULL, WNOHANG);
    }
    if (process->launch)
        munmap(process->launch, sizeof(Launch));
    if (process->pid && process->fd >= 0)
        close(process->fd);
    vec_each (fd, &process->other_fds)
        close(*fd);
    *process = (TargetProcess){0};
}
