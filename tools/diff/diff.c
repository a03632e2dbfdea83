#include "tools/diff/diff.h"

#include "tools/diff/comparison.h"

enum { STATUS_REGRESSION = 2, STATUS_UNSURE = 3, MAX_REMARKS = 5 };

static void print_sides(Diff *diff) {
    ResultTable table = {"diff-sides", .title = "Compared"};
    table_define(diff->arena, &table, {.name = "side"}, {.name = "runs"},
                 {"traced", .unit = UNIT_DURATION}, {.name = "host"}, {.name = "kernel"},
                 {.name = "file"});
    for (const DiffInput *side = &diff->before; side;
         side = side == &diff->before ? &diff->after : NULL) {
        table_add_cells(diff->arena, &table,
                        string_value(side == &diff->before ? "before" : "after"),
                        integer_value(side->run_count), integer_value(side->duration),
                        string_value(side->start.host), string_value(side->start.kernel),
                        string_value(side->name));
        const Losses *lost = &side->lost;
        if (lost->is_end_missing)
            diff_doubt(diff, "%s has a run with no end", side->name);
        if (lost->events || lost->keys || lost->probes || lost->unpaired)
            diff_doubt(diff, "%s lost some of what it traced, so its figures are not whole",
                       side->name);
        if (side->uncompared_count)
            table_remark(diff->arena, &table,
                         "Events, tables, plain maps and what blocks printed are not compared: %s "
                         "has %zu such lines.",
                         side->name, side->uncompared_count);
    }
    diff_print(diff, &table);
}

static const PlanColumn *find_column(const FigureSeries *series, const char *name) {
    for (size_t i = 0; i < series->result.column_count; i++)
        if (equal(series->result.columns[i].name, name))
            return &series->result.columns[i];
    return NULL;
}

// The command line's word comes first, then the newer run's, then the baseline's.
static Direction direction_of(const Diff *diff, const FigureSeries *before,
                              const FigureSeries *after, const char *column) {
    const DiffOptions *options = diff->options;
    for (size_t i = options->overrides.count; i-- > 0;)
        if (equal(options->overrides.items[i].column, column))
            return options->overrides.items[i].worse;
    const PlanColumn *new = find_column(after, column), *old = find_column(before, column);
    Direction worse = new ? new->worse : DIRECTION_UNSTATED;
    if (old && old->worse && (!worse || worse == DIRECTION_UNKNOWN))
        worse = old->worse;
    return worse ? worse
                 : options->find_direction(diff->after.start.program, after->result.query, column);
}

static void settle_gauges(const Diff *diff, const FigureSeries *before, const FigureSeries *after,
                          const FigureSeries *own) {
    for (size_t i = 0; i < own->result.column_count; i++) {
        Direction worse = direction_of(diff, before, after, own->result.columns[i].name);
        vec_each (gauge, &own->gauges)
            if (gauge->column == i)
                gauge_settle(gauge, worse, diff->compares_jobs ? own->job_count : 0);
    }
}

static bool has_column(const DiffInput *side, const char *column) {
    return vec_any(series, &side->series, find_column(*series, column));
}

static bool check_overrides(const Diff *diff, Diagnostics *diagnostics) {
    vec_each (override, &diff->options->overrides)
        if (!has_column(&diff->before, override->column) &&
            !has_column(&diff->after, override->column))
            report_error(diagnostics, NO_SPAN, "--worse: these runs have no column or map `%s`",
                         override->column);
    return !diagnostics->error_count;
}

static void compare_queries(Diff *diff) {
    const Table *old = &diff->before.series.by_name, *new = &diff->after.series.by_name;
    vec_each (series, &diff->after.series) {
        const FigureSeries *after = *series, *before = find_partner(new, old, after->name);
        if (!before) {
            diff_doubt(diff, "`%s` has no baseline", after->result.query);
            continue;
        }
        settle_gauges(diff, before, after, before);
        settle_gauges(diff, before, after, after);
        diff_query(diff, before, after);
        diff_histograms(diff, before, after);
        diff_stacks(diff, before, after);
    }
    vec_each (series, &diff->before.series)
        if (!find_partner(old, new, (*series)->name))
            diff_doubt(diff, "`%s` is only in the baseline", (*series)->result.query);
}

