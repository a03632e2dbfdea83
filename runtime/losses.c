// What a run could not keep, and the run-time errors that its probes counted.
#include <inttypes.h>

#include "runtime/load/attach.h"
#include "runtime/output/loss_warning.h"
#include "runtime/run_state.h"

typedef struct {
    CounterKind kind;
    const char *what, *remedy;
    uint64_t count;
} LossCause;

typedef VEC(LossCause) Causes;

static void add_cause(Arena *arena, Causes *causes, LossCause cause) {
    if (!cause.count)
        return;
    LossCause *known =
        vec_find(each, causes, each->kind == cause.kind && equal(each->what, cause.what));
    if (known)
        known->count += cause.count;
    else
        vec_push(arena, causes, cause);
}

static Causes causes_of_loss(const Run *run, Arena *arena) {
    Causes causes = {0};
    for (size_t i = 0; i < run->plan->counters.count; i++) {
        const PlanCounter *counter = &run->plan->counters.items[i];
        if (counter->kind < COUNTER_WARNING)
            add_cause(arena, &causes,
                      (LossCause){counter->kind, counter->message, counter->remedy,
                                  run_counter(run, (int)i)});
    }
    uint64_t missed_runs = 0;
    for (size_t i = 0; run->missed_runs && i < run->plan->programs.count; i++)
        missed_runs += run->missed_runs[i];
    const LossCause own[] = {
        {COUNTER_LOST_EVENTS, "the output was not read fast enough",
         "write it to a file with -o, or print less", run->dropped_events},
        {COUNTER_LOST_EVENTS, "system() commands were still queued when the run was stopped",
         "call it less often", run->skipped_commands},
        {COUNTER_LOST_STACKS, "a `self.` variable held a stack long after its process had gone",
         "keep it in a map", run->decoder.forgotten_stacks},
        {COUNTER_LOST_PROBES,
         "the kernel skipped a probe that fired inside another, or a kretprobe on too many calls "
         "at once",
         "trace fewer events, do less in the probe, or use fexit", missed_runs},
        {COUNTER_LOST_PROBES, "an interval fell more than a second behind", "make it longer",
         run->skipped_ticks},
        {COUNTER_LOST_PROBES,
         "a process of the target ran before its uprobes were set, so some of its calls may have "
         "been missed",
         "run useq as root, with the process or its parent already in the target",
         target_uprobes_late_count(run->probes.target_uprobes)},
        {COUNTER_LOST_PROBES,
         "a container, pod or unit began to run before useq had its name, so its first events may "
         "have been missed",
         "start it before useq, or write `by` in place of the filter", run->groups.late_count},
    };
    for (size_t i = 0; i < COUNT_OF(own); i++)
        add_cause(arena, &causes, own[i]);
    return causes;
}

static uint64_t total_of(const Causes *causes, CounterKind kind) {
    uint64_t total = 0;
    vec_each (cause, causes)
        total += cause->kind == kind ? cause->count : 0;
    return total;
}

static Strings describe(Arena *arena, const Causes *causes, bool has_counts) {
    Strings lines = {0};
    vec_each (cause, causes) {
        const char *share = has_counts ? arena_printf(arena, " (%" PRIu64 ")", cause->count) : "";
        vec_push(arena, &lines,
                 arena_printf(arena, "%s%s%s%s", cause->what, share, cause->remedy ? ": " : "",
                              cause->remedy ? cause->remedy : ""));
    }
    return lines;
}

void losses_read_missed_runs(Run *run) {
    const uint64_t *now = probes_missed_runs(&run->probes, run->plan, &run->scratch);
    for (size_t i = 0; i < run->plan->programs.count; i++)
        run->missed_runs[i] = now[i] - run->missed_before[i];
}

