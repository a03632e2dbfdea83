// USE, checks and findings against their baseline.
#include <math.h>

#include "tools/diff/comparison.h"

#define IDLE_SHARE 0.01

static Estimate use_estimate(const UseSeries *use, size_t figure) {
    if (!use || !(use->seconds[figure] > 0))
        return (Estimate){.value = NAN};
    return (Estimate){use->weighted[figure] / use->seconds[figure], INFINITY, use->seconds[figure],
                      use->spreads[figure]};
}

// From 1% busy to 2% is no regression: a figure counts only where a side's verdict rests on it.
static bool matters(const UseSeries *use, size_t figure) {
    static const Verdict least[USE_FIGURES] = {VERDICT_BUSY, VERDICT_SATURATED, VERDICT_ERRORS};
    return use && use->verdict >= least[figure];
}

// What no change in a figure will show: a stopped file system has no new errors to count, and a
// figure may be unknown on either side.
static void compare_verdicts(Diff *diff, const UseSeries *before, const UseSeries *after) {
    const char *name = after->name, *is = verdict_name(after->verdict);
    if (before && !before->was_unread && after->was_unread)
        diff_doubt(diff, "%s can no longer be read", name);
    if (after->verdict <= VERDICT_BUSY || (before && before->verdict >= after->verdict))
        return;
    size_t figure = after->verdict == VERDICT_ERRORS ? 2 : 1;
    double from = use_estimate(before, figure).value, to = use_estimate(after, figure).value;
    if (!before || before->verdict == VERDICT_UNKNOWN) {
        diff_doubt(diff, "%s has no baseline, and its verdict is `%s`", name, is);
    } else if (isnan(from) || isnan(to) || to == 0) {
        diff->compared_count++;
        diff_regression(diff, name,
                        arena_printf(diff->arena, "%s went from `%s` to `%s`", name,
                                     verdict_name(before->verdict), is));
    }
}

static void compare_instance(Diff *diff, ResultTable *table, const UseSeries *before,
                             const UseSeries *after) {
    static const char *const names[USE_FIGURES] = {"utilization", "saturation", "errors"};
    const UseSeries *own = after ? after : before;
    const char *resource = resource_name(own->resource);
    const Unit units[USE_FIGURES] = {
        UNIT_SHARE, resource_saturation_unit(own->resource), {.seconds = -1}};
    const char *was = before ? verdict_name(before->verdict) : "absent",
               *is = after ? verdict_name(after->verdict) : "absent";
    if (!equal(was, is))
        table_remark(diff->arena, table, "%s was %s, and is %s.", own->name, was, is);
    if (after)
        compare_verdicts(diff, before, after);
    for (size_t i = 0; i < USE_FIGURES; i++) {
        Estimate from = use_estimate(before, i), to = use_estimate(after, i);
        Change change = !before ? CHANGE_ONLY_AFTER : !after ? CHANGE_ONLY_BEFORE : CHANGE_SAME;
        if (isfinite(from.value) && isfinite(to.value)) {
            bool is_judged = matters(to.value > from.value ? after : before, i);
            change = judge(&(Gauge){.worse = is_judged ? DIRECTION_HIGHER : DIRECTION_NEITHER},
                           &from, &to, diff_margins(diff, units[i]), 1);
            diff_conclude(diff, arena_printf(diff->arena, "%s of %s", names[i], own->name),
                          units[i], from.value, to.value, is_judged ? change : CHANGE_SAME);
        } else if (before && after) {
            continue;
        }
        Value cells[3 + CHANGE_CELLS] = {string_value(resource), string_value(own->instance),
                                         string_value(names[i])};
        double least = i ? 0 : IDLE_SHARE;
        if (from.value > least || to.value > least)
            diff_add_row(diff, table, cells, units[i], from.value, to.value, change);
    }
}

