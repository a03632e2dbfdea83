// A rate across hosts is the sum of each host's own rate, and a host's is what it counted over the
// time that it was traced, however many runs that took. Those times must be known before a row is
// added, or rows would have to be kept by host. So the files are read twice: a survey, then the
// sum. A survey that finds a run twice is made again without it.
#include "tools/merge/merge.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "results/saved/identity.h"
#include "results/saved/map_results.h"
#include "results/saved/merge_verdicts.h"
#include "results/saved/reader.h"
#include "results/saved/settings.h"
#include "runtime/output/replay.h"
#include "tools/merge/coverage.h"
#include "tools/merge/repeats.h"

typedef struct {
    const char *name; // its text
    Coverages coverages;
    size_t run_count, last_run, id; // `id` is the one that it has in `last_run`
    Totals survey, totals;          // the first is for its shape alone
} MergedQuery;

typedef struct {
    Strings all;
    Table seen;
} DistinctStrings;

typedef struct {
    Diagnostics *diagnostics;
    Arena *arena;
    bool is_by_host, is_adding;
    const char *file, *host; // that are being read
    size_t run;              // counts on through both readings
    size_t run_count, unmerged_count;
    NAMED_LIST(MergedQuery) queries;
    RunSettings settings;
    Coverages runs;
    DistinctStrings hosts, kernels, programs;
    uint64_t start, run_start;
    Losses lost;
    MergedVerdicts verdicts;
    Repeats *repeats;
    bool knows_repeats;
    size_t position; // among all the runs of one reading, from 1
} Merge;

static void add_distinct(Arena *arena, DistinctStrings *list, const char *text) {
    if (table_add_name(arena, &list->seen, text))
        vec_push(arena, &list->all, arena_strdup(arena, text));
}

