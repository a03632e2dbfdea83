#include "results/model/result.h"

#include <math.h>

#include "base/numbers.h"
#include "results/model/row_order.h"

static Value tally_average(const Tally *tally) {
    // From here up, a printed fraction would lose more than rounding to a whole number does.
    const Wide huge = (Wide)1 << 52;
    if (!tally->count)
        return NULL_VALUE;
    Wide whole = tally->sum / tally->count, rest = tally->sum % tally->count;
    if (!rest || whole >= huge || whole <= -huge)
        return integer_value(whole + 2 * rest / tally->count);
    return real_value((long double)whole + (long double)rest / tally->count);
}

static Value tally_percentile(const Tally *tally, double quantile) {
    Wide value = 0;
    return tally_quantile(tally, quantile, &value) ? integer_value(value) : NULL_VALUE;
}

static Value extreme(const Tally *tally, Wide value) {
    return tally->count ? integer_value(value) : NULL_VALUE;
}

static Value rate(const Tally *tally, uint64_t duration) {
    Wide amount = tally->has_sum ? tally->sum : tally->count;
    if (!amount)
        return integer_value(0);
    if (tally->has_rate)
        return real_value(tally->rate);
    return duration ? real_value((long double)amount * NANOSECONDS_PER_SECOND / duration)
                    : NULL_VALUE;
}

Value measure_value(const PlanMeasure *measure, const Tally *tallies, uint64_t duration) {
    const Tally *tally = &tallies[measure->accumulator];
    Histogram histogram = {tally, tally, measure->bar_bits,
                           .is_heat_map = measure->kind == MEASURE_HEATMAP};
    switch (measure->kind) {
    case MEASURE_SERIES: // its values do not come from tallies
        return NULL_VALUE;
    case MEASURE_COUNT:
        return integer_value(tally->count);
    case MEASURE_RATE:
        return rate(tally, duration);
    case MEASURE_SUM:
        return integer_value(tally->sum);
    case MEASURE_AVG:
        return tally_average(tally);
    case MEASURE_MIN:
        return extreme(tally, tally->min);
    case MEASURE_MAX:
        return extreme(tally, tally->max);
    case MEASURE_QUANTILE:
        return tally_percentile(tally, measure->quantile);
    case MEASURE_STATS:
        return (Value){.kind = VALUE_STATS, .histogram = histogram};
    case MEASURE_LHIST:
        if (measure->fine_accumulator != NONE)
            histogram.fine = &tallies[measure->fine_accumulator];
        break;
    case MEASURE_HIST:
    case MEASURE_HEATMAP:
        break;
    }
    return (Value){.kind = VALUE_HISTOGRAM, .histogram = histogram};
}

Bars histogram_bars(Arena *arena, const Histogram *histogram, bool is_map) {
    return is_map ? tally_block_bars(arena, histogram->tally, histogram->bar_bits)
                  : tally_bars(arena, histogram->tally);
}

Figures summary_figures(const Value *summary, Unit unit) {
    static const char *const names[] = {"p50", "p90", "p99", "p99.9"};
    static const double quantiles[] = {0.5, 0.9, 0.99, 0.999};
    const Tally *tally = summary->histogram.tally, *fine = summary->histogram.fine;
    const Tally *totals = tally->has_sum ? tally : fine, *extremes = tally->has_min ? tally : fine;
    Figures all = {{{"count", integer_value(tally->count), UNIT_NONE}}, 1};
    if (totals->has_sum)
        all.items[all.count++] = (Figure){"sum", integer_value(totals->sum), unit};
    if (extremes->has_min)
        all.items[all.count++] = (Figure){"min", extreme(extremes, extremes->min), unit};
    if (totals->has_sum)
        all.items[all.count++] = (Figure){"avg", tally_average(totals), unit};
    const Value *stated = summary->histogram.percentiles;
    for (size_t i = 0; summary->kind == VALUE_HISTOGRAM && i < COUNT_OF(names); i++)
        all.items[all.count++] =
            (Figure){names[i], stated ? stated[i] : tally_percentile(fine, quantiles[i]), unit};
    if (extremes->has_max)
        all.items[all.count++] = (Figure){"max", extreme(extremes, extremes->max), unit};
    return all;
}

