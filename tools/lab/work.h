// What the services' code is made of. All but compute_calibrate() run in a service's process.
#pragma once

#include "host/kernel/clock.h"
#include "tools/lab/workload.h"

// A function that students will meet in stacks, so it must keep its frame and its name.
#if __has_attribute(noipa)
#define FRAME __attribute__((noipa))
#else
#define FRAME __attribute__((noinline))
#endif

// Inline, so that the time belongs to the caller.
static inline __attribute__((always_inline)) void compute_turns(uint64_t turns) {
    for (uint64_t state = 1; turns--;) {
        state = state * 6364136223846793005ULL + turns;
        __asm__ volatile("" : "+r"(state));
    }
}

// Uses about so much CPU time, on any machine.
static inline __attribute__((always_inline)) void compute(const Workload *workload,
                                                          uint64_t duration) {
    compute_turns(workload->turns_per_millisecond * duration / MILLISECOND);
}

uint64_t compute_calibrate(void);

// Ends the service, saying what it could not do, unless `is_done`.
void require(bool is_done, const char *action);
bool is_faulty(const Workload *workload);
// Sleeps for as long as the fault is off.
void wait_for_work(const Workload *workload);

typedef void Task(const Workload *workload, void *state);

// At least one. `state` must last as long as the process.
void start_threads(const Workload *workload, unsigned count, Task *task, void *state);

// Notes that a request which began at `start` is finished.
void record_request(const Workload *workload, uint64_t start);
// Makes one request after another, timing each, with a pause between them.
_Noreturn void serve(const Workload *workload, Task *handle, void *state, uint64_t pause);
// A file of the lesson's disk.
int open_data(const Workload *workload, const DiskFile *file, int flags);
