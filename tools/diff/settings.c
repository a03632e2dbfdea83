// How the two sides were run: their targets, their params, and the length of a job.
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "results/saved/settings.h"
#include "tools/diff/comparison.h"

// Above this, a signal ended the command.
enum { LAST_OWN_STATUS = 128 };

static bool is_name_part(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$';
}

// A param that picks a process, a binary, a number of rows or a window moves no threshold.
static size_t count_uses(const char *query, const char *name) {
    static const char *const harmless[] = {"== ", "!= ", "top ", "every ", ":", "."};
    size_t count = 0;
    for (const char *at = strstr(query, name); *name && at; at = strstr(at + 1, name)) {
        bool is_use = at > query && !is_name_part(at[-1]) && !is_name_part(at[strlen(name)]);
        for (size_t i = 0; is_use && i < COUNT_OF(harmless); i++) {
            size_t length = strlen(harmless[i]);
            is_use = (size_t)(at - query) < length || !starts_with(at - length, harmless[i]);
        }
        count += is_use;
    }
    return count;
}

// A param that no query names acts through a macro, a source or a block, and so may on any.
static bool acts_unseen(const DiffInput *side, const char *name) {
    return *name != '$' && !vec_any(series, &side->series, strstr((*series)->name, name)) &&
           !vec_any(group, &side->verdicts.checks, strstr((*group)->name, name));
}

static bool is_number(const char *value) {
    return isdigit((unsigned char)value[*value == '-']) || equal(value, SEVERAL_VALUES);
}

const char *diff_moved_param(const Diff *diff, const char *query, size_t spared_uses) {
    vec_each (param, &diff->after.start.settings.params) {
        const char *was = settings_param(&diff->before.start.settings, param->name);
        if (was && !equal(was, param->value) && is_number(param->value) &&
            (count_uses(query, param->name) > spared_uses ||
             acts_unseen(&diff->after, param->name)))
            return param->name;
    }
    return NULL;
}

static void add_setting(Diff *diff, ResultTable *table, const char *name, const char *was,
                        const char *is) {
    if (was && is ? !equal(was, is) : was != is)
        table_add_cells(diff->arena, table, string_value(name), optional_string_value(was),
                        optional_string_value(is));
}

void diff_settings(Diff *diff) {
    const RunSettings *before = &diff->before.start.settings, *after = &diff->after.start.settings;
    ResultTable table = {"diff-settings", .title = "Run differently"};
    table_define(diff->arena, &table, {.name = "setting"}, {.name = "before"}, {.name = "after"});
    // A run with no target on record does not say what its params were either.
    if (!before->target || !after->target)
        return;
    add_setting(diff, &table, "(target)", before->target, after->target);
    vec_each (param, &after->params)
        add_setting(diff, &table, param->name, settings_param(before, param->name), param->value);
    vec_each (param, &before->params)
        if (!settings_param(after, param->name))
            add_setting(diff, &table, param->name, param->value, NULL);
    if (table.rows.count)
        diff_print(diff, &table);
}

static Estimate length_of(const DiffInput *side) {
    const Spread *lengths = &side->lengths;
    return (Estimate){(double)(lengths->sum / lengths->count), INFINITY, .spread = *lengths};
}

static void doubt_endings(Diff *diff) {
    const DiffInput *before = &diff->before, *after = &diff->after;
    int low =
        before->lowest_status < after->lowest_status ? before->lowest_status : after->lowest_status;
    const DiffInput *higher = before->highest_status > after->highest_status ? before : after;
    if (higher->highest_status != low || low > LAST_OWN_STATUS)
        diff_doubt(diff, "the command of %s ended with status %d, so it may not have done its work",
                   higher->name, higher->highest_status);
}

void diff_length(Diff *diff) {
    const DiffInput *before = &diff->before, *after = &diff->after;
    if (!before->job_count && !after->job_count)
        return;
    const Gauge gauge = {.worse = DIRECTION_HIGHER};
    Estimate from = length_of(before), to = length_of(after);
    Margins margins = diff_margins(diff, UNIT_DURATION);
    margins.floor = margins.noise_floor;
    Change change = judge(&gauge, &from, &to, margins, 1);
    if (!diff->compares_jobs) {
        const DiffInput *other = diff_input_is_job(before) ? after : before;
        if (other->start.settings.target)
            diff_doubt(diff, "only one side is a command that ran to its end: %s is not",
                       other->name);
        else if (!other->stat.count && change != CHANGE_SAME && change != CHANGE_UNDER_FLOOR)
            diff_doubt(diff,
                       "the lengths differ, and %s does not say whether its command ran to its "
                       "end; save it again",
                       other->name);
        return;
    }
    doubt_endings(diff);
    // `useq stat` times each of its repeats itself.
    if (before->stat.count || after->stat.count)
        return;
    ResultTable table = {
        "diff-job", "Job",
        .guide = "Each command ran to its end, so counts and sums are one run's totals."};
    vec_push(diff->arena, &table.columns, (TableColumn){.name = "measure"});
    diff_add_change_columns(diff, &table);
    Value cells[1 + CHANGE_CELLS] = {string_value("length")};
    diff_add_row(diff, &table, cells, UNIT_DURATION, from.value, to.value, change);
    diff_conclude(diff, "the job's length", UNIT_DURATION, from.value, to.value, change);
    diff_print(diff, &table);
}