Value summary_figure(const Value *summary, const char *name) {
    Figures figures = summary_figures(summary, UNIT_NONE);
    const Figure *found = vec_find(figure, &figures, equal(figure->name, name));
    return found ? found->value : NULL_VALUE;
}

static Value formula_value(const Formula *formula, const Tally *tallies, uint64_t duration) {
    if (formula->kind == FORMULA_MEASURE)
        return measure_value(&formula->measure, tallies, duration);
    if (formula->kind == FORMULA_NUMBER)
        return formula_is_unknown(formula) ? NULL_VALUE : real_value(formula->number);
    Value left = formula_value(formula->left, tallies, duration);
    Value right = formula_value(formula->right, tallies, duration);
    if (!value_is_number(&left) || !value_is_number(&right))
        return NULL_VALUE;
    long double a = value_as_real(&left), b = value_as_real(&right);
    if (formula->kind == FORMULA_DIVIDE && b == 0)
        return NULL_VALUE;
    long double answer = formula->kind == FORMULA_ADD        ? a + b
                         : formula->kind == FORMULA_SUBTRACT ? a - b
                         : formula->kind == FORMULA_MULTIPLY ? a * b
                                                             : a / b;
    return isfinite((double)answer) ? real_value(answer) : NULL_VALUE;
}

Result map_result(Arena *arena, const char *name, const PlanMeasure *measure) {
    Formula formula = {FORMULA_MEASURE,
                       .measure = measure ? *measure : (PlanMeasure){.kind = MEASURE_SUM}};
    PlanColumn column = {name, .formula = arena_copy(arena, &formula, sizeof formula)};
    return (Result){.query = name,
                    .columns = arena_copy(arena, &column, sizeof column),
                    .column_count = 1,
                    .tally_count = 1,
                    .is_map = true,
                    .measure = measure,
                    .divisor = 1};
}

bool map_adds_up(const Result *map) {
    if (!map->measure || map->divisor > 1)
        return false;
    MeasureKind kind = map->measure->kind;
    return kind == MEASURE_COUNT || kind == MEASURE_SUM || kind == MEASURE_HIST ||
           kind == MEASURE_LHIST;
}

bool results_share_source(const Result *left, const Result *right) {
    return left->id == right->id && left->is_map == right->is_map &&
           equal(left->query, right->query);
}

void row_evaluate(Arena *arena, const Result *result, Row *row) {
    row->values = arena_array(arena, Value, result->column_count);
    for (size_t i = 0; i < result->column_count; i++)
        row->values[i] = formula_value(result->columns[i].formula, row->tallies, result->duration);
}

void result_evaluate(Arena *arena, Result *result) {
    vec_each (row, &result->rows)
        row_evaluate(arena, result, row);
}

void result_sort(Result *result) {
    rows_sort(&result->rows, LARGEST_FIRST);
}

// A zeroed row has no events, and shows 0 all the same.
static Value block_value(const PlanMeasure *measure, const Tally *tallies) {
    const Tally *tally = &tallies[measure->accumulator];
    if (measure->kind == MEASURE_AVG || measure->kind == MEASURE_STATS)
        return integer_value(tally->count ? tally->sum / tally->count : 0);
    Value value = measure_value(measure, tallies, 0);
    return value.kind == VALUE_NULL ? integer_value(0) : value;
}

static Value block_stats(Arena *arena, const Tally *tally, Value average) {
    static const char *const names[] = {"count", "average", "total"};
    Value items[] = {integer_value(tally->count), average, integer_value(tally->sum)};
    return (Value){.kind = VALUE_RECORD,
                   .list = {arena_copy(arena, items, sizeof items), names, COUNT_OF(names)}};
}

static void evaluate_map_row(Arena *arena, const Result *map, Row *row) {
    if (!map->measure)
        return;
    row->values = arena_new(arena, Value);
    row->values[0] = block_value(map->measure, row->tallies);
}

