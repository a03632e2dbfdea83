// One query against its baseline: the total, then each row.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "results/formats/json/json.h"
#include "tools/diff/comparison.h"

// The table shows the stacks that changed most, and the flame graph all of them.
enum { MAX_STACKS = 10 };

typedef struct {
    const Value *key;
    const Row *before, *after;
    double movement;
    const char *text; // of the key: it orders the stacks that moved as far as one another
    bool is_all;      // it stands for every event of the query
} Pair;

typedef VEC(Pair) Pairs;

typedef struct {
    Diff *diff;
    const FigureSeries *before, *after;
    const FigureSeries *own; // the side that has rows, if either has
    ResultTable table;
    size_t judged_count, unsure_rows;
    const char *moved_param; // so that the two sides did not measure the same thing
} Matching;

static int most_moved_first(const void *left, const void *right) {
    const Pair *a = left, *b = right;
    return a->movement != b->movement ? (a->movement < b->movement ? 1 : -1)
                                      : strcmp(a->text, b->text);
}

static Pairs pair_rows(const Matching *matching) {
    Arena *arena = matching->diff->arena;
    const FigureSeries *before = matching->before, *after = matching->after;
    Pairs pairs = {0};
    vec_each (row, &after->result.rows)
        if (row->key.list.count)
            vec_push(arena, &pairs,
                     (Pair){&row->key, key_table_find(&before->rows, &row->key), .after = row});
    vec_each (row, &before->result.rows)
        if (row->key.list.count && !key_table_find(&after->rows, &row->key))
            vec_push(arena, &pairs, (Pair){&row->key, .before = row});
    int first = after->gauges.count ? series_find_gauge(before, after->gauges.items) : NONE;
    if (!matching->own->result.is_by_stack || !pairs.count || first == NONE)
        return pairs;
    vec_each (pair, &pairs) {
        double from = series_estimate(before, (size_t)first, pair->key).value;
        double to = series_estimate(after, 0, pair->key).value;
        pair->movement = fabs((isfinite(to) ? to : 0) - (isfinite(from) ? from : 0));
        Text text = {0};
        json_add_value(&text, pair->key, JSON_FOR_QUERY);
        pair->text = text_finish(&text, arena);
    }
    vec_sort(&pairs, most_moved_first);
    return pairs;
}

// A stack is long, so the keys of such a query go after the figures.
static size_t first_key_cell(const Matching *matching) {
    return matching->own->result.is_by_stack ? 1 + CHANGE_CELLS : 0;
}

static void add_key_columns(Matching *matching) {
    Arena *arena = matching->diff->arena;
    vec_each (name, &matching->own->result.key_names) {
        bool is_taken = equals_one_of(*name, "measure", "before", "after", "change", "verdict");
        vec_push(arena, &matching->table.columns,
                 (TableColumn){.name = is_taken ? arena_printf(arena, "key.%s", *name) : *name});
    }
}

static void add_columns(Matching *matching) {
    if (!first_key_cell(matching))
        add_key_columns(matching);
    vec_push(matching->diff->arena, &matching->table.columns, (TableColumn){.name = "measure"});
    diff_add_change_columns(matching->diff, &matching->table);
    if (first_key_cell(matching))
        add_key_columns(matching);
}

static Value *key_cells(const Matching *matching, const Value *key) {
    Arena *arena = matching->diff->arena;
    const Result *layout = &matching->own->result;
    Value *cells = arena_array(arena, Value, matching->table.columns.count),
          *own = cells + first_key_cell(matching);
    for (size_t i = 0; i < layout->key_names.count; i++) {
        const Value *part = i < key->list.count ? &key->list.items[i] : NULL;
        if (!part)
            own[i] = string_value("(all)");
        else if (part->kind <= VALUE_STRING && unit_is_none(layout->key_units[i]))
            own[i] = *part;
        else
            own[i] = string_value(key_part_text(arena, part, layout->key_units[i], ALL_FRAMES));
    }
    return cells;
}

