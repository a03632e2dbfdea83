#include "results/model/totals.h"

#include <stdlib.h>

#include "base/numbers.h"

// Copies what a window makes up. A query's texts and formulas outlast its windows.
static Result shape_of(Arena *arena, const Result *window) {
    Result shape = *window;
    shape.rows = shape.left_out = (Rows){0};
    shape.period = 0;
    shape.functions = NULL;
    shape.key_units = arena_copy(arena, window->key_units, window->key_names.count * sizeof(Unit));
    PlanColumn *columns = arena_copy(arena, window->columns, shape.column_count * sizeof *columns);
    for (size_t i = 0; i < shape.column_count; i++)
        columns[i].formula = arena_dup(arena, columns[i].formula);
    shape.columns = columns;
    if (window->rows.count)
        vec_push(arena, &shape.rows,
                 (Row){.tallies = tallies_emptied(arena, window->rows.items[0].tallies,
                                                  shape.tally_count)});
    return shape;
}

static bool is_cut(const Result *window) {
    return !window->is_uncleared &&
           (window->omitted > window->left_out.count || window->is_partial);
}

static void open_window(Arena *arena, Totals *totals, const Result *window) {
    Result *shape = &totals->shape, old = *shape;
    if (!totals->window_count)
        totals->first_start = old.start = window->start;
    // A saved window with no rows may not tell its columns.
    if (!totals->window_count++ || (!old.rows.count && window->rows.count))
        *shape = shape_of(arena, window);
    // Of runs that are alike but for their directions, the last that gives any decides.
    if (window->rows.count && window->columns[0].worse)
        shape->columns = window->columns;
    shape->start = window->start < old.start ? window->start : old.start;
    shape->duration = old.duration + window->duration;
    shape->omitted = old.omitted + (window->is_uncleared ? 0 : window->omitted);
    totals->uncleared_omitted = window->is_uncleared ? window->omitted : 0;
    totals->cut_count += is_cut(window);
    if (is_cut(window) && window->omitted > totals->most_cut)
        totals->most_cut = window->omitted;
    row_totals_zero(&totals->uncleared, shape->tally_count);
}

static Timeline *shifted(Arena *arena, const Timeline *from, uint64_t origin) {
    Timeline *timeline = arena_new(arena, Timeline);
    timeline_merge(arena, timeline, from);
    timeline_start_by(timeline, origin);
    timeline->origin = origin;
    return timeline;
}

static Row adjusted(Arena *arena, const Result *window, Row row, const TotalsOptions *options) {
    double seconds = (double)window->duration / NANOSECONDS_PER_SECOND;
    if (options->rekey && !options->drops_rows)
        row.key = options->rekey(arena, &row.key);
    row.tallies = arena_copy(arena, row.tallies, window->tally_count * sizeof(Tally));
    for (Tally *tally = row.tallies; tally < row.tallies + window->tally_count; tally++) {
        double amount = tally->has_rate  ? tally->rate * seconds
                        : tally->has_sum ? (double)tally->sum
                                         : (double)tally->count;
        tally->rate = amount * options->rate_weight;
        if (options->drops_timelines)
            tally->timeline = NULL;
        else if (tally->timeline && options->origin)
            tally->timeline = shifted(arena, tally->timeline, options->origin);
    }
    return row;
}

// A row with no values is no evidence of its key.
static RowTotal *add_row(Arena *arena, Totals *totals, const Result *window, const Row *row,
                         const TotalsOptions *options) {
    RowTotal *total = row_totals_add(arena, &totals->rows, row, totals->shape.tally_count);
    size_t column_count = totals->shape.column_count;
    if (!total->stated)
        total->stated = arena_array(arena, StatedValues, column_count);
    if (!row->values)
        return total;
    for (size_t i = 0; i < column_count; i++) {
        StatedValues *stated = &total->stated[i];
        bool is_number = value_is_number(&row->values[i]);
        stated->latest = is_number ? row->values[i] : NULL_VALUE;
        stated->sum += is_number ? (double)value_as_real(&row->values[i]) : 0;
        stated->count += is_number;
    }
    if (total->last_window != totals->window_count || options->counts_joined_rows)
        total->cut_count += is_cut(window) && !row->is_partial;
    total->last_window = totals->window_count;
    return total;
}

void totals_add(Arena *arena, Totals *totals, const Result *window, const TotalsOptions *options) {
    open_window(arena, totals, window);
    size_t tally_count = totals->shape.tally_count, shown = window->rows.count;
    Arena scratch = {0};
    for (size_t i = 0; i < shown + window->left_out.count; i++) {
        if (i % ROWS_PER_SCRATCH == 0)
            arena_free(&scratch);
        Row row = i < shown ? window->rows.items[i] : window->left_out.items[i - shown];
        row = adjusted(&scratch, window, row, options);
        if (window->is_uncleared) {
            row_totals_add(arena, &totals->uncleared, &row, tally_count);
            if (!options->keeps_deleted_keys)
                continue;
            row.updates = 0;
            row.tallies = tallies_emptied(&scratch, row.tallies, tally_count);
        }
        if (!options->drops_rows || !row.key.list.count)
            add_row(arena, totals, window, &row, options)->was_shown |= i < shown;
        if (options->adds_total && row.key.list.count) {
            row.key.list.count = 0;
            row.values = NULL;
            add_row(arena, totals, window, &row, options);
        }
    }
    arena_free(&scratch);
}

