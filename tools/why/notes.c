// What a run could not see, and why.
#include <inttypes.h>

#include "host/kernel/machine.h"
#include "host/kernel/own_container.h"
#include "runtime/output/replay.h"
#include "tools/why/diagnosis_state.h"

void add_notes(const Diagnosis *diagnosis, RuleResults *results, RunEnd *end) {
    Arena *arena = diagnosis->arena;
    Strings *notes = &results->findings.items[0].notes, unseen = {0}, spared = {0};
    *notes = results->near_misses;
    for (StepKind step = 0; step < STEP_COUNT; step++) {
        const StepResult *step_result = &diagnosis->snapshot.step_results[step];
        if (step_result->problem)
            vec_push(arena, notes,
                     arena_printf(arena, "Could not trace %s: %s.", steps[step].shows,
                                  step_result->problem));
        else if (diagnosis->lacked_idle_cpu[step] && !is_over(diagnosis))
            vec_push(arena, &spared, steps[step].shows);
        else if (results->requests[step].is_wanted && !(step_result->seconds > 0))
            vec_push(arena, &unseen, steps[step].shows);
        else if (step == STEP_PERIODS && diagnosis->were_waits_cut_short)
            vec_push(arena, notes,
                     arena_printf(arena,
                                  "Waits were traced for only %.1fs, to keep the cost low, so a "
                                  "rare stall may have been missed.",
                                  step_result->seconds));
        losses_add(arena, &end->lost, &step_result->lost);
        const Losses *lost = &step_result->lost;
        uint64_t total = lost->events + lost->keys + lost->probes + lost->unpaired +
                         (steps[step].lasts ? 0 : lost->stacks);
        // A few among thousands of spans change no finding.
        if (total > step_result->spans.count / 100)
            vec_push(arena, notes,
                     arena_printf(arena,
                                  "The trace of %s lost %" PRIu64
                                  " of its records, so its figures may be low.",
                                  steps[step].shows, total));
    }
    if (unseen.count && diagnosis->missing_capabilities && is_in_container())
        vec_push(arena, notes,
                 arena_printf(arena,
                              "Only counters were read, because useq lacks %s. To trace, %s.",
                              diagnosis->missing_capabilities, privilege_advice(NULL)));
    else if (unseen.count && diagnosis->missing_capabilities)
        vec_push(arena, notes,
                 arena_printf(arena,
                              "Only counters were read, because useq lacks %s. As root, useq would "
                              "also trace %s, and see every process's I/O and sockets.",
                              diagnosis->missing_capabilities,
                              list_in_words(arena, &unseen, "and")));
    else if (unseen.count)
        vec_push(arena, notes,
                 arena_printf(arena, "%s before useq could trace %s.",
                              diagnosis->was_interrupted    ? "The run was stopped"
                              : diagnosis->has_target_ended ? "The target ended"
                                                            : "The time ran out",
                              list_in_words(arena, &unseen, "and")));
    if (spared.count)
        vec_push(
            arena, notes,
            arena_printf(
                arena,
                "The target is at its limit, and there was too little idle CPU time "
                "to trace %s without slowing it. To trace them anyway, add --max-overhead 5%%.",
                list_in_words(arena, &spared, "and")));
    if (results->undecided.count)
        vec_push(arena, notes,
                 arena_printf(arena, "Not ruled out: %s.",
                              list_in_words(arena, &results->undecided, "and")));
}