Losses losses_count(const Run *run, Arena *arena) {
    Causes causes = causes_of_loss(run, arena);
    Losses lost = {.events = total_of(&causes, COUNTER_LOST_EVENTS),
                   .keys = total_of(&causes, COUNTER_LOST_KEYS),
                   .stacks = total_of(&causes, COUNTER_LOST_STACKS),
                   .probes = total_of(&causes, COUNTER_LOST_PROBES),
                   .unpaired = total_of(&causes, COUNTER_UNPAIRED),
                   .advice = describe(arena, &causes, false)};
    lost.probes_are_unknown = run->probes.hides_misses && !lost.probes;
    return lost;
}

// A check takes no events from the buffer, and minds a lost stack only where that is its key.
uint64_t losses_of_check(const Run *run, const PlanQuery *query) {
    const Plan *plan = run->plan;
    bool is_by_stack =
        query->store != NONE && store_needs_stacks(&plan->stores.items[query->store]);
    uint64_t lost = run->groups.late_count;
    vec_each (counter, &query->goal->counters) {
        CounterKind kind = plan->counters.items[*counter].kind;
        if (kind != COUNTER_LOST_EVENTS && kind < COUNTER_WARNING &&
            (kind != COUNTER_LOST_STACKS || is_by_stack))
            lost += run_counter(run, *counter);
    }
    vec_each (program, &query->goal->programs) {
        lost += run->missed_runs[*program];
        if (plan->programs.items[*program].probes.items[0].reach != REACH_EVERY_PROCESS)
            lost += target_uprobes_late_count(run->probes.target_uprobes);
        lost += plan->programs.items[*program].attach == ATTACH_INTERVAL ? run->skipped_ticks : 0;
    }
    return lost;
}

static void report_changed_files(Run *run) {
    Table seen = {0};
    vec_each (program, &run->plan->programs) {
        vec_each (probe, &program->probes) {
            if (probe->path && table_add_name(run->arena, &seen, probe->path) &&
                probed_file_has_changed(probe))
                report_warning(run->diagnostics, probe->span,
                               "%s changed during the run, and the probes are on its old code only",
                               probe->file.name);
        }
    }
}

static void report_warnings(Run *run) {
    report_changed_files(run);
    groups_report(run);
    if (run->probes.cpus.arrivals)
        report_warning(run->diagnostics, NO_SPAN,
                       "a CPU came online, and was not sampled for up to a second (%s)",
                       count_of(run->arena, run->probes.cpus.arrivals, "time"));
    for (size_t i = 0; i < run->plan->counters.count; i++) {
        const PlanCounter *counter = &run->plan->counters.items[i];
        uint64_t count = run_counter(run, (int)i);
        if (counter->kind != COUNTER_WARNING || !count)
            continue;
        Diagnostic *warning = report_warning(run->diagnostics, counter->span, "%s (%s)",
                                             counter->message, count_of(run->arena, count, "time"));
        if (counter->remedy)
            diagnostic_help(warning, "%s", counter->remedy);
    }
}

// Like a loss, it changes what the results mean, so --no-warnings does not hide it.
static void report_unseen(Run *run) {
    Diagnostics always = {.arena = run->arena}; // which drops repeats
    for (size_t i = 0; i < run->plan->counters.count; i++) {
        const PlanCounter *counter = &run->plan->counters.items[i];
        // Each query counts the same work for itself.
        uint64_t count = 0;
        vec_each (other, &run->plan->counters) {
            if (counter->kind != COUNTER_UNSEEN || !equal(other->message, counter->message))
                continue;
            uint64_t own = run_counter(run, (int)(other - run->plan->counters.items));
            count = own > count ? own : count;
        }
        if (count)
            report_warning(&always, NO_SPAN, "%s (%s)", counter->message,
                           count_of(run->arena, count, "time"));
    }
    diagnostics_flush(&always, stderr);
}

void losses_report(Run *run) {
    report_warnings(run);
    diagnostics_flush(run->diagnostics, stderr);
    report_unseen(run);
    Causes causes = causes_of_loss(run, run->arena);
    Losses lost = losses_count(run, run->arena);
    Strings lines = describe(run->arena, &causes, causes.count > 1);
    losses_warn(run->arena, &lost, &lines);
}
