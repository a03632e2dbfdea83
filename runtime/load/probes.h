// The plan's programs, loaded and attached.
#pragma once

#include "runtime/load/attach.h"
#include "runtime/load/cpu_links.h"
#include "runtime/load/target_uprobes.h"

// A program that runs when the runtime says so: begin, end, an interval or an iterator.
typedef struct {
    AttachKind kind;
    const PlanProbe *probe;
    int fd; // the program's, or an iterator's link
} Callable;

// A program or a link, of which the kernel counts the runs that it skips.
typedef struct {
    int fd;
    size_t program; // in the plan
    uint64_t (*read)(int fd);
} MissCounter;

typedef struct {
    Descriptors programs, links;
    Descriptors raw_links; // those to raw tracepoints are kept apart
    CpuLinks cpus;
    TargetUprobes *target_uprobes; // null if there are none
    VEC(MissCounter) miss_counters;
    VEC(Callable) callables;  // in the order of the plan
    Indexes partial_programs; // those that went on without some of their probes
    size_t refused_count;     // optional probes that were left out
    bool has_kernel_events;   // some program runs without being called
    bool hides_misses;        // the kernel may skip some program's runs without counting them
} Attachments;

// False after reporting why not. Either way, probes_close() undoes what was done.
bool probes_attach(Attachments *probes, const Plan *plan, const Maps *maps, const Target *target,
                   bool is_verbose, Diagnostics *diagnostics);
void probes_close(Attachments *probes);

// Runs it to its end. Returns 0 or an errno.
int callable_run(const Callable *callable);
// For each of the plan's programs, the runs that the kernel has skipped so far.
uint64_t *probes_missed_runs(const Attachments *probes, const Plan *plan, Arena *arena);
