// Prints "ready" and waits for its input to end. Then it calls mark(), as MODE says, and reports
// how many calls there were to be.
//   plain     from this thread
//   forks     from a tree of short-lived processes on one CPU, half of which exec first
//   relay     from threads that each start the next and exit, the first included
//   headless  the same, but the first thread exits before "ready"
#include <string.h>
#include <sys/wait.h>

#include "../workload.h"

enum { CALLS = 10, DEPTH = 4, RUNNERS = 20 };

__attribute__((noinline)) void mark(void) {
    __asm__ volatile("");
}

static void call_many(void) {
    for (int i = 0; i < CALLS; i++)
        mark();
}

static void wait_for_start(void) {
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        err(1, "write");
    for (char byte = 0; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
}

// Each process calls before its two children and after them.
static void branch(long depth) {
    call_many();
    for (int i = 0; depth > 1 && i < 2; i++) {
        pid_t child = fork();
        if (child == 0 && i) {
            execl("/proc/self/exe", "relatives", "branch", (char[]){(char)('0' + depth - 1), 0},
                  NULL);
            err(1, "exec");
        }
        if (child == 0) {
            branch(depth - 1);
            _exit(0);
        }
        waitpid(child, NULL, 0);
    }
    call_many();
}

typedef struct {
    pthread_t previous;
    int left;
    int waits;
} Baton;

static void *run_leg(void *argument) {
    Baton *baton = argument;
    pthread_join(baton->previous, NULL);
    if (baton->waits)
        wait_for_start();
    call_many();
    *baton = (Baton){pthread_self(), baton->left - 1, 0};
    if (baton->left)
        start_thread(run_leg, baton);
    else
        report("{\"calls\": %d}", RUNNERS * CALLS);
    return NULL;
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "relatives MODE");
    const char *mode = argv[1];
    if (strcmp(mode, "branch") == 0) {
        branch(number(argv[2]));
        return 0;
    }
    int is_headless = strcmp(mode, "headless") == 0;
    if (!is_headless)
        wait_for_start();
    if (strcmp(mode, "plain") == 0) {
        call_many();
        report("{\"calls\": %d}", CALLS);
    } else if (strcmp(mode, "forks") == 0) {
        pin_to_cpu(sched_getcpu());
        branch(DEPTH);
        report("{\"calls\": %d}", ((1 << DEPTH) - 1) * 2 * CALLS);
    } else {
        static Baton baton;
        baton = (Baton){pthread_self(), RUNNERS, is_headless};
        start_thread(run_leg, &baton);
        pthread_exit(NULL);
    }
    return 0;
}
