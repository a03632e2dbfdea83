// Starts children that each live and end in a different way, and reports what wait() said of each.
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "../workload.h"

enum { CROWDS = 20, CROWD = 4 };

static void *wait_forever(void *unused) {
    while (pause())
        continue;
    return unused;
}

static void *outlive_leader(void *leader) {
    prctl(PR_SET_NAME, "survivor");
    pthread_join((pthread_t)leader, NULL);
    usleep(50000);
    _exit(9);
}

static void exec_briefly(void) {
    execl("/no/such/program", "missing", NULL);
    execl("/bin/true", "true", "two words", "", "last", NULL);
}

static void exec_at_length(void) {
    static char word[700];
    memset(word, 'x', sizeof word - 1);
    execl("/bin/false", "false", word, word, "last", NULL);
}

static void end_in_crowd(void) {
    for (int i = 0; i < CROWD; i++)
        start_thread(wait_forever, NULL);
    _exit(7);
}

static void leave_thread_behind(void) {
    start_thread(outlive_leader, (void *)pthread_self());
    syscall(SYS_exit, 0);
}

static void crash(void) {
    prctl(PR_SET_DUMPABLE, 0);
    static int *volatile nowhere;
    *nowhere = 1; // NOLINT(clang-analyzer-core.NullDereference): the crash is the point
}

// It spins, so the timer's interrupt finds it running.
static void await_alarm(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
    while (now_ns())
        continue;
}

static void await_signal(void) {
    wait_forever(NULL);
}

static void live(const char *name, void (*life)(void), int signal_to_send) {
    long start = now_ns();
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    if (child == 0) {
        life();
        _exit(1);
    }
    // Signal 0 sends nothing, and the child ignores SIGWINCH.
    kill(child, signal_to_send ? SIGWINCH : 0);
    if (signal_to_send)
        sigqueue(child, signal_to_send, (union sigval){0});
    int status = 0;
    waitpid(child, &status, 0);
    report("{\"name\":\"%s\",\"pid\":%d,\"parent\":%d,\"code\":%d,\"signal\":%d,\"elapsed\":%ld}",
           name, child, getpid(), WIFEXITED(status) ? WEXITSTATUS(status) : 0,
           WIFSIGNALED(status) ? WTERMSIG(status) : 0, now_ns() - start);
}

int main(void) {
    live("brief", exec_briefly, 0);
    live("long", exec_at_length, 0);
    live("survivor", leave_thread_behind, 0);
    live("crash", crash, 0);
    live("alarm", await_alarm, 0);
    live("killed", await_signal, SIGTERM);
    for (int i = 0; i < CROWDS; i++)
        live("crowd", end_in_crowd, 0);
    return 0;
}
