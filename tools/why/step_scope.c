#include "tools/why/step_scope.h"

#include <string.h>

// An orphan is nobody's descendant any more, so it is listed.
static Target set_so_far(const Snapshot *snapshot, bool follows) {
    const Target *target = snapshot->target;
    Target set = {TARGET_SET, .description = "", .groups = target->groups};
    vec_each (pid, &target->pids)
        vec_push(snapshot->arena, &set.pids, *pid);
    vec_each (process, &snapshot->processes.all)
        if ((*process)->is_present &&
            (follows ? is_relevant(snapshot, *process) : (*process)->is_in_family))
            vec_push(snapshot->arena, &set.pids, (*process)->pid);
    return set;
}

Target scope_of_step(const Snapshot *snapshot, StepKind step, const StepRequest *request) {
    Pids pids = {0};
    if (steps[step].sees_neighbours)
        return (Target){0};
    if (steps[step].sets_uprobes)
        return (Target){TARGET_PROCESS, .description = "", .pid = request->suspects.items[0],
                        .other_pids = request->suspects.items};
    // Only a list of processes can grow to take in what the target depends on.
    bool follows = strstr(steps[step].program, "__dependency");
    bool has_members =
        vec_any(each, &snapshot->processes.all, (*each)->is_target && (*each)->is_present);
    if (snapshot->target->kind == TARGET_CGROUP && !(follows && has_members))
        return *snapshot->target;
    if (snapshot->target->kind == TARGET_SET)
        return set_so_far(snapshot, follows);
    if (has_target(snapshot)) {
        if (snapshot->target->pid)
            vec_push(snapshot->arena, &pids, snapshot->target->pid);
        vec_each (process, &snapshot->processes.all)
            if ((*process)->is_present &&
                (follows ? is_relevant(snapshot, *process) : (*process)->is_target))
                vec_push(snapshot->arena, &pids, (*process)->pid);
    } else if (steps[step].is_for_suspects) {
        pids = request->suspects;
    }
    if (!pids.count)
        return (Target){0};
    return (Target){TARGET_PROCESS, .description = "", .pid = pids.items[0],
                    .other_pids = pids.items + 1, .other_pid_count = pids.count - 1};
}
