// What a run could not keep, and the slips that its probes counted.
#include <inttypes.h>

#include "runtime/run_state.h"

typedef struct {
    CounterKind kind;
    const char *what, *remedy;
    uint64_t count;
} Cause;

typedef VEC(Cause) Causes;

static void add_cause(Arena *arena, Causes *causes, Cause cause) {
    if (!cause.count)
        return;
    vec_each (known, causes) {
        if (known->kind == cause.kind && equal(known->what, cause.what)) {
            known->count += cause.count;
            return;
        }
    }
    vec_push(arena, causes, cause);
}

static Causes causes_of_loss(const Run *run) {
    Causes causes = {0};
    for (size_t i = 0; i < run->plan->counters.count; i++) {
        const PlanCounter *counter = &run->plan->counters.items[i];
        if (counter->kind < COUNTER_WARNING)
            add_cause(run->arena, &causes,
                      (Cause){counter->kind, counter->message, counter->remedy,
                              run_counter(run, (int)i)});
    }
    const Cause own[] = {
        {COUNTER_LOST_EVENTS, "the output was not read fast enough",
         "write it to a file with -o, or print less", run->dropped_events},
        {COUNTER_LOST_EVENTS, "system() was still waiting its turn when the run was stopped",
         "call it less often", run->skipped_commands},
        {COUNTER_LOST_PROBES, "the kernel skipped a probe that fired while it was already running",
         "trace fewer events, or do less in the probe", run->missed_runs},
        {COUNTER_LOST_PROBES, "an interval fell more than a second behind", "make it longer",
         run->skipped_ticks},
    };
    for (size_t i = 0; i < COUNT_OF(own); i++)
        add_cause(run->arena, &causes, own[i]);
    return causes;
}

static uint64_t total_of(const Causes *causes, CounterKind kind) {
    uint64_t total = 0;
    vec_each (cause, causes)
        total += cause->kind == kind ? cause->count : 0;
    return total;
}

Losses losses_count(const Run *run) {
    Causes causes = causes_of_loss(run);
    Losses lost = {.events = total_of(&causes, COUNTER_LOST_EVENTS),
                   .keys = total_of(&causes, COUNTER_LOST_KEYS),
                   .stacks = total_of(&causes, COUNTER_LOST_STACKS),
                   .probes = total_of(&causes, COUNTER_LOST_PROBES),
                   .unpaired = total_of(&causes, COUNTER_UNPAIRED)};
    lost.probes_are_unknown = run->probes.hides_misses && !lost.probes;
    return lost;
}

static const char *counted(Arena *arena, uint64_t count, const char *noun) {
    return arena_printf(arena, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void report_slips(Run *run) {
    for (size_t i = 0; i < run->plan->counters.count; i++) {
        const PlanCounter *counter = &run->plan->counters.items[i];
        uint64_t count = run_counter(run, (int)i);
        if (counter->kind != COUNTER_WARNING || !count)
            continue;
        Diagnostic *warning = report_warning(run->diagnostics, counter->span, "%s (%s)",
                                             counter->message, counted(run->arena, count, "time"));
        if (counter->remedy)
            diagnostic_help(warning, "%s", counter->remedy);
    }
}

void losses_report(Run *run) {
    static const char *const nouns[] = {[COUNTER_LOST_EVENTS] = "event",
                                        [COUNTER_LOST_KEYS] = "map update",
                                        [COUNTER_LOST_STACKS] = "stack",
                                        [COUNTER_LOST_PROBES] = "probe run",
                                        [COUNTER_UNPAIRED] = "unpaired start"};
    report_slips(run);
    diagnostics_flush(run->diagnostics, stderr);
    Causes causes = causes_of_loss(run);
    if (!causes.count)
        return;
    Text totals = {0};
    for (CounterKind kind = 0; kind < COUNT_OF(nouns); kind++)
        if (total_of(&causes, kind))
            text_printf(&totals, "%s%s", totals.length ? ", " : "",
                        counted(run->arena, total_of(&causes, kind), nouns[kind]));

    // A loss changes what the results mean, so --no-warnings does not hide it.
    Diagnostics always = {.arena = run->arena};
    Diagnostic *summary =
        report_warning(&always, NO_SPAN, "lost %s", text_finish(&totals, run->arena));
    vec_each (cause, &causes) {
        const char *share =
            causes.count > 1 ? arena_printf(run->arena, " (%" PRIu64 ")", cause->count) : "";
        diagnostic_help(summary, "%s%s%s%s", cause->what, share, cause->remedy ? ": " : "",
                        cause->remedy ? cause->remedy : "");
    }
    diagnostics_flush(&always, stderr);
}
