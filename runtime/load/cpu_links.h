// The probes that are attached on each CPU. The kernel ends those of a CPU that goes offline, and
// does not bring them back with it.
#pragma once

#include "runtime/load/attach.h"

typedef struct {
    const PlanProbe *probe;
    int program;
    int *links; // for each CPU; negative where there is none
} CpuLink;

// A zeroed one is empty.
typedef struct {
    VEC(CpuLink) probes;
    uint32_t cpu_count;
    uint64_t *lives; // for each CPU: changes whenever it comes online
    uint64_t due;    // of the next look
    uint64_t arrivals;
} CpuLinks;

// On every CPU that is online. Returns 0 or a negative errno.
int cpu_links_add(CpuLinks *all, Arena *arena, int program, const PlanProbe *probe);
// When cpu_links_follow() next has work.
uint64_t cpu_links_due(const CpuLinks *all);
// Attaches again on the CPUs that have come online.
void cpu_links_follow(CpuLinks *all);
