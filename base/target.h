// Whom a run is about.
#pragma once

#include "base/vec.h"

typedef enum { GROUP_CONTAINER, GROUP_POD, GROUP_UNIT, GROUP_CGROUP } GroupKind;

// As the fields and the flags are named.
static const char *const group_kind_names[] = {"container", "pod", "unit", "cgroup"};

// It stands for the cgroups that have the name, now or later, and for those below them.
typedef struct {
    GroupKind kind;
    const char *text; // may have wildcards, unless it is a cgroup's path
    uint64_t id;      // a cgroup's, since another may take its path
} GroupName;

typedef VEC(GroupName) GroupNames;

// A run's probes know each name by a bit.
enum { MAX_GROUP_NAMES = 64 };

// TARGET_SET is anything but one -c, one -p or one --cgroup.
typedef enum { TARGET_NONE, TARGET_COMMAND, TARGET_PROCESS, TARGET_CGROUP, TARGET_SET } TargetKind;

typedef struct {
    TargetKind kind;
    bool sees_all;           // -a: the target only bounds the run and finds files
    const char *description; // "dd", "PID 812 (postgres)", "cgroup /system.slice"
    int pid;                 // the command's or the process's; 0 in a set
    const char *program;     // a path to its file
    const int *other_pids;   // if given, these count in place of its existing descendants
    size_t other_pid_count;
    uint64_t cgroup_id;
    const char *cgroup_path; // from the root of its hierarchy
    const char *cgroup_folder;
    // For a version 1 hierarchy, one of its controllers as the kernel's enum names it ("cpu",
    // "io").
    const char *cgroup_controller;
    const char *command_path;         // of the program that -c runs
    const char *const *command_words; // ends with null
    int command_pid;
    // A set is these processes with their descendants, and these groups.
    Indexes pids;
    GroupNames groups;
} Target;

// Whether only the target's events count.
static inline bool target_confines(const Target *target) {
    return target->kind != TARGET_NONE && !target->sees_all;
}

// Whether a process can become the target's other than by being born in it.
static inline bool target_has_groups(const Target *target) {
    return target->kind == TARGET_CGROUP || target->groups.count;
}

// The bits of a run's names that are its targets.
static inline uint64_t target_mark_mask(const Target *target) {
    size_t count = target_confines(target) ? target->groups.count : 0;
    return count < MAX_GROUP_NAMES ? (1ULL << count) - 1 : UINT64_MAX;
}
