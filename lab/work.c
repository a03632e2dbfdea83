#include "lab/work.h"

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

bool is_faulty(const Shop *shop) {
    return shop->board->is_faulty;
}

void wait_for_work(const Shop *shop) {
    while (!is_faulty(shop))
        syscall(SYS_futex, &shop->board->is_faulty, FUTEX_WAIT, 0, NULL);
}

typedef struct {
    const Shop *shop;
    Task *task;
    void *state;
} Assignment;

static void *run_thread(void *argument) {
    const Assignment *assignment = argument;
    assignment->task(assignment->shop, assignment->state);
    return NULL;
}

void start_threads(const Shop *shop, unsigned count, Task *task, void *state) {
    // The threads last as long as the process, and so does this.
    Assignment *assignment = must_realloc(NULL, sizeof *assignment);
    *assignment = (Assignment){shop, task, state};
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

void record_request(const Shop *shop, uint64_t start) {
    uint64_t latency = clock_now() - start;
    Request *request = &shop->board->requests[shop->board->request_count++ % BOARD_REQUESTS];
    // A reader goes by the start, so that is written last.
    request->latency = latency;
    request->start = start;
}

void serve(const Shop *shop, Task *handle, void *state, uint64_t pause) {
    for (;;) {
        uint64_t start = clock_now();
        handle(shop, state);
        record_request(shop, start);
        clock_nap(pause);
    }
}

int open_data(const Shop *shop, const DiskFile *file, int flags) {
    int fd = openat(shop->disk.folder, file->name, flags | O_CLOEXEC);
    require(fd >= 0, "open its file");
    return fd;
}
