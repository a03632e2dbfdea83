// What a resource is made of. It reads raw figures for each of its instances; the monitor turns
// those into rates and means over a stretch of time; and the resource judges the result.
#pragma once

#include "base/table.h"
#include "host/kernel/clock.h"
#include "host/proc/cgroup_tree.h"
#include "host/proc/scan.h"
#include "host/services/directory.h"
#include "results/model/verdicts.h"
#include "runtime/use/leads.h"
#include "runtime/use/thresholds.h"

enum { MAX_FIGURES = 22 };

#define QUARTER_SECOND (250 * MILLISECOND)

typedef enum {
    FIGURE_COUNTER,
    FIGURE_COUNTER_32,
    FIGURE_ESTIMATE, // a counter that can step back
    FIGURE_INCREASE, // since the last sample
    FIGURE_GAUGE,
} FigureKind;

// Each figure is added up over the seconds for which it was known.
typedef struct {
    double totals[MAX_FIGURES], seconds[MAX_FIGURES];
    double length;
} Stretch;

// A gauge's mean, or a counter's increase a second.
static inline double mean_of(const Stretch *stretch, size_t figure) {
    return stretch->seconds[figure] > 0 ? stretch->totals[figure] / stretch->seconds[figure] : NAN;
}

static inline double count_of(const Stretch *stretch, size_t figure) {
    return stretch->seconds[figure] > 0 ? stretch->totals[figure] : NAN;
}

typedef struct {
    const char *name;
    bool is_part; // of another, with no row of its own
    bool is_new;  // since the window began
    uint64_t seen_at;
    double latest[MAX_FIGURES];
    double step[MAX_FIGURES]; // a counter's increase in the last sample
    Stretch window, recent;   // `recent` is the next candidate for the peaks
    double peak_utilization, peak_saturation;
} Instance;

typedef struct ResourceRecord ResourceRecord;
typedef struct MountSurvey MountSurvey;
typedef struct Watch Watch;

// The tightest limits on useq's own cgroup and those above it, or NAN.
typedef struct {
    double cpus, bytes;
} OwnLimits;

// What the resources of one monitor share.
typedef struct {
    CounterFiles files;
    Arena scratch; // emptied before each sample
    uint64_t now;
    bool is_at_edge; // the sample starts or ends a window
    Target target;
    GroupDirectory *directory;
    CgroupTree *cgroups; // null until this sample needs it
    // An economical monitor keeps its survey of cgroups and descriptors for several samples.
    bool is_economical, repeats_survey;
    uint64_t survey_due, survey_count;
    const OwnLimits *own_limits; // null until this survey needs them
    Arena survey;
    MountSurvey *mounts;
    ResourceSet reported;
    const Watch *watches; // by resource; some are kept only for another's sake
} Sampler;

struct Watch {
    const ResourceRecord *record;
    Sampler *sampler;
    Arena arena; // of this window's instances
    VEC(Instance *) instances;
    Table by_name;
    uint64_t period, sampled_at, due;
};

typedef struct {
    double utilization, saturation, errors;
} Measures;

// Null for one that has not been observed.
const Instance *watch_find(const Watch *watch, const char *name);
// Takes one sample of an instance: a figure for each of the resource's kinds.
Instance *watch_observe(Watch *watch, const char *name, const double *figures);
// The record's measures, but that one which is impossible is unknown.
Measures watch_measure(const Watch *watch, const Instance *instance, const Stretch *stretch);
// Ends a window, forgetting the instances that have gone.
void watch_restart(Watch *watch);
const CgroupTree *sampler_cgroups(Sampler *sampler);
// Of any target but one --cgroup.
Pids sampler_target_processes(Sampler *sampler);
// The folder "/proc/PID/net" of the target's first process in another network namespace, or null.
const char *sampler_target_network(Sampler *sampler);

// One row in the making. Its three measures are already filled in.
typedef struct {
    Arena *arena;
    const Watch *watch;
    const Instance *instance;
    const Stretch *window;
    UseRow row;
    Text evidence;
    Lead lead;
    const char *target_flags; // that confine the lead's command; may be null
} Judgement;

// Adds a clause to the evidence.
void judgement_say(Judgement *judgement, const char *format, ...) PRINTF_LIKE(2);
// Keeps a reading if it is known, and returns it as the evidence would show it.
const char *judgement_note(Judgement *judgement, const char *name, Unit unit, double value);
// The gravest verdict stands, and the lead that ranks first.
void judgement_find(Judgement *judgement, Verdict verdict, Lead lead);

struct ResourceRecord {
    const FigureKind *kinds;
    size_t figure_count;
    uint64_t period;
    Threshold busy, saturated; // of the two measures
    void (*read)(Watch *watch);
    // May be null. Corrects the increases where one counter says that another was reset.
    void (*increase)(const double *before, const double *after, double *increases);
    Measures (*measure)(const Instance *instance, const Stretch *stretch);
    void (*judge)(Judgement *judgement);
};

extern const ResourceRecord cpu_record, memory_record, disk_record, net_record, tcp_record,
    fs_record, limits_record, cgroups_record, target_memory_record;

// The share of this window that reading so many bytes a second took, on the slowest disk that read
// them. A page from a slow disk costs far more than its size suggests.
double disks_share_to_read(const Sampler *sampler, double rate);

OwnLimits cgroups_own_limits(Sampler *sampler);

// What the target's cgroups say of its memory, or NAN.
typedef struct {
    double resident;                        // only where the target is a cgroup
    double used, limit, stalled, oom_kills; // of the group with the tightest limit
} TargetGroups;

TargetGroups cgroups_of_target(Sampler *sampler);
// Adds the evidence and the verdict of each of the target's groups that has a memory limit.
void cgroups_judge_target_memory(Judgement *judgement);
