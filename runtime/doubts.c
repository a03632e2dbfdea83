// What keeps a check from passing, whatever it measured.
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "host/proc/cgroup.h"
#include "runtime/load/attach.h"
#include "runtime/run_state.h"

// A service that is restarted gets a new cgroup under the old path.
static const char *removal_of(Run *run, const char *path, uint64_t id) {
    Target now = {0};
    bool is_gone = cgroup_find(run->arena, path, &now) != NULL;
    return (is_gone ? run->duration != 0 : now.cgroup_id != id)
               ? arena_printf(run->arena, "cgroup %s was removed during the run", path)
               : NULL;
}

static const char *cgroup_trouble(Run *run) {
    const Target *target = &run->options->target;
    if (target->kind == TARGET_CGROUP && !target->cgroup_controller)
        return removal_of(run, target->cgroup_path, target->cgroup_id);
    const char *trouble = NULL;
    vec_each (group, &target->groups)
        if (!trouble && group->kind == GROUP_CGROUP)
            trouble = removal_of(run, group->text, group->id);
    return trouble;
}

const char *doubts_early_end(Run *run) {
    const Target *target = &run->options->target;
    if (run->overhead.has_stopped_run)
        return "--max-overhead stopped the run early";
    if (run_exit_requested(run) || (run->duration && run->stopped - run->started >= run->duration))
        return NULL;
    if (run->stop_signal == SIGINT)
        return run->duration || target->command_pid ? "Ctrl-C stopped the run early" : NULL;
    if (run->stop_signal)
        return arena_printf(run->arena, "SIG%s stopped the run early",
                            sigabbrev_np(run->stop_signal));
    if (run->out.sink.error)
        return run->out.sink.error == EPIPE ? "the output was closed, which stopped the run early"
                                            : "the output failed, which stopped the run early";
    if (run->duration && run->options->process && !target->command_pid)
        return arena_printf(run->arena, "%s ended before the time was up", target->description);
    return NULL;
}

static const char *probe_trouble(Run *run, int index) {
    if (vec_has(&run->probes.partial_programs, index))
        return "the kernel refused some of its probes";
    const char *last_path = NULL;
    vec_each (probe, &run->plan->programs.items[index].probes) {
        if (probe->path != last_path && probed_file_has_changed(probe))
            return arena_printf(run->arena, "%s changed during the run", probe->file.name);
        last_path = probe->path;
    }
    return NULL;
}

static const char *missed_events(Run *run, const PlanQuery *query) {
    uint64_t lost = losses_of_check(run, query);
    if (lost)
        return arena_printf(run->arena, "it lost %" PRIu64 " event%s", lost, lost == 1 ? "" : "s");
    vec_each (program, &query->goal->programs) {
        const char *trouble = probe_trouble(run, *program);
        if (trouble)
            return trouble;
    }
    const char *doubt = groups_doubt(run, query);
    return doubt ? doubt : cgroup_trouble(run);
}

Doubt doubts_about(Run *run, const QueryState *state) {
    const PlanQuery *query = state->plan;
    const PlanGoal *goal = query->goal;
    if (run->stopped == run->started)
        return (Doubt){DOUBT_EARLY_END, "the run ended before tracing began"};
    const char *missed = missed_events(run, query);
    if (missed)
        return (Doubt){DOUBT_MISSED_EVENTS, missed};
    if (run->early_end)
        return (Doubt){DOUBT_EARLY_END, run->early_end};
    if (goal->absent_device && (goal->measures_device || !state->has_seen_events))
        return (Doubt){DOUBT_MISSED_EVENTS, goal->absent_device};
    if (goal->probe_doubt)
        return (Doubt){DOUBT_MISSED_EVENTS, goal->probe_doubt};
    vec_each (counter, &query->unseen_counters)
        if (run_counter(run, *counter))
            return (Doubt){DOUBT_UNSEEN_EVENTS, run->plan->counters.items[*counter].message};
    return (Doubt){0};
}
