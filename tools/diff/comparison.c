#include "tools/diff/comparison.h"

#include <math.h>

// Scheduling alone moves a time by this much from one run to the next.
#define DEFAULT_FLOOR 5e6

static const char *const change_names[] = {[CHANGE_SAME] = "same",
                                           [CHANGE_UNDER_FLOOR] = "under the floor",
                                           [CHANGE_BETTER] = "better",
                                           [CHANGE_WORSE] = "WORSE",
                                           [CHANGE_NEUTRAL] = "changed",
                                           [CHANGE_NOISE] = "within noise",
                                           [CHANGE_TOO_NOISY] = "too noisy",
                                           [CHANGE_TOO_FEW] = "too few events",
                                           [CHANGE_CUT] = "cut by top",
                                           [CHANGE_OTHER_LIMIT] = "another limit",
                                           [CHANGE_ONLY_BEFORE] = "only before",
                                           [CHANGE_ONLY_AFTER] = "only after"};

Margins diff_margins(const Diff *diff, Unit unit) {
    const DiffOptions *options = diff->options;
    Margins margins = {.tolerance = options->tolerance};
    if (unit.nanoseconds == 1 && !unit.bytes) {
        margins.floor = (double)options->floor;
        margins.noise_floor = options->has_floor ? margins.floor : DEFAULT_FLOOR;
    }
    return margins;
}

void diff_add_change_columns(Diff *diff, ResultTable *table) {
    table_define(diff->arena, table, {"before", .takes_row_unit = true},
                 {"after", .takes_row_unit = true}, {"change", .unit = UNIT_SHARE},
                 {.name = "verdict"});
}

void diff_add_row(Diff *diff, ResultTable *table, Value *cells, Unit unit, double before,
                  double after, Change change) {
    Value *own = cells;
    for (size_t i = 0; !table->columns.items[i].takes_row_unit; i++)
        own++;
    own[0] = figure_value(before);
    own[1] = figure_value(after);
    own[2] =
        figure_value(after == before ? 0 : round((after - before) / fabs(before) * 1000) / 1000);
    own[3] = string_value(change_names[change]);
    table_add_row(diff->arena, table, cells);
    vec_push(diff->arena, &table->row_units, unit);
}

void diff_conclude(Diff *diff, const char *what, Unit unit, double before, double after,
                   Change change) {
    Arena *arena = diff->arena;
    diff->compared_count++;
    diff->floored_count += change == CHANGE_UNDER_FLOOR;

    const char *words =
        arena_printf(arena, "%s went from %s to %s", what, figure_text(arena, before, unit),
                     figure_text(arena, after, unit));
    if (change == CHANGE_BETTER)
        vec_push(arena, &diff->improvements, words);
    if (change == CHANGE_WORSE) {
        diff_regression(diff, what, words);
        diff->small_regression_count += fabs(after - before) < diff_margins(diff, unit).noise_floor;
    } else if (change == CHANGE_NOISE || change == CHANGE_TOO_NOISY) {
        vec_push(arena, &diff->noise,
                 arena_printf(arena, "%s, which is within the noise%s", words,
                              change == CHANGE_NOISE ? "" : "; but so would a regression be"));
        vec_push(arena, &diff->conclusions,
                 (Conclusion){what, CHECK_UNKNOWN, vec_last(&diff->noise)});
    } else if (change != CHANGE_NEUTRAL) {
        vec_push(arena, &diff->conclusions, (Conclusion){what, CHECK_PASS, words});
    }
}

void diff_regression(Diff *diff, const char *what, const char *words) {
    vec_push(diff->arena, &diff->regressions, words);
    vec_push(diff->arena, &diff->conclusions, (Conclusion){what, CHECK_FAIL, words});
}

void diff_doubt(Diff *diff, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vec_push(diff->arena, &diff->doubts, arena_vprintf(diff->arena, format, arguments));
    va_end(arguments);
    const char *words = vec_last(&diff->doubts);
    vec_push(diff->arena, &diff->conclusions, (Conclusion){words, CHECK_UNKNOWN, words});
}

void diff_print(Diff *diff, const ResultTable *table) {
    replay_add(diff->out, &(Entry){ENTRY_TABLE, .table = table});
}

// Of the queries that only `side` has, the one that is like `query`. Null unless just one is.
static void *find_alike(const Table *side, const Table *other, const char *query) {
    Arena scratch = {0};
    const char *identity = query_identity(&scratch, query);
    void *found = NULL;
    size_t count = 0;
    table_each (entry, side) {
        const char *text = entry->key;
        if (!table_get(other, text) && equal(query_identity(&scratch, text), identity)) {
            found = entry->value;
            count++;
        }
    }
    arena_free(&scratch);
    return count == 1 ? found : NULL;
}

void *find_partner(const Table *own, const Table *other, const char *query) {
    void *same = table_get(other, query);
    return same || !find_alike(own, other, query) ? same : find_alike(other, own, query);
}
