// What this kernel's BPF can do, beyond Linux 5.10's. Vendors backport, so the kernel is asked, by
// offering it a tiny program. Each question is put once, when it first matters.
#pragma once

#include <stdbool.h>

typedef enum {
    FEATURE_TYPED_TASK,
    FEATURE_TASK_STORAGE,
    FEATURE_ATOMICS,
    FEATURE_MAP_LOOP,
    FEATURE_SNPRINTF,
    FEATURE_THREAD_EVENTS,
    FEATURE_COOKIES, // and links to perf events, which carry them
    FEATURE_TASK_REGISTERS,
    FEATURE_LOOP,
    FEATURE_TASK_MEMORY,
    FEATURE_OTHER_CPUS,
    FEATURE_TAI,
    FEATURE_GROWING_MAPS,
    FEATURE_LONG_KEYS,
    FEATURE_COUNT,
} KernelFeature;

enum { LONGEST_OLD_KEY = 512 };

typedef struct {
    const char *name;
    const char *since;   // the first of the mainline releases that has it
    const char *without; // what its absence means to a user
} FeatureFacts;

const FeatureFacts *feature_facts(KernelFeature feature);
// True as well if this process may not ask.
bool kernel_has(KernelFeature feature);