// Once the rows are in order.
static void finish_map_row(Arena *arena, const Result *map, Row *row) {
    if (row->values->kind == VALUE_INTEGER && map->divisor > 1)
        row->values->integer /= map->divisor;
    if (map->measure && map->measure->kind == MEASURE_STATS)
        *row->values = block_stats(arena, &row->tallies[map->measure->accumulator], *row->values);
}

static RowOrder map_order(const Result *map, const Row *any) {
    return map->measure || any->values->kind == VALUE_INTEGER ? SMALLEST_FIRST : BY_KEY_ALONE;
}

static void finish_map(Arena *arena, Result *map, uint64_t top) {
    Rows *rows = &map->rows;
    if (!rows->count)
        return;
    vec_each (row, rows)
        evaluate_map_row(arena, map, row);
    rows_sort(rows, map_order(map, rows->items));
    if (top && rows->count > top) {
        map->omitted = rows->count - top;
        map->left_out = (Rows){rows->items, .count = map->omitted};
        *rows = (Rows){rows->items + map->omitted, top, top};
    }
    vec_each (row, rows)
        finish_map_row(arena, map, row);
}

static Row unpack_evaluated(const void *context, Arena *arena, const void *item) {
    const Result *result = context;
    Row row = result->packed.unpack(result->packed.context, arena, item);
    (result->is_map ? evaluate_map_row : row_evaluate)(arena, result, &row);
    return row;
}

static Row unpack_finished(Arena *arena, const Result *result, size_t index) {
    Row row = unpack_evaluated(result, arena, result->packed.items[index]);
    if (result->is_map)
        finish_map_row(arena, result, &row);
    return row;
}

static void finish_packed(Arena *arena, Result *result, uint64_t top) {
    PackedRows *packed = &result->packed;
    Row any = unpack_evaluated(result, arena, packed->items[0]);
    packed_rows_sort(&(PackedRows){packed->items, packed->count, unpack_evaluated, result},
                     result->is_map ? map_order(result, &any) : LARGEST_FIRST);
    if (top && packed->count > top) {
        result->omitted = packed->count - top;
        packed->items += result->is_map ? result->omitted : 0;
        packed->count = top;
    }
    result->rows = (Rows){0};
    vec_push(arena, &result->rows, unpack_finished(arena, result, 0));
}

size_t result_row_count(const Result *result) {
    return result->packed.count ? result->packed.count : result->rows.count;
}

const Row *result_row(RowReader *reader, size_t index) {
    const Result *result = reader->result;
    if (index >= result_row_count(result)) {
        arena_free(&reader->arena);
        reader->next = 0;
        return NULL;
    }
    if (!result->packed.count)
        return &result->rows.items[index];
    if (reader->next != index + 1) {
        if (index % ROWS_PER_SCRATCH == 0)
            arena_free(&reader->arena);
        // The items are in the order in which they were read, which is all over memory.
        if (index + ROWS_PER_SCRATCH < result->packed.count)
            __builtin_prefetch(result->packed.items[index + ROWS_PER_SCRATCH]);
        reader->row = unpack_finished(&reader->arena, result, index);
        reader->next = index + 1;
    }
    return &reader->row;
}

void result_finish(Arena *arena, Result *result, uint64_t top) {
    if (result->packed.count || result->is_map) {
        (result->packed.count ? finish_packed : finish_map)(arena, result, top);
        return;
    }
    result_evaluate(arena, result);
    result_sort(result);
    if (top && result->rows.count > top) {
        result->omitted += result->rows.count - top;
        result->left_out = (Rows){result->rows.items + top, .count = result->rows.count - top};
        result->rows.count = top;
    }
}

bool is_latency_column(const char *name, Unit unit) {
    return equal(name, "latency") && (unit_is_none(unit) || unit_equal(unit, UNIT_DURATION));
}

int trace_latency_column(const Trace *trace) {
    const TraceColumn *found =
        vec_find(column, &trace->columns, is_latency_column(column->name, column->unit));
    return found ? (int)(found - trace->columns.items) : NONE;
}
