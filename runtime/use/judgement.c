#include "runtime/use/judgement.h"

#include <string.h>

#include "results/model/table.h"

// No counter is good to more than six digits, and the rest would only swell the JSON.
static double tidy(double figure) {
    if (!isfinite(figure))
        return NAN;
    double scale = 1;
    while (scale < 1e12 && figure != 0 && fabs(figure) * scale < 1e5)
        scale *= 10;
    return round(figure * scale) / scale;
}

void judgement_say(Judgement *judgement, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_add(&judgement->evidence, judgement->evidence.length ? "; " : "");
    text_add(&judgement->evidence, arena_vprintf(judgement->arena, format, arguments));
    va_end(arguments);
}

const char *judgement_note(Judgement *judgement, const char *name, Unit unit, double value) {
    if (isfinite(value))
        vec_push(judgement->arena, &judgement->row.readings, (Reading){name, unit, tidy(value)});
    return figure_text(judgement->arena, value, unit);
}

void judgement_find(Judgement *judgement, Verdict verdict, Lead lead) {
    if (verdict > judgement->row.verdict)
        judgement->row.verdict = verdict;
    if (lead < judgement->lead)
        judgement->lead = lead;
}

static Level level_of(double mean, double peak) {
    return (Level){tidy(mean), tidy(fmax(mean, peak))};
}

static void look_for_burst(Judgement *judgement) {
    const ResourceRecord *record = judgement->watch->record;
    const UseRow *row = &judgement->row;
    bool was_busy = reaches(row->utilization.peak, record->busy) &&
                    !reaches(row->utilization.mean, record->busy);
    bool was_saturated = reaches(row->saturation.peak, record->saturated) &&
                         !reaches(row->saturation.mean, record->saturated);
    // A queue beside idle capacity is passing noise.
    if (row->verdict != VERDICT_OK ||
        !(was_busy || (was_saturated && isnan(row->utilization.peak))))
        return;
    Arena *arena = judgement->arena;
    judgement_find(judgement, VERDICT_BUSY, LEAD_NONE);
    judgement_say(judgement, "the mean hides a burst to %s",
                  was_busy ? figure_text(arena, row->utilization.peak, UNIT_SHARE)
                           : figure_text(arena, row->saturation.peak,
                                         resource_saturation_unit(row->resource)));
}

Judgement judge_instance(Arena *arena, const Watch *watch, Resource resource,
                         const Instance *instance) {
    const ResourceRecord *record = watch->record;
    Measures measures = watch_measure(watch, instance, &instance->window);
    Judgement judgement = {
        arena,
        watch,
        instance,
        &instance->window,
        {.resource = resource,
         .instance = arena_strdup(arena, instance->name),
         .utilization = level_of(measures.utilization, instance->peak_utilization),
         .saturation = level_of(measures.saturation, instance->peak_saturation),
         .errors = measures.errors},
        .lead = LEAD_NONE};
    // A count of no errors says nothing of how the rest is doing.
    if (!isnan(measures.utilization) || !isnan(measures.saturation))
        judgement.row.verdict =
            reaches(measures.utilization, record->busy) ? VERDICT_BUSY : VERDICT_OK;
    record->judge(&judgement);
    look_for_burst(&judgement);
    if (instance->seen_at < watch->sampled_at) {
        judgement_say(&judgement, "it has since gone");
        judgement.lead = judgement.lead == LEAD_CGROUP_OOM ? LEAD_CGROUP_OOM : LEAD_NONE;
    } else if (instance->is_new) {
        judgement_say(&judgement, "it is new, and measured since it appeared");
    }
    judgement.row.evidence = text_finish(&judgement.evidence, arena);
    return judgement;
}

bool judgement_outranks(const Judgement *first, const Judgement *second) {
    const UseRow *left = &first->row, *right = &second->row;
    if (first->lead != second->lead)
        return first->lead < second->lead;
    const double margins[] = {
        left->verdict == VERDICT_ERRORS ? left->errors - right->errors : 0,
        left->saturation.mean - right->saturation.mean,
        left->utilization.mean - right->utilization.mean,
    };
    for (size_t i = 0; i < COUNT_OF(margins); i++)
        if (or_zero(margins[i]) != 0)
            return margins[i] > 0;
    return false;
}