static int by_name(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

// The same hosts are one fleet in any order, or its rates at two times would be added.
static const char *fleet_name(Arena *arena, const Strings *hosts) {
    Strings sorted = strings_copy(arena, hosts);
    vec_sort(&sorted, by_name);
    return strings_join(arena, &sorted, ",");
}

static void take_start(Merge *merge, const RunStart *start) {
    merge->run++;
    merge->host = start->hosts.count ? fleet_name(merge->arena, &start->hosts)
                                     : arena_strdup(merge->arena, start->host);
    merge->run_start = start->start;
    if (merge->is_adding)
        return;
    if (!start->hosts.count)
        add_distinct(merge->arena, &merge->hosts, start->host);
    vec_each (host, &start->hosts)
        add_distinct(merge->arena, &merge->hosts, *host);
    const char *param = settings_add(merge->arena, &merge->settings, &start->settings);
    if (param)
        report_warning(merge->diagnostics, NO_SPAN,
                       "%s was run with another `%s` than the runs before it", merge->file, param);
    add_distinct(merge->arena, &merge->kernels, start->kernel);
    add_distinct(merge->arena, &merge->programs, start->program);
    if (!merge->run_count++ || start->start < merge->start)
        merge->start = start->start;
}

static MergedQuery *query_of(Merge *merge, const Result *result) {
    MergedQuery *query = named_list_item(merge->arena, &merge->queries, result->query);
    if (query->last_run != merge->run) {
        query->run_count += !merge->is_adding;
        query->last_run = merge->run;
        query->id = result->id;
    }
    return query;
}

static void take_result(Merge *merge, const Result *result) {
    MergedQuery *query = query_of(merge, result);
    Coverage *coverage = named_list_item(merge->arena, &query->coverages, merge->host);
    if (result->is_difference) {
        report_error(merge->diagnostics, NO_SPAN, "%s is a comparison, and not a run", merge->file);
    } else if (!results_are_alike(&query->survey.shape, result)) {
        diagnostic_help(
            report_error(merge->diagnostics, NO_SPAN,
                         "in %s, `%s` has other keys, units or bars than in an earlier run",
                         merge->file, result->query),
            "merge only runs of one version of the script and its sources");
    } else if (result->id != query->id) {
        // A program that asks the same thing twice has still seen each event once.
    } else if (!merge->is_adding) {
        Result sample = *result;
        sample.rows.count = sample.rows.count > 0;
        totals_add(merge->arena, &query->survey, &sample,
                   &(TotalsOptions){.drops_timelines = true, .drops_rows = true});
        coverage_add(merge->arena, coverage, merge->run, result->start, result->duration);
    } else {
        TotalsOptions options = {
            .rate_weight =
                coverage->time ? (double)NANOSECONDS_PER_SECOND / (double)coverage->time : 0,
            .origin = query->survey.shape.start ? query->survey.shape.start : 1};
        totals_add(merge->arena, merge->is_by_host ? &coverage->totals : &query->totals, result,
                   &options);
    }
}

static void take(void *context, const Entry *entry) {
    Merge *merge = context;
    merge->position += entry->kind == ENTRY_START;
    if (!merge->knows_repeats)
        repeats_add(merge->repeats, merge->file, entry);
    else if (merge->position > merge->repeats->runs.count ||
             merge->repeats->runs.items[merge->position - 1].is_repeat)
        return;
    if (entry->kind == ENTRY_START) {
        take_start(merge, entry->start);
    } else if (entry->kind == ENTRY_RESULT) {
        take_result(merge, entry->result);
    } else if (merge->is_adding) {
        return;
    } else if (entry->kind == ENTRY_END) {
        coverage_add(merge->arena, named_list_item(merge->arena, &merge->runs, merge->host),
                     merge->run, merge->run_start, entry->end->duration);
        losses_add(merge->arena, &merge->lost, &entry->end->lost);
    } else if (!merged_verdicts_add(&merge->verdicts, merge->host, entry)) {
        merge->unmerged_count++;
    }
}

static bool has_rates(const Result *result) {
    for (size_t i = 0; result->rows.count && i < result->tally_count; i++)
        if (result->rows.items[0].tallies[i].has_rate)
            return true;
    return false;
}

static Result result_by_host(Arena *arena, MergedQuery *query) {
    Result all = query->survey.shape;
    Keying keying = keying_by_host(arena, &all.key_names, all.key_units);
    all.key_names = keying.names;
    all.key_units = keying.units;
    all.duration = coverages_mean_time(&query->coverages);
    all.rows = (Rows){0};
    all.is_partial = false;
    vec_each (coverage, &query->coverages) {
        Result own = totals_merged_result(arena, &(*coverage)->totals, (*coverage)->time, 1, false);
        all.is_partial |= own.is_partial;
        vec_each (row, &own.rows) {
            row->key.list = key_with_host(arena, (*coverage)->name, &row->key.list);
            vec_push(arena, &all.rows, *row);
        }
    }
    return all;
}

// Every row of a heat map is drawn against the same time.
static void align_timelines(const Result *result) {
    Timeline span = {0};
    for (int turn = 0; turn < 2; turn++) {
        vec_each (row, &result->rows) {
            for (size_t i = 0; i < result->tally_count; i++) {
                Timeline *timeline = row->tallies[i].timeline;
                if (timeline && !turn) {
                    timeline_cover(&span, timeline->first, timeline->end);
                } else if (timeline) {
                    timeline_cover(timeline, span.first, span.end);
                    timeline_settle(timeline);
                }
            }
        }
    }
}

static void explain(const Merge *merge, const MergedQuery *query, const Result *result) {
    Diagnostics *diagnostics = merge->diagnostics;
    if (query->run_count < merge->run_count)
        diagnostic_help(report_warning(diagnostics, NO_SPAN, "`%s` is in only %zu of the %zu runs",
                                       query->name, query->run_count, merge->run_count),
                        "queries are merged where their text is the same");
    if (!merge->is_by_host && has_rates(result) && !coverages_overlap(&query->coverages))
        report_warning(
            diagnostics, NO_SPAN,
            "the hosts did not all run `%s` at one time, but their rates are added as if they had",
            query->name);
    for (size_t i = 0; query->survey.window_count > 1 && i < result->column_count; i++)
        if (formula_is_unknown(result->columns[i].formula))
            report_warning(
                diagnostics, NO_SPAN,
                "`%s` was saved without what it takes to merge it, so it is null where rows meet",
                result->columns[i].name);
}

static void print_merged(Merge *merge, Replay *replay) {
    Arena *arena = merge->arena;
    const Strings *hosts = &merge->hosts.all;
    RunStart start = {hosts->count == 1 ? hosts->items[0]
                                        : arena_printf(arena, "%zu hosts", hosts->count),
                      strings_join(arena, &merge->kernels.all, ", "),
                      strings_join(arena, &merge->programs.all, "\n"),
                      merge->start,
                      USEQ_VERSION,
                      .hosts = *hosts,
                      .settings = merge->settings};
    vec_each (run, &merge->repeats->runs)
        for (size_t i = 0; !run->is_repeat && i < run->parts.count; i++)
            vec_push(arena, &start.parts, run->parts.items[i]);
    replay_add(replay, &(Entry){ENTRY_START, .start = &start});
    for (size_t i = 0; i < merge->queries.count; i++) {
        MergedQuery *query = merge->queries.items[i];
        Result result =
            merge->is_by_host
                ? result_by_host(arena, query)
                : totals_merged_result(arena, &query->totals,
                                       coverages_mean_time(&query->coverages), 1, false);
        result.id = i;
        align_timelines(&result);
        result_sort(&result);
        explain(merge, query, &result);
        replay_add(replay, &(Entry){ENTRY_RESULT, .result = &result});
    }
    merged_verdicts_publish(&merge->verdicts, replay_add, replay);
    if (merge->unmerged_count)
        report_warning(merge->diagnostics, NO_SPAN,
                       "left out %zu lines that do not add up: events, sheets, plain maps and what "
                       "blocks printed",
                       merge->unmerged_count);
    replay_add(replay, &(Entry){ENTRY_END, .end = &(RunEnd){coverages_mean_time(&merge->runs),
                                                            .lost = merge->lost}});
}

static void read_again(Merge *merge, SavedReader *reader, const SavedFile *files, size_t count) {
    merge->knows_repeats = reader->hides_warnings = true;
    merge->position = reader->event_total = 0;
    for (size_t i = 0; i < count && !merge->diagnostics->error_count; i++) {
        merge->file = saved_name(files[i].path);
        saved_read_again(reader, &files[i]);
    }
}

bool saved_merge(const Strings *paths, bool is_by_host, const OutputOptions *options,
                 Diagnostics *diagnostics) {
    Arena *arena = diagnostics->arena;
    Replay replay;
    if (!replay_open(&replay, options, diagnostics))
        return false;
    Repeats repeats = {.diagnostics = diagnostics};
    const Merge empty = {diagnostics, arena, is_by_host,
                         .verdicts = {arena, .is_by_host = is_by_host}, .repeats = &repeats};
    Merge merge = empty;
    MapConverter converter = {take, &merge, .lasting = arena};
    SavedReader reader = {map_converter_add, &converter, .diagnostics = diagnostics};
    SavedFile *files = arena_array(arena, SavedFile, paths->count);
    for (size_t i = 0; i < paths->count && !diagnostics->error_count; i++) {
        merge.file = saved_name(paths->items[i]);
        saved_read_first(&reader, paths->items[i], &files[i]);
    }
    if (!diagnostics->error_count && repeats_find(&repeats)) {
        merge = empty;
        read_again(&merge, &reader, files, paths->count);
    }
    coverages_measure(&merge.runs);
    vec_each (query, &merge.queries)
        coverages_measure(&(*query)->coverages);
    merge.is_adding = true;
    read_again(&merge, &reader, files, paths->count);
    if (!diagnostics->error_count && !merge.queries.count &&
        merged_verdicts_are_empty(&merge.verdicts))
        diagnostic_help(report_error(diagnostics, NO_SPAN, "these runs have no results to merge"),
                        "`useq report` prints their events one run after another");
    if (!diagnostics->error_count)
        print_merged(&merge, &replay);
    arena_free(&converter.arena);
    return replay_close(&replay);
}
