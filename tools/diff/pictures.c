// Histograms side by side, and stacks for a differential flame graph.
#include <math.h>

#include "results/formats/text/text.h"
#include "results/model/formula.h"
#include "tools/diff/comparison.h"

enum { LONGEST_BAR = 18, MAX_HISTOGRAMS = 8 };

static uint64_t count_within(const Tally *tally, Range range) {
    uint64_t count = 0;
    vec_each (bucket, &tally->buckets) {
        Wide value = scale_bucket_range(tally->scale, bucket->index).min;
        count += value >= range.min && value <= range.max ? bucket->count : 0;
    }
    return count;
}

static bool is_same_scale(const Scale *left, const Scale *right) {
    return left->kind == right->kind && left->low == right->low && left->high == right->high &&
           left->step == right->step;
}

// Even one event leaves a mark.
static Value bar_cell(Arena *arena, double share, double tallest) {
    Text text = {0};
    size_t length = (size_t)(share / tallest * LONGEST_BAR);
    text_repeat(&text, length ? "#" : ".", length ? length : share > 0);
    return string_value(text_finish(&text, arena));
}

static void print_bars(Diff *diff, const char *title, const Tally *const sides[2], Unit unit) {
    Arena *arena = diff->arena;
    Tally both = tally_emptied(sides[0]);
    for (size_t side = 0; side < 2; side++)
        vec_each (bucket, &sides[side]->buckets)
            vec_push(arena, &both.buckets, (Bucket){bucket->index, 1});
    tally_settle(&both);
    Bars bars = tally_bars(arena, &both);
    double *shares = arena_array(arena, double, 2 * bars.count), tallest = 0;
    for (size_t i = 0; i < 2 * bars.count; i++) {
        const Tally *tally = sides[i % 2];
        shares[i] = tally->count ? (double)count_within(tally, bars.items[i / 2].range) /
                                       (double)tally->count
                                 : 0;
        tallest = fmax(tallest, shares[i]);
    }
    ResultTable table = {"diff-histogram", .title = title};
    table_define(arena, &table, {.name = "bar"}, {"before", .unit = UNIT_SHARE},
                 {.name = "shape before"}, {"after", .unit = UNIT_SHARE}, {.name = "shape after"});
    for (size_t i = 0; tallest > 0 && i < bars.count; i++) {
        table_add_cells(arena, &table,
                        string_value(bar_label(arena, &bars.items[i], both.scale, unit)),
                        real_value(shares[2 * i]), bar_cell(arena, shares[2 * i], tallest),
                        real_value(shares[2 * i + 1]), bar_cell(arena, shares[2 * i + 1], tallest));
    }
    if (table.rows.count)
        diff_print(diff, &table);
}

static void compare_bars(Diff *diff, const FigureSeries *before, const FigureSeries *after,
                         size_t old, size_t new) {
    const Result *result = &after->result;
    size_t shown = 0;
    // The total of one row is that row, and so is printed once.
    bool hides_total =
        result->rows.count == 2 && before->result.rows.count == 2 &&
        !value_compare(&result->rows.items[0].key, &before->result.rows.items[0].key) &&
        !value_compare(&result->rows.items[1].key, &before->result.rows.items[1].key) &&
        !result->is_by_stack;
    vec_each (row, &result->rows) {
        const Row *baseline = key_table_find(&before->rows, &row->key);
        bool is_total = !row->key.list.count;
        if (!baseline || (is_total ? hides_total : result->is_by_stack))
            continue;
        const Tally *const sides[] = {baseline->values[old].histogram.tally,
                                      row->values[new].histogram.tally};
        if (!is_same_scale(sides[0]->scale, sides[1]->scale))
            return;
        if (shown++ >= MAX_HISTOGRAMS)
            continue;
        const char *key =
            key_text(diff->arena, &result->key_names, result->key_units, &row->key, ALL_FRAMES);
        print_bars(diff,
                   arena_printf(diff->arena, "%s%s%s", result->columns[new].name,
                                !result->key_names.count ? ""
                                : is_total               ? " of all rows"
                                                         : " for ",
                                key),
                   sides, result->columns[new].unit);
    }
    if (shown <= MAX_HISTOGRAMS)
        return;
    ResultTable table = {"diff-histogram", .title = arena_printf(diff->arena, "%s of other rows",
                                                                 result->columns[new].name)};
    table_remark(diff->arena, &table, "Only the first %d of %zu histograms are drawn.",
                 MAX_HISTOGRAMS, shown);
    diff_print(diff, &table);
}

void diff_histograms(Diff *diff, const FigureSeries *before, const FigureSeries *after) {
    vec_each (gauge, &after->gauges) {
        int other =
            gauge->part && equal(gauge->part, "p50") ? series_find_gauge(before, gauge) : NONE;
        if (other != NONE &&
            formula_is_chart(before->result.columns[before->gauges.items[other].column].formula))
            compare_bars(diff, before, after, before->gauges.items[other].column, gauge->column);
    }
}

static void add_stack(Arena *arena, Result *result, const Row *row, double before, double after) {
    const Value values[] = {figure_value(before), figure_value(after)};
    if (row->key.list.count == result->key_names.count)
        vec_push(arena, &result->rows,
                 (Row){row->key, 1, .values = arena_copy(arena, values, sizeof values)});
}

static void print_difference(Diff *diff, const FigureSeries *before, const FigureSeries *after,
                             const Gauge *old, const Gauge *new) {
    Arena *arena = diff->arena;
    const PlanColumn columns[] = {{"before", new->unit, .formula = &unknown_formula},
                                  {"after", new->unit, .formula = &unknown_formula}};
    Result result = after->result;
    if (result.column_count > 1)
        result.query = arena_printf(arena, "%s [%s]", result.query, new->name);
    result.id = diff->difference_count++;
    result.columns = arena_copy(arena, columns, sizeof columns);
    result.column_count = COUNT_OF(columns);
    result.tally_count = 0;
    result.rows = (Rows){0};
    result.omitted += before->result.omitted;
    result.is_difference = true;
    vec_each (row, &after->result.rows)
        add_stack(arena, &result, row,
                  gauge_read(old, &before->result, key_table_find(&before->rows, &row->key)).value,
                  gauge_read(new, &after->result, row).value);
    vec_each (row, &before->result.rows)
        if (!key_table_find(&after->rows, &row->key))
            add_stack(arena, &result, row, gauge_read(old, &before->result, row).value, 0);
    replay_add(diff->out, &(Entry){ENTRY_RESULT, .result = &result});
}

void diff_stacks(Diff *diff, const FigureSeries *before, const FigureSeries *after) {
    vec_each (gauge, &after->gauges) {
        int other = series_find_gauge(before, gauge);
        if (after->result.is_by_stack && after->result.key_names.count && gauge->is_amount &&
            other != NONE)
            print_difference(diff, before, after, &before->gauges.items[other], gauge);
    }
}