static RowTotal *copy_total(Arena *arena, RowTotals *into, RowTotal from, size_t tally_count) {
    RowTotal *copy = row_totals_add(arena, into, &from.row, tally_count);
    from.row = copy->row;
    *copy = from;
    return copy;
}

static void add_uncleared(Arena *arena, RowTotals *into, const Totals *totals) {
    vec_each (total, &totals->uncleared.all)
        if ((*total)->row.updates)
            row_totals_add(arena, into, &(*total)->row, totals->shape.tally_count);
}

static int latest_first(const void *left, const void *right) {
    return COMPARE((*(RowTotal *const *)right)->last_window,
                   (*(RowTotal *const *)left)->last_window);
}

// An arena frees nothing singly, so what stays moves to a new one.
size_t totals_forget_idle_keys(Arena *arena, Totals *totals, size_t most) {
    Totals old = *totals;
    size_t count = old.rows.all.count;
    if (count <= most)
        return 0;
    Arena fresh = {0};
    vec_sort(&old.rows.all, latest_first);
    totals->shape = shape_of(&fresh, &old.shape);
    totals->rows = totals->uncleared = (RowTotals){0};
    for (size_t i = 0; i < count; i++) {
        RowTotal total = *old.rows.all.items[i];
        if (i >= most / 2 && total.last_window < old.window_count)
            break;
        total.stated =
            arena_copy(&fresh, total.stated, old.shape.column_count * sizeof(StatedValues));
        copy_total(&fresh, &totals->rows, total, old.shape.tally_count);
    }
    add_uncleared(&fresh, &totals->uncleared, &old);
    arena_free(arena);
    *arena = fresh;
    return count - totals->rows.all.count;
}

// With what an uncleared map last held, which stays apart in `totals` as more prints may come.
static RowTotals all_rows(Arena *arena, const Totals *totals) {
    if (!totals->uncleared.all.count)
        return totals->rows;
    RowTotals joined = {0};
    vec_each (total, &totals->rows.all)
        copy_total(arena, &joined, **total, totals->shape.tally_count);
    add_uncleared(arena, &joined, totals);
    return joined;
}

Result totals_result(Arena *arena, const Totals *totals) {
    Result result = totals->shape;
    RowTotals rows = all_rows(arena, totals);
    result.rows = row_totals_rows(arena, &rows, result.tally_count);
    result.omitted += totals->uncleared_omitted;
    result.is_uncleared = false;
    result_evaluate(arena, &result);
    return result;
}

Result totals_exact_result(Arena *arena, const Totals *totals) {
    Result result = totals->shape;
    result.column_count = result.rows.count ? result.column_count : 0;
    result.start = totals->first_start;
    result.rows = (Rows){0};
    result.omitted = 0;
    RowTotals rows = all_rows(arena, totals);
    vec_each (each, &rows.all) {
        const RowTotal *total = *each;
        bool is_whole = total->cut_count == totals->cut_count;
        result.is_partial |= !is_whole;
        if (!total->was_shown || !is_whole) {
            result.omitted++;
            continue;
        }
        Row row = total->row;
        tallies_settle(row.tallies, result.tally_count);
        row_evaluate(arena, &result, &row);
        for (size_t i = 0; i < result.column_count; i++)
            if (value_is_number(&total->stated[i].latest) &&
                (totals->window_count == 1 || formula_is_unknown(result.columns[i].formula)))
                row.values[i] = total->stated[i].latest;
        vec_push(arena, &result.rows, row);
    }
    // The rows of a lone window are whole, and it says just how many it lacks.
    result.is_partial |= totals->cut_count > 0 && totals->window_count > 1;
    result.omitted = totals->most_cut > result.omitted ? totals->most_cut : result.omitted;
    return result;
}

static void mark_rates(const Formula *formula, Tally *tallies) {
    if (formula->kind == FORMULA_MEASURE && formula->measure.kind == MEASURE_RATE)
        tallies[formula->measure.accumulator].has_rate = true;
    if (formula->left) {
        mark_rates(formula->left, tallies);
        mark_rates(formula->right, tallies);
    }
}

Result totals_merged_result(Arena *arena, const Totals *totals, uint64_t duration,
                            double rate_divisor, bool takes_means) {
    Result result = totals->shape;
    result.duration = duration;
    result.is_partial = totals->cut_count > 0;
    result.rows = (Rows){0};
    vec_each (total, &totals->rows.all) {
        Row row = (*total)->row;
        row.is_partial = (*total)->cut_count < totals->cut_count;
        tallies_settle(row.tallies, result.tally_count);
        for (size_t i = 0; i < result.tally_count; i++)
            row.tallies[i].rate /= rate_divisor;
        for (size_t i = 0; duration && i < result.column_count; i++)
            mark_rates(result.columns[i].formula, row.tallies);
        row_evaluate(arena, &result, &row);
        for (size_t i = 0; i < result.column_count; i++) {
            const StatedValues *stated = &(*total)->stated[i];
            if (formula_is_unknown(result.columns[i].formula) &&
                (stated->count == 1 || (stated->count && takes_means)))
                row.values[i] = real_value(stated->sum / (double)stated->count);
        }
        vec_push(arena, &result.rows, row);
    }
    return result;
}
