// Which figures of a query are compared, and how each is read from a row.
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "results/model/formula.h"
#include "tools/diff/change.h"

enum { LEAST_EVENTS = 10 };

// As a check asks: p99 takes 100 events.
static uint64_t events_for(double quantile) {
    double tail = fmin(quantile, 1 - quantile);
    return tail > 0 ? (uint64_t)fmin(fmax(LEAST_EVENTS, round(1 / tail)), 1e18) : LEAST_EVENTS;
}

static void add_parts(Arena *arena, Gauges *gauges, const Result *result, Gauge whole) {
    static const struct {
        const char *name;
        double quantile;
        bool is_judged;
    } parts[] = {{"avg", 0, true},    {"p50", 0.5, true},      {"p90", 0.9, true},
                 {"p99", 0.99, true}, {"p99.9", 0.999, false}, {"max", 0, false}};
    const char *prefix = result->column_count > 1 ? arena_printf(arena, "%s.", whole.name) : "";
    vec_push(arena, gauges,
             (Gauge){arena_printf(arena, "%scount", prefix), whole.column, "count", UNIT_RATE,
                     DIRECTION_NEITHER, LEAST_EVENTS, .is_amount = true, .is_divided = true,
                     .is_count = true});
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].quantile > 0 && !formula_is_chart(result->columns[whole.column].formula))
            continue;
        vec_push(arena, gauges,
                 (Gauge){arena_printf(arena, "%s%s", prefix, parts[i].name), whole.column,
                         parts[i].name, whole.unit,
                         parts[i].is_judged ? DIRECTION_UNSTATED : DIRECTION_NEITHER,
                         events_for(parts[i].quantile), .is_percentile = parts[i].quantile > 0});
    }
}

// A USE figure comes from the kernel's counters, and not from a number of events.
static const char *counter_of(const Formula *formula) {
    while (formula->left)
        formula = formula->left->kind == FORMULA_NUMBER ? formula->right : formula->left;
    const char *text = formula->measure.text;
    return text && !strchr(text, '(') ? text : NULL;
}

Gauges gauges_of(Arena *arena, const Result *result) {
    Gauges gauges = {0};
    for (size_t i = 0; i < result->column_count; i++) {
        const PlanColumn *column = &result->columns[i];
        const PlanMeasure *measure = &column->formula->measure;
        bool is_measure = column->formula->kind == FORMULA_MEASURE;
        Gauge gauge = {column->name, i, .unit = column->unit,
                       .least_events = events_for(measure->quantile),
                       .is_amount = formula_adds_up(column->formula)};
        if (formula_is_summary(column->formula)) {
            add_parts(arena, &gauges, result, gauge);
            continue;
        }
        const char *counter = counter_of(column->formula);
        gauge.least_events = counter ? 1 : gauge.least_events;
        gauge.is_amount |= counter && equal(counter, "errors");
        gauge.is_divided = gauge.is_amount && !formula_has_rate(column->formula);
        gauge.unit.seconds = (int8_t)(gauge.unit.seconds - gauge.is_divided);
        gauge.is_count = is_measure && (measure->kind == MEASURE_COUNT ||
                                        (measure->text && equal(measure->text, "rate()")));
        gauge.is_percentile = is_measure && measure->kind == MEASURE_QUANTILE;
        vec_push(arena, &gauges, gauge);
    }
    return gauges;
}

void gauge_settle(Gauge *gauge, Direction worse, size_t job_count) {
    bool is_total = job_count && gauge->is_divided;
    if (is_total) {
        gauge->job_count = (double)job_count;
        gauge->unit.seconds++;
        // A total is all that there was, and no sample of something larger.
        gauge->least_events = 0;
    }
    if (gauge->worse)
        return;
    gauge->grows_with_work = worse == DIRECTION_LONGER && !is_total;
    // A job that does less work may have been made leaner, or may have been given less time.
    gauge->worse = worse == DIRECTION_LONGER   ? DIRECTION_HIGHER
                   : worse != DIRECTION_SLOWER ? worse
                   : is_total                  ? DIRECTION_UNKNOWN
                                               : DIRECTION_LOWER;
}

// A measure leaves out the events whose field is null, so it may rest on fewer than its row has.
static double events_behind(const Gauge *gauge, const Result *result, const Row *row) {
    const Formula *formula = result->columns[gauge->column].formula;
    if (result->is_inferred) {
        for (size_t i = 0; i < result->column_count; i++) {
            const Formula *other = result->columns[i].formula;
            if (formula_is_summary(other) || formula_is_measure(other, MEASURE_COUNT))
                return (double)(gauge->part ? row->tallies[formula->measure.accumulator].count
                                            : row->updates);
        }
        return INFINITY;
    }
    return (double)(formula->kind == FORMULA_MEASURE && !gauge->is_amount
                        ? row->tallies[formula->measure.accumulator].count
                        : row->updates);
}

Estimate gauge_read(const Gauge *gauge, const Result *result, const Row *row) {
    Estimate estimate = {gauge->is_amount && result->duration ? 0 : NAN,
                         .seconds = (double)result->duration / NANOSECONDS_PER_SECOND};
    if (gauge->job_count)
        estimate.seconds = gauge->job_count;
    if (!row)
        return estimate;
    const Value *whole = &row->values[gauge->column];
    Value value = gauge->part ? summary_figure(whole, gauge->part) : *whole;
    estimate.events = events_behind(gauge, result, row);
    estimate.value = value_figure(&value);
    if (gauge->is_divided)
        estimate.value = result->duration ? estimate.value / estimate.seconds : NAN;
    return estimate;
}
