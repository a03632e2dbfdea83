#include "tools/diff/diff_input.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "results/model/explanation.h"
#include "results/saved/map_results.h"
#include "results/saved/reader.h"
#include "results/saved/settings.h"
#include "runtime/output/replay.h"

// The windows of one run are not independent, so whole runs are the samples once there are this
// many.
enum { ENOUGH_RUNS = 3 };

static Result rates_of(Arena *arena, Totals *totals) {
    uint64_t duration = totals->shape.duration;
    return totals_merged_result(arena, totals, duration,
                                duration ? (double)duration / NANOSECONDS_PER_SECOND : 1, true);
}

static void take_samples(Arena *lasting, Arena *scratch, FigureSeries *series, Totals *totals,
                         SampleKind kind, size_t job_count) {
    Result result = rates_of(scratch, totals);
    series->sample_counts[kind]++;
    vec_each (row, &result.rows) {
        KeyEntry *entry = key_table_entry(lasting, &series->spreads, &row->key);
        if (!entry->value) {
            Value key = value_copy(lasting, &row->key);
            entry->key = arena_copy(lasting, &key, sizeof key);
            entry->value = arena_array(lasting, Spread, series->gauges.count * SAMPLE_KINDS);
        }
        Spread *spreads = entry->value;
        for (size_t i = 0; i < series->gauges.count; i++) {
            Gauge gauge = series->gauges.items[i];
            gauge_settle(&gauge, DIRECTION_UNKNOWN, job_count);
            Estimate estimate = gauge_read(&gauge, &result, row);
            if (isfinite(estimate.value))
                spread_add(&spreads[i * SAMPLE_KINDS + kind], estimate.value);
        }
    }
}

static void take_result(DiffInput *side, const Result *result) {
    if (result->is_explanation)
        result =
            arena_dup(&side->run_arena, (Result[]){explanation_by_stack(&side->run_arena, result)});
    Arena *arena = side->diagnostics->arena;
    FigureSeries *series = named_list_item(arena, &side->series, result->query);
    if (series->last_run != side->run_count) {
        series->last_run = side->run_count;
        series->id = result->id;
    }
    if (result->is_difference)
        report_error(side->diagnostics, NO_SPAN, "%s is a comparison, and not a run", side->name);
    else if (!results_are_alike(&series->whole.shape, result))
        report_error(side->diagnostics, NO_SPAN,
                     "the runs of %s have different keys, units or bars for `%s`", side->name,
                     result->query);
    if (side->diagnostics->error_count || result->id != series->id)
        return;
    if (!series->whole.shape.rows.count && (result->rows.count || !series->whole.window_count))
        series->gauges = gauges_of(arena, result);
    TotalsOptions options = {portable_key, 1, .drops_timelines = true, .adds_total = true,
                             .counts_joined_rows = true};
    totals_add(arena, &series->whole, result, &options);
    // Stacks are judged only as a whole.
    options.drops_rows = result->is_by_stack;
    totals_add(&side->run_arena, &series->run, result, &options);
    // The last window may be very short, which would look like noise.
    if (result->duration && result->duration >= result->period / 2) {
        Arena scratch = {0};
        Totals window = {0};
        totals_add(&scratch, &window, result, &options);
        take_samples(arena, &scratch, series, &window, SAMPLE_WINDOW, 0);
        arena_free(&scratch);
    }
}

static void take_use(DiffInput *side, const UseReport *report) {
    Arena *arena = side->diagnostics->arena;
    double seconds = fmax((double)report->duration, 1) / NANOSECONDS_PER_SECOND;
    vec_each (row, &report->rows) {
        const char *name =
            arena_printf(&side->run_arena, "%s %s", resource_name(row->resource), row->instance);
        UseSeries *use = named_list_item(arena, &side->use, name);
        use->resource = row->resource;
        use->instance = strchr(use->name, ' ') + 1;
        use->verdict = row->verdict > use->verdict ? row->verdict : use->verdict;
        use->was_unread |= row->verdict == VERDICT_UNKNOWN;
        const double figures[USE_FIGURES] = {row->utilization.mean, row->saturation.mean,
                                             row->errors / seconds};
        for (size_t i = 0; i < USE_FIGURES; i++) {
            if (!isfinite(figures[i]))
                continue;
            use->weighted[i] += figures[i] * seconds;
            use->seconds[i] += seconds;
            spread_add(&use->spreads[i], figures[i]);
        }
    }
}

