#include "tools/why/steps.h"

extern const char blocked_useq[], connects_useq[], disks_useq[], exchanges_useq[], failures_useq[],
    files_useq[], forks_useq[], goroutines_useq[], locks_useq[], periods_useq[], profile_useq[],
    requests_useq[], retransmits_useq[], stalls_useq[], waits_useq[];

#define IN_A_ROUND .budget = {0.01, .grace = SHORTEST_STEP}
// A busy server's rare stall shows in its threads' periods, so those are allowed to cost more.
#define FOR_EACH_SWITCH .lasts = true, .budget = {0.08, .grace = SHORTEST_STEP}
#define FOR_EACH_MESSAGE .lasts = true, .budget = {0.04, .stops_sooner = true}

const Step steps[STEP_COUNT] = {
    [STEP_WAITS] = {"waits", waits_useq, "blocked time", IN_A_ROUND},
    [STEP_DISKS] = {"disks", disks_useq, "disk requests", .sees_neighbours = true, IN_A_ROUND},
    [STEP_STALLS] = {"stalls", stalls_useq, "memory stalls", IN_A_ROUND},
    [STEP_FORKS] = {"forks", forks_useq, "new processes", .sees_neighbours = true, IN_A_ROUND},
    [STEP_RETRANSMITS] = {"retransmits", retransmits_useq, "retransmits", .sees_neighbours = true,
                          IN_A_ROUND},
    [STEP_CONNECTS] = {"connects", connects_useq, "connects", IN_A_ROUND},
    [STEP_FILES] = {"files", files_useq, "files", .is_for_suspects = true, IN_A_ROUND},
    [STEP_LOCKS] = {"locks", locks_useq, "locks", .is_for_suspects = true, IN_A_ROUND},
    [STEP_FAILURES] = {"failures", failures_useq, "system calls", .is_for_suspects = true,
                       IN_A_ROUND},
    [STEP_PROFILE] = {"profile", profile_useq, "running code", .is_for_suspects = true,
                      .only_adds_a_stack = true, IN_A_ROUND},
    [STEP_BLOCKED] = {"blocked", blocked_useq, "waiting code", .is_for_suspects = true,
                      .only_adds_a_stack = true, IN_A_ROUND},
    [STEP_PERIODS] = {"periods", periods_useq, "waits", FOR_EACH_SWITCH},
    [STEP_EXCHANGES] = {"exchanges", exchanges_useq, "replies", FOR_EACH_MESSAGE},
    [STEP_REQUESTS] = {"requests", requests_useq, "requests", FOR_EACH_MESSAGE},
    [STEP_GOROUTINES] = {"goroutines", goroutines_useq, "goroutines", .sets_uprobes = true,
                         .budget.max_overhead = 0.01},
};
