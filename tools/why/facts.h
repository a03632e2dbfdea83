// All that is known so far. The rules see nothing else, so a saved snapshot can be judged again on
// any machine.
#pragma once

#include "results/model/verdicts.h"
#include "tools/why/lookups.h"
#include "tools/why/steps.h"

typedef struct {
    int pid;
    const char *comm;
    double rss;
    bool is_by_cgroup; // a limit was met, and the machine may have had memory to spare
} Victim;

typedef struct {
    Arena *arena;
    const Target *target;
    const char *target_flags; // as a command would give them, with a space first; or ""
    ProcessTable processes;
    Networks networks;
    VEC(UseRow) counters; // from the start until now
    double counted_seconds;
    VEC(Victim) victims; // of the OOM killer, from the kernel's log
    StepRows answers[STEP_COUNT];
    Table lookups; // from a LookupKey to its Lookup
    uint64_t now;  // when it was brought up to date
} Facts;

static inline bool has_target(const Facts *facts) {
    return facts->target->kind != TARGET_NONE;
}

// Whether a process is one of those that the question is about. Accepts null.
bool is_in_question(const Facts *facts, const Process *process);
// The same for the process of a step's line, which may have lived too briefly for any census.
bool line_is_in_question(const Facts *facts, const StepRow *line);

// Extends `counters` by one window.
void facts_add_counters(Facts *facts, const UseReport *report);
// Of its first instance; null if it has none.
const UseRow *facts_row(const Facts *facts, Resource resource);
// NAN if it has none of that name.
double row_reading(const UseRow *row, const char *name);
void facts_add_answer(Facts *facts, StepKind kind, StepRows answer);
// Reads each of `wanted`, a table like `lookups`, from this machine.
void facts_add_lookups(Facts *facts, Arena *arena, const Table *wanted);

// Positioned at the log's end, or -1: reading it may take privilege.
int kernel_log_open(void);
void facts_read_kernel_log(Facts *facts, int log);
