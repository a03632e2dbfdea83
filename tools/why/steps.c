#include "tools/why/steps.h"

extern const char blocked_useq[], connects_useq[], disks_useq[], failures_useq[], files_useq[],
    forks_useq[], locks_useq[], profile_useq[], replies_useq[], retransmits_useq[], stalls_useq[],
    waits_useq[];

const Step steps[STEP_COUNT] = {
    [STEP_WAITS] = {"waits", waits_useq, "blocked time"},
    [STEP_DISKS] = {"disks", disks_useq, "disk requests", .sees_neighbours = true},
    [STEP_STALLS] = {"stalls", stalls_useq, "memory stalls"},
    [STEP_FORKS] = {"forks", forks_useq, "new processes", .sees_neighbours = true},
    [STEP_RETRANSMITS] = {"retransmits", retransmits_useq, "retransmits", .sees_neighbours = true},
    [STEP_CONNECTS] = {"connects", connects_useq, "connects"},
    [STEP_REPLIES] = {"replies", replies_useq, "replies"},
    [STEP_FILES] = {"files", files_useq, "files", .is_for_suspects = true},
    [STEP_LOCKS] = {"locks", locks_useq, "locks", .is_for_suspects = true},
    [STEP_FAILURES] = {"failures", failures_useq, "refused calls", .is_for_suspects = true},
    [STEP_PROFILE] = {"profile", profile_useq, "running code", .is_for_suspects = true,
                      .only_adds_a_stack = true},
    [STEP_BLOCKED] = {"blocked", blocked_useq, "waiting code", .is_for_suspects = true,
                      .only_adds_a_stack = true},
};