void diff_use(Diff *diff) {
    if (!diff->before.use.count != !diff->after.use.count)
        diff_doubt(diff, "only one side has a USE report");
    if (!diff->before.use.count || !diff->after.use.count)
        return;
    ResultTable table = {"diff-use", "USE",
                         .guide = "Zeros, and utilization under 1%, are left out."};
    table_define(diff->arena, &table, {.name = "resource"}, {.name = "instance"},
                 {.name = "measure"});
    diff_add_change_columns(diff, &table);
    vec_each (use, &diff->after.use)
        compare_instance(diff, &table, table_get(&diff->before.use.by_name, (*use)->name), *use);
    vec_each (use, &diff->before.use)
        if (!table_get(&diff->after.use.by_name, (*use)->name))
            compare_instance(diff, &table, *use, NULL);
    diff_print(diff, &table);
}

static double value_of(const MergedCheck *check) {
    return check ? value_figure(&check->worst.value) : NAN;
}

static bool has_moved_limit(const MergedCheck *before, const MergedCheck *after) {
    return before && after &&
           islessgreater(value_figure(&before->worst.limit), value_figure(&after->worst.limit));
}

// `worse` is unknown for `==` and `!=`, where the further from the limit is the worse.
static Change judge_checked_figure(const Diff *diff, const MergedCheck *before,
                                   const MergedCheck *after, Direction worse) {
    const CheckResult *check = &after->worst;
    Estimate from = {value_of(before), INFINITY, .seconds = 1}, to = from;
    to.value = value_of(after);
    Margins margins = diff_margins(diff, check->unit);
    if (worse == DIRECTION_UNKNOWN) {
        double further = check_distance(check) - check_distance(&before->worst);
        return check->status == CHECK_FAIL && !has_moved_limit(before, after) &&
                       further > fabs(from.value) * margins.tolerance
                   ? CHANGE_WORSE
                   : CHANGE_SAME;
    }
    // One figure a side shows no noise. But a limit says what size of change is of interest.
    if (!diff->options->has_floor && value_is_number(&check->limit))
        margins.floor = margins.noise_floor =
            fmin(margins.noise_floor, fabs(value_figure(&check->limit)) * margins.tolerance);
    Gauge gauge = {.worse = worse,
                   .is_count = check->status == CHECK_PASS && unit_is_none(check->unit) &&
                               before->worst.value.kind == VALUE_INTEGER &&
                               check->value.kind == VALUE_INTEGER && from.value >= 0 &&
                               to.value >= 0};
    Change change = judge(&gauge, &from, &to, margins, 1);
    return change == CHANGE_TOO_FEW ? CHANGE_SAME : change;
}

static Change check_change(const Diff *diff, const MergedCheck *before, const MergedCheck *after,
                           Direction worse) {
    if (!after)
        return CHANGE_ONLY_BEFORE;
    CheckStatus is = after->worst.status;
    if (is == CHECK_UNKNOWN)
        return CHANGE_TOO_FEW;
    if (!before)
        return is == CHECK_PASS ? CHANGE_ONLY_AFTER : CHANGE_WORSE;
    CheckStatus was = before->worst.status;
    bool is_moved = has_moved_limit(before, after);
    if (diff_moved_param(diff, after->worst.query, is_moved))
        return CHANGE_OTHER_LIMIT;
    if (!is_moved && was != is)
        return is == CHECK_FAIL ? CHANGE_WORSE : was == CHECK_FAIL ? CHANGE_BETTER : CHANGE_SAME;
    Change change = judge_checked_figure(diff, before, after, worse);
    return is_moved && change != CHANGE_WORSE ? CHANGE_OTHER_LIMIT : change;
}