static void add_remarks(Diff *diff, ResultTable *table, const char *label, const Strings *remarks) {
    for (size_t i = 0; i < remarks->count && i < MAX_REMARKS; i++)
        table_remark(diff->arena, table, "%s: %s.", label, remarks->items[i]);
    if (remarks->count > MAX_REMARKS)
        table_remark(diff->arena, table, "%s: %zu more.", label, remarks->count - MAX_REMARKS);
}

static int conclude(Diff *diff) {
    if (!diff->compared_count)
        diff_doubt(diff, "nothing could be compared");
    int status = diff->regressions.count                   ? STATUS_REGRESSION
                 : diff->doubts.count || diff->noise.count ? STATUS_UNSURE
                                                           : 0;
    const char *outcome = status == STATUS_REGRESSION ? DIFF_REGRESSION
                          : diff->doubts.count        ? "cannot tell"
                          : status                    ? "within the noise"
                                                      : DIFF_NO_REGRESSION;
    const char *floor =
        figure_text(diff->arena, diff_margins(diff, UNIT_DURATION).noise_floor, UNIT_DURATION);
    ResultTable table = {DIFF_OUTCOME, .title = "Outcome", .conclusions = diff->conclusions};
    table_define(diff->arena, &table, {.name = "outcome"}, {"tolerance", .unit = UNIT_SHARE},
                 {.name = "judged"}, {.name = "worse"}, {.name = "noisy"});
    table_add_cells(diff->arena, &table, string_value(outcome),
                    real_value(diff->options->tolerance), integer_value(diff->compared_count),
                    integer_value(diff->regressions.count), integer_value(diff->noise.count));
    add_remarks(diff, &table, "Worse", &diff->regressions);
    if (diff->regressions.count && diff->small_regression_count == diff->regressions.count)
        table_remark(diff->arena, &table,
                     "What got worse did so by under %s. If that does not matter, add --floor %s.",
                     floor, floor);
    if (diff->improvements.count)
        table_remark(diff->arena, &table, "Better: %s%s.", diff->improvements.items[0],
                     diff->improvements.count > 1
                         ? arena_printf(diff->arena, ", and %zu more", diff->improvements.count - 1)
                         : "");
    add_remarks(diff, &table, "Unsure", &diff->doubts);
    add_remarks(diff, &table, "Noise", &diff->noise);
    if (diff->noise.count)
        table_remark(diff->arena, &table, "Longer runs, or more of them, narrow the noise.");
    if (diff->undirected_column)
        table_remark(
            diff->arena, &table,
            "To judge such a figure, write `worse higher` or `worse lower` after it in the "
            "query, or give --worse %s.",
            shell_quote(diff->arena,
                        arena_printf(diff->arena, "%s=higher", diff->undirected_column)));
    if (diff->floored_count)
        table_remark(diff->arena, &table, "Changes left out for being under the floor of %s: %zu.",
                     floor, diff->floored_count);
    diff_print(diff, &table);
    return diff->options->has_tolerance || !diff->compared_count ? status : 0;
}

int saved_diff(const DiffOptions *options, const OutputOptions *output, Diagnostics *diagnostics) {
    Replay replay;
    if (!replay_open(&replay, output, diagnostics))
        return 1;
    Diff diff = {diagnostics->arena, &replay, .options = options};
    int status = 1;
    if (diff_input_read(&diff.before, options->before, options->before_name, diagnostics) &&
        diff_input_read(&diff.after, options->after, options->after_name, diagnostics) &&
        check_overrides(&diff, diagnostics)) {
        diff.compares_jobs = diff_input_is_job(&diff.before) && diff_input_is_job(&diff.after);
        RunStart start = diff.after.start;
        RunEnd end = {diff.after.duration, .lost = diff.after.lost};
        start.version = USEQ_VERSION;
        losses_add(diff.arena, &end.lost, &diff.before.lost);
        end.lost.is_end_missing = false;
        replay_add(&replay, &(Entry){ENTRY_START, .start = &start});
        print_sides(&diff);
        diff_settings(&diff);
        diff_length(&diff);
        diff_stat(&diff);
        diff_use(&diff);
        compare_queries(&diff);
        diff_checks(&diff);
        diff_findings(&diff);
        status = conclude(&diff);
        replay_add(&replay, &(Entry){ENTRY_END, .end = &end});
    }
    return replay_close(&replay) ? status : 1;
}
