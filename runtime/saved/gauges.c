// Which figures of a query are compared, and which way is worse for each.
#include <math.h>
#include <string.h>

#include "runtime/output/formula.h"
#include "runtime/output/numbers.h"
#include "runtime/saved/judge.h"

enum { LEAST_EVENTS = 10 };

// Subjects whose every event is a price paid, and not work done.
static const char *const costly_subjects[] = {
    "profile", "software", "hardware", "cpu",      "oncpu",          "offcpu",    "wall",
    "irq",     "lock",     "memory",   "net.drop", "tcp.retransmit", "tcp.reset", NULL};
// In a condition or a name, these mark the events that went wrong.
static const char *const trouble_words[] = {
    "err",         "fail",       "drop",      "retrans", "timeout",    "slow", "throttled",
    "utilization", "saturation", "latency >", "ret < 0", "retval < 0", NULL};

static bool speaks_of_trouble(const char *text) {
    if (!text || strstr(text, "error == 0") || strstr(text, "!error"))
        return false;
    for (const char *const *word = trouble_words; *word; word++)
        for (const char *at = strstr(text, *word); at; at = strstr(at + 1, *word))
            if (at == text || strchr(" (_.@", at[-1]))
                return true;
    return false;
}

static bool counts_trouble(const Formula *formula) {
    if (formula->kind == FORMULA_MEASURE)
        return speaks_of_trouble(formula->measure.text);
    // 1 - failed / all is the other way round.
    return formula->left && (counts_trouble(formula->left) ||
                             (formula->kind != FORMULA_DIVIDE &&
                              formula->kind != FORMULA_SUBTRACT && counts_trouble(formula->right)));
}

static bool is_costly(const Result *result) {
    for (const char *const *subject = costly_subjects; *subject; subject++)
        if (starts_with(result->query, *subject) && strchr(":., ", result->query[strlen(*subject)]))
            return true;
    const char *filter = strstr(result->query, " where ");
    Arena arena = {0};
    const char *keys = filter ? strstr(filter, " by ") : NULL;
    bool is_trouble =
        speaks_of_trouble(keys ? arena_strndup(&arena, filter, (size_t)(keys - filter)) : filter);
    arena_free(&arena);
    return is_trouble || result->is_by_stack;
}

static bool measures_time(const Result *result) {
    for (size_t i = 0; i < result->column_count; i++)
        if (result->columns[i].unit.nanoseconds > 0)
            return true;
    return false;
}

static Sense sense_of(const Result *result, const PlanColumn *column) {
    const Formula *formula = column->formula;
    Unit unit = column->unit;
    bool is_plain = formula->kind == FORMULA_MEASURE || formula_is_unknown(formula);
    bool is_named = !strchr(column->name, '(');
    if (unit.nanoseconds)
        return unit.nanoseconds > 0 ? SENSE_COST : SENSE_GAIN;
    if (counts_trouble(formula) || (is_named && speaks_of_trouble(column->name)))
        return SENSE_COST;
    if (!formula_adds_up(formula) && !unit.seconds)
        return is_plain && !unit.bytes ? SENSE_COST : SENSE_NONE;
    // Beside a time, a count is only the size of the sample.
    if (!unit.seconds && measures_time(result))
        return SENSE_NONE;
    if (is_costly(result))
        return SENSE_COST;
    bool is_of_unknown_things =
        !unit.bytes && !unit.seconds && formula->measure.kind != MEASURE_COUNT;
    return is_of_unknown_things || (!is_plain && !unit.bytes && !unit.seconds) ? SENSE_NONE
                                                                               : SENSE_GAIN;
}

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
             (Gauge){arena_printf(arena, "%scount", prefix),
                     whole.column,
                     "count",
                     {.seconds = -1},
                     SENSE_NONE,
                     LEAST_EVENTS,
                     .is_amount = true,
                     .is_divided = true,
                     .is_count = true});
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].quantile > 0 && !formula_is_chart(result->columns[whole.column].formula))
            continue;
        vec_push(arena, gauges,
                 (Gauge){arena_printf(arena, "%s%s", prefix, parts[i].name), whole.column,
                         parts[i].name, whole.unit, parts[i].is_judged ? whole.sense : SENSE_NONE,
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
        Gauge gauge = {column->name,
                       i,
                       NULL,
                       column->unit,
                       sense_of(result, column),
                       events_for(measure->quantile),
                       .is_amount = formula_adds_up(column->formula)};
        if (is_measure && (formula_is_chart(column->formula) || measure->kind == MEASURE_STATS)) {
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
        gauge.grows_with_work =
            gauge.is_amount && column->unit.nanoseconds > 0 && !is_costly(result);
        vec_push(arena, &gauges, gauge);
    }
    return gauges;
}

static Value part_of(const Value *summary, const char *name) {
    Figure figures[MOST_FIGURES];
    size_t count = summary_figures(summary, figures);
    for (size_t i = 0; i < count; i++)
        if (equal(figures[i].name, name))
            return figures[i].value;
    return NULL_VALUE;
}

// A measure leaves out the events whose field is null, so it may rest on fewer than its row has.
static double events_behind(const Gauge *gauge, const Result *result, const Row *row) {
    const Formula *formula = result->columns[gauge->column].formula;
    if (result->guesses_events) {
        for (size_t i = 0; i < result->column_count; i++) {
            const Formula *other = result->columns[i].formula;
            if (formula_is_chart(other) ||
                (other->kind == FORMULA_MEASURE &&
                 (other->measure.kind == MEASURE_COUNT || other->measure.kind == MEASURE_STATS)))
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
    if (!row)
        return estimate;
    const Value *whole = &row->values[gauge->column];
    Value value = gauge->part ? part_of(whole, gauge->part) : *whole;
    estimate.events = events_behind(gauge, result, row);
    estimate.value = value_is_number(&value) ? (double)value_as_real(&value) : NAN;
    if (gauge->is_divided)
        estimate.value = result->duration ? estimate.value / estimate.seconds : NAN;
    return estimate;
}