static bool may_be_cut(const FigureSeries *series, const Row *row) {
    return row ? row->is_partial : series->result.is_partial;
}

static const char *figure_words(const Matching *matching, const Pair *pair, const Gauge *gauge) {
    Arena *arena = matching->diff->arena;
    const Result *layout = &matching->own->result;
    const char *where =
        key_text(arena, &layout->key_names, layout->key_units, pair->key, ALL_FRAMES);
    return arena_printf(arena, "%s%s%s of `%s`", gauge->name, *where ? " for " : "", where,
                        layout->query);
}

static void report_undirected(Matching *matching, const Pair *pair, const Gauge *gauge, double from,
                              double to) {
    Diff *diff = matching->diff;
    diff->undirected_column = matching->own->result.columns[gauge->column].name;
    diff_doubt(diff, "%s went from %s to %s, and nothing declares which way is worse",
               figure_words(matching, pair, gauge), figure_text(diff->arena, from, gauge->unit),
               figure_text(diff->arena, to, gauge->unit));
}

static void conclude_figure(Matching *matching, const Pair *pair, const Gauge *gauge,
                            const Estimate *from, const Estimate *to, Change change) {
    Diff *diff = matching->diff;
    bool is_total = pair->is_all;
    if (gauge->worse == DIRECTION_NEITHER || (matching->own->result.is_by_stack && !is_total))
        return;
    bool is_beyond = worsening(gauge, from, to) > fabs(from->value) * diff->options->tolerance;
    if (change < CHANGE_TOO_FEW) {
        // Among many rows some are always noisy. Only one that also looks worse leaves doubt.
        bool counts = is_total || change == CHANGE_BETTER || (is_beyond && gauge_is_judged(gauge));
        diff_conclude(diff, figure_words(matching, pair, gauge), gauge->unit, from->value,
                      to->value, counts ? change : CHANGE_SAME);
        if (change == CHANGE_NEUTRAL && !gauge_is_judged(gauge))
            report_undirected(matching, pair, gauge, from->value, to->value);
        matching->judged_count++;
    } else if (change == CHANGE_TOO_FEW && is_total && !gauge->part) {
        diff_doubt(diff, "%s rests on too few events", figure_words(matching, pair, gauge));
    } else if (change == CHANGE_TOO_FEW && is_beyond && gauge_is_judged(gauge)) {
        matching->unsure_rows++;
    }
}

static void compare_pair(Matching *matching, const Pair *pair, size_t test_count) {
    const FigureSeries *before = matching->before, *after = matching->after;
    const FigureSeries *own = matching->own;
    bool is_total = pair->is_all;
    Value *cells = key_cells(matching, pair->key);
    vec_each (gauge, &own->gauges) {
        // Values that came with no formula have no total.
        if (pair->key->list.count < own->result.key_names.count &&
            formula_is_unknown(own->result.columns[gauge->column].formula))
            continue;
        int old = series_find_gauge(before, gauge), new = series_find_gauge(after, gauge);
        Estimate from = old == NONE ? (Estimate){.value = NAN}
                                    : series_estimate(before, (size_t)old, pair->key);
        Estimate to =
            new == NONE ? (Estimate){.value = NAN} : series_estimate(after, (size_t)new, pair->key);
        Change change =
            judge(gauge, &from, &to, diff_margins(matching->diff, gauge->unit), test_count);
        if (matching->moved_param && (change == CHANGE_WORSE || change == CHANGE_BETTER))
            change = CHANGE_NEUTRAL;
        if (may_be_cut(before, pair->before) || may_be_cut(after, pair->after)) {
            change = CHANGE_CUT;
            from.value = pair->before ? from.value : NAN;
            to.value = pair->after ? to.value : NAN;
        } else if (!is_total && (!pair->before || !pair->after)) {
            change = pair->before ? CHANGE_ONLY_BEFORE : CHANGE_ONLY_AFTER;
        }
        conclude_figure(matching, pair, gauge, &from, &to, change);
        // Work may move from one stack to another at no cost, so only their total is judged.
        if (matching->own->result.is_by_stack && !is_total &&
            (change == CHANGE_WORSE || change == CHANGE_BETTER))
            change = CHANGE_NEUTRAL;
        cells[first_key_cell(matching) ? 0 : matching->own->result.key_names.count] =
            string_value(gauge->name);
        if (!gauge->part || isfinite(from.value) || isfinite(to.value))
            diff_add_row(matching->diff, &matching->table, cells, gauge->unit, from.value, to.value,
                         change);
    }
}

