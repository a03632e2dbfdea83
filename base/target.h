// Whom a run is about.
#pragma once

#include "base/arena.h"

typedef enum { TARGET_NONE, TARGET_COMMAND, TARGET_PROCESS, TARGET_CGROUP } TargetKind;

typedef struct {
    TargetKind kind;
    bool sees_all;           // -a: the target only bounds the run and finds files
    const char *description; // "dd", "PID 812 (postgres)", "cgroup /system.slice"
    int pid;                 // the command's or the process's
    const char *program;     // a path to its file
    const int *other_pids;   // if given, these count in place of its existing descendants
    size_t other_pid_count;
    uint64_t cgroup_id;
    const char *cgroup_path; // from the root of its hierarchy
    // For a version 1 hierarchy, one of its controllers as the kernel's enum names it ("cpu",
    // "io").
    const char *cgroup_controller;
    const char *command_path;         // of the program that -c runs
    const char *const *command_words; // ends with null
} Target;

// Whether only the target's events count.
static inline bool target_confines(const Target *target) {
    return target->kind != TARGET_NONE && !target->sees_all;
}