static void compare_check(Diff *diff, ResultTable *table, const MergedCheck *before,
                          const MergedCheck *after, Direction worse) {
    Arena *arena = diff->arena;
    const CheckResult *own = &(after ? after : before)->worst;
    const char *key = key_text(arena, &own->key_names, own->key_units, &own->key, ALL_FRAMES);
    const char *what = arena_printf(arena, "`check %s`%s%s", own->query, *key ? " for " : "", key);
    Change change = check_change(diff, before, after, worse);
    if (has_moved_limit(before, after) && !table->remarks.count)
        table_remark(arena, table, "The limit was %s, and is %s.",
                     figure_text(arena, value_figure(&before->worst.limit), own->unit),
                     figure_text(arena, value_figure(&own->limit), own->unit));
    if (change == CHANGE_OTHER_LIMIT)
        diff_doubt(diff, "%s was run with another limit than its baseline", what);
    if (change == CHANGE_TOO_FEW)
        diff_doubt(diff, "%s is UNKNOWN", what);
    else if (after)
        diff_conclude(diff, what, own->unit, value_of(before), value_of(after), change);
    Value cells[3 + CHANGE_CELLS] = {
        string_value(key),
        before ? string_value(check_status_name(before->worst.status)) : NULL_VALUE,
        after ? string_value(check_status_name(after->worst.status)) : NULL_VALUE};
    diff_add_row(diff, table, cells, own->unit, value_of(before), value_of(after), change);
}

static const MergedCheck *find_row(const DiffInput *side, const MergedChecks *group,
                                   const MergedCheck *like) {
    return group ? merged_verdicts_find_check(&side->verdicts, group->name, &like->worst.key)
                 : NULL;
}

void diff_checks(Diff *diff) {
    const Table *old = &diff->before.verdicts.checks.by_name,
                *new = &diff->after.verdicts.checks.by_name;
    Arena *arena = diff->arena;
    vec_each (group, &diff->after.verdicts.checks) {
        ResultTable table = {"diff-check",
                             .title = arena_printf(arena, "check %s", (*group)->name)};
        table_define(arena, &table, {.name = "key"}, {.name = "was"}, {.name = "is"});
        diff_add_change_columns(diff, &table);
        const MergedChecks *baseline = find_partner(new, old, (*group)->name);
        Direction worse = diff->options->find_direction("", (*group)->name, NULL);
        vec_each (row, &(*group)->rows)
            compare_check(diff, &table, find_row(&diff->before, baseline, *row), *row, worse);
        for (size_t i = 0; baseline && i < baseline->rows.count; i++)
            if (!find_row(&diff->after, *group, baseline->rows.items[i]))
                compare_check(diff, &table, baseline->rows.items[i], NULL, worse);
        diff_print(diff, &table);
    }
    vec_each (group, &diff->before.verdicts.checks)
        if (!find_partner(old, new, (*group)->name))
            diff_doubt(diff, "`check %s` is only in the baseline", (*group)->name);
}

static bool has_cause(const DiffInput *side, const char *cause) {
    return vec_any(finding, &side->verdicts.findings, equal((*finding)->first.cause, cause));
}

static void add_finding(Diff *diff, ResultTable *table, const Finding *finding,
                        const char *verdict) {
    diff->compared_count++;
    if (!equal(finding->cause, "none"))
        table_add_cells(diff->arena, table, string_value(finding->cause),
                        optional_string_value(finding->comm), string_value(verdict));
}

// By cause alone: a process's name and number change from one run to the next.
void diff_findings(Diff *diff) {
    const DiffInput *before = &diff->before, *after = &diff->after;
    if (!before->verdicts.findings.count != !after->verdicts.findings.count)
        diff_doubt(diff, "only one side has findings");
    if (!before->verdicts.findings.count || !after->verdicts.findings.count)
        return;
    ResultTable table = {"diff-findings", .title = "Findings"};
    table_define(diff->arena, &table, {.name = "cause"}, {.name = "comm"}, {.name = "verdict"});
    vec_each (common, &after->verdicts.findings) {
        const Finding *finding = &(*common)->first;
        bool is_new = !has_cause(before, finding->cause) && !equal(finding->cause, "none");
        add_finding(diff, &table, finding, is_new ? "new" : "still there");
        if (is_new)
            diff_regression(diff, finding->cause,
                            arena_printf(diff->arena, "%s is a new finding", finding->cause));
    }
    vec_each (common, &before->verdicts.findings)
        if (!has_cause(after, (*common)->first.cause))
            add_finding(diff, &table, &(*common)->first, "gone");
    if (!table.rows.count)
        table_remark(diff->arena, &table, "Neither side found a cause.");
    diff_print(diff, &table);
}