static size_t count_judged(const FigureSeries *series) {
    size_t count = 0;
    vec_each (gauge, &series->gauges)
        count += gauge->worse != DIRECTION_NEITHER;
    return count;
}

static void conclude_query(Matching *matching) {
    const FigureSeries *own = matching->own;
    Diff *diff = matching->diff;
    const char *query = matching->own->result.query;
    if (matching->moved_param)
        diff_doubt(diff, "`%s` was run with another `%s`, so its figures cannot be compared", query,
                   matching->moved_param);
    if (!matching->judged_count && (count_judged(own) || !own->gauges.count))
        diff_doubt(diff, "nothing in `%s` could be judged", query);
    if (matching->unsure_rows)
        table_remark(diff->arena, &matching->table,
                     "Figures that look worse, but on too few events to judge: %zu.",
                     matching->unsure_rows);
    if (matching->before->result.is_partial || matching->after->result.is_partial)
        diff_doubt(diff, "`top` cut rows from `%s`, and a regression could be among them", query);
}

// A measure's text has its params' values, which a run with no settings gives nowhere else.
static const char *find_redefined(const Result *before, const Result *after) {
    for (size_t i = 0; i < before->column_count && i < after->column_count; i++) {
        const char *was = before->columns[i].formula->measure.text,
                   *is = after->columns[i].formula->measure.text;
        if (was && is && !equal(was, is) && !before->is_inferred && !after->is_inferred)
            return after->columns[i].name;
    }
    return NULL;
}

void diff_query(Diff *diff, const FigureSeries *before, const FigureSeries *after) {
    const FigureSeries *own =
        after->result.rows.count || !before->result.rows.count ? after : before;
    Matching matching = {diff,
                         before,
                         after,
                         own,
                         .table = {"diff", .title = after->result.query},
                         .moved_param = diff_moved_param(diff, after->result.query, 0)};
    if (!diff->before.start.settings.target || !diff->after.start.settings.target)
        matching.moved_param = find_redefined(&before->result, &after->result);
    if (before->result.rows.count &&
        before->result.key_names.count != own->result.key_names.count) {
        diff_doubt(diff, "`%s` has other keys in the baseline", after->result.query);
        return;
    }
    size_t test_count = (count_judged(own) ? count_judged(own) : 1) * diff->after.series.count;
    add_columns(&matching);
    const Value no_key = {.kind = VALUE_TUPLE};
    Pair total = {&no_key, key_table_find(&before->rows, &no_key),
                  key_table_find(&after->rows, &no_key), .is_all = true};
    Pairs pairs = pair_rows(&matching);
    // The total of one row is that row.
    if (pairs.count != 1 || !pairs.items[0].before || !pairs.items[0].after ||
        own->result.is_by_stack)
        compare_pair(&matching, &total, test_count);
    else
        pairs.items[0].is_all = true;
    size_t shown = own->result.is_by_stack && pairs.count > MAX_STACKS ? MAX_STACKS : pairs.count;
    for (size_t i = 0; i < shown; i++)
        compare_pair(&matching, &pairs.items[i], test_count * pairs.count);
    if (shown < pairs.count)
        table_remark(diff->arena, &matching.table,
                     "These %zu of %zu stacks changed most. `-o diff.svg` draws them all.", shown,
                     pairs.count);
    conclude_query(&matching);
    diff_print(diff, &matching.table);
}
