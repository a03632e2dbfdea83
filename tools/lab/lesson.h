// A lesson: a fault in the shop, what it needs, and what the student is told about it.
#pragma once

#include "tools/lab/workload.h"

enum { MAX_STEPS = 5, HINT_COUNT = 3 };

// Runs `useq -e QUERY`, or else `useq SUBCOMMAND`, on the shop.
typedef struct {
    const char *query, *subcommand;
    const char *reading; // what to see in its output
} LessonStep;

// So many percent of the requests must take no longer than the limit.
typedef struct {
    unsigned percentile;
    uint64_t limit;
} Goal;

typedef struct {
    const char *name, *summary;
    const char *symptom;
    Goal goal; // on a machine that it suits
    WorkloadSpec spec;
    LessonStep steps[MAX_STEPS];
    const char *hints[HINT_COUNT]; // each gives more away
    const char *cause;
    Service culprit;
    const char *explanation, *fix;
} Lesson;

// In the order of teaching. Ends with a null.
extern const Lesson *const lessons[];
// Has only what may be told of any lesson: a name, a symptom and steps.
extern const Lesson mystery;

extern const Lesson cpu_saturation_lesson, hot_thread_lesson, throttled_cgroup_lesson,
    memory_pressure_lesson, disk_tail_lesson, small_writes_lesson, slow_sync_lesson,
    lock_contention_lesson, slow_dependency_lesson, listen_overflow_lesson, process_churn_lesson,
    service_chain_lesson, rare_stall_lesson, deadlock_lesson;

// Both return null after an error. The second picks among those that can run here.
const Lesson *lesson_find(const char *name, Diagnostics *diagnostics);
const Lesson *lesson_pick(Diagnostics *diagnostics);
size_t lesson_step_count(const Lesson *lesson);
