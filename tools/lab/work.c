#include "tools/lab/work.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TRIAL_TURNS = 200000, TRIALS = 20, THREAD_STACK_SIZE = 256 << 10 };

// The fastest trial is the one that nothing disturbed.
uint64_t compute_calibrate(void) {
    uint64_t fastest = NEVER;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t start = clock_now();
        compute_turns(TRIAL_TURNS);
        uint64_t taken = clock_now() - start;
        if (taken && taken < fastest)
            fastest = taken;
    }
    return fastest == NEVER ? TRIAL_TURNS : TRIAL_TURNS * MILLISECOND / fastest;
}

void require(bool is_done, const char *action) {
    if (is_done)
        return;
    dprintf(STDERR_FILENO, "%s cannot %s: %s\n", program_invocation_name, action, strerror(errno));
    _exit(1);
}

bool is_faulty(const Workload *workload) {
    return workload->board->is_faulty;
}

void wait_for_work(const Workload *workload) {
    while (!is_faulty(workload))
        syscall(SYS_futex, &workload->board->is_faulty, FUTEX_WAIT, 0, NULL);
}

typedef struct {
    const Workload *workload;
    Task *task;
    void *state;
} Assignment;

static void *run_thread(void *argument) {
    const Assignment *assignment = argument;
    assignment->task(assignment->workload, assignment->state);
    return NULL;
}

void start_threads(const Workload *workload, unsigned count, Task *task, void *state) {
    // The threads last as long as the process, and so does this.
    Assignment *assignment = must_realloc(NULL, sizeof *assignment);
    *assignment = (Assignment){workload, task, state};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    do {
        pthread_t thread;
        errno = pthread_create(&thread, &attributes, run_thread, assignment);
        require(!errno, "start a thread");
    } while (count-- > 1);
    pthread_attr_destroy(&attributes);
}

void record_request(const Workload *workload, uint64_t start) {
    uint64_t latency = clock_now() - start;
    Request *request =
        &workload->board->requests[workload->board->request_count++ % BOARD_REQUESTS];
    // A reader goes by the start, so that is written last.
    request->latency = latency;
    request->start = start;
}

void serve(const Workload *workload, Task *handle, void *state, uint64_t pause) {
    for (;;) {
        uint64_t start = clock_now();
        handle(workload, state);
        record_request(workload, start);
        clock_nap(pause);
    }
}

int open_data(const Workload *workload, const DiskFile *file, int flags) {
    int fd = openat(workload->disk.folder, file->name, flags | O_CLOEXEC);
    require(fd >= 0, "open its file");
    return fd;
}