static void take_length(DiffInput *side, uint64_t duration, JobEnd job) {
    spread_add(&side->lengths, (double)duration);
    if (!job.has_ended)
        return;
    if (!side->job_count++ || job.exit_status < side->lowest_status)
        side->lowest_status = job.exit_status;
    if (job.exit_status > side->highest_status)
        side->highest_status = job.exit_status;
}

bool diff_input_is_job(const DiffInput *side) {
    return side->job_count && side->job_count == side->lengths.count;
}

static void take_start(DiffInput *side, const RunStart *start) {
    Arena *arena = side->diagnostics->arena;
    if (!side->run_count++)
        side->start =
            (RunStart){arena_strdup(arena, start->host), arena_strdup(arena, start->kernel),
                       arena_strdup(arena, start->program), .start = start->start};
    settings_add(arena, &side->start.settings, &start->settings);
    side->open_part_count = start->parts.count;
    vec_each (part, &start->parts)
        take_length(side, part->duration, part->job);
}

static void take_end(DiffInput *side, const RunEnd *end) {
    Arena *arena = side->diagnostics->arena;
    side->duration += end->duration;
    losses_add(arena, &side->lost, &end->lost);
    if (!side->open_part_count)
        take_length(side, end->duration, end->job);
    size_t run_count = side->open_part_count ? side->open_part_count : 1;
    vec_each (series, &side->series) {
        if ((*series)->run.shape.duration) {
            take_samples(arena, &side->run_arena, *series, &(*series)->run, SAMPLE_RUN, 0);
            take_samples(arena, &side->run_arena, *series, &(*series)->run, SAMPLE_JOB, run_count);
            (*series)->job_count += run_count;
        }
        (*series)->run = (Totals){0};
    }
    arena_free(&side->run_arena);
}

static void take(void *context, const Entry *entry) {
    DiffInput *side = context;
    if (entry->kind == ENTRY_START)
        take_start(side, entry->start);
    else if (entry->kind == ENTRY_END)
        take_end(side, entry->end);
    else if (entry->kind == ENTRY_RESULT)
        take_result(side, entry->result);
    else if (entry->kind == ENTRY_USE)
        take_use(side, entry->use);
    else if (entry->kind == ENTRY_TABLE)
        side->uncompared_count += !diff_input_add_stat(side, entry->table);
    else if (!merged_verdicts_add(&side->verdicts, "", entry))
        side->uncompared_count++;
}

bool diff_input_read(DiffInput *side, const char *path, const char *name,
                     Diagnostics *diagnostics) {
    Arena *arena = diagnostics->arena;
    *side = (DiffInput){diagnostics, name ? name : saved_name(path), .verdicts = {.arena = arena}};
    MapConverter converter = {take, side, .lasting = arena};
    SavedReader reader = {map_converter_add, &converter, .diagnostics = diagnostics};
    Strings paths = saved_paths(&(Strings){&path, 1, 1}, diagnostics);
    for (size_t i = 0; i < paths.count && !diagnostics->error_count; i++)
        saved_read_file(&reader, paths.items[i]);
    arena_free(&converter.arena);
    arena_free(&side->run_arena);
    vec_each (each, &side->series) {
        FigureSeries *series = *each;
        series->result = rates_of(arena, &series->whole);
        result_sort(&series->result);
        vec_each (row, &series->result.rows)
            key_table_entry(arena, &series->rows, &row->key)->value = row;
    }
    return !diagnostics->error_count;
}

Estimate series_estimate(const FigureSeries *series, size_t gauge, const Value *key) {
    const Gauge *own = &series->gauges.items[gauge];
    const size_t *counts = series->sample_counts;
    SampleKind kind = own->job_count                      ? SAMPLE_JOB
                      : counts[SAMPLE_RUN] >= ENOUGH_RUNS ? SAMPLE_RUN
                                                          : SAMPLE_WINDOW;
    Estimate estimate = gauge_read(own, &series->result, key_table_find(&series->rows, key));
    const Spread *spreads = key_table_find(&series->spreads, key);
    if (spreads)
        estimate.spread = spreads[gauge * SAMPLE_KINDS + kind];
    // Each window that lacks the row is a sample of 0.
    if (own->is_amount)
        estimate.spread.count = counts[kind];
    return estimate;
}

int series_find_gauge(const FigureSeries *series, const Gauge *other) {
    const Gauge *found =
        vec_find(gauge, &series->gauges,
                 equal(gauge->name, other->name) && unit_equal(gauge->unit, other->unit));
    return found ? (int)(found - series->gauges.items) : NONE;
}
