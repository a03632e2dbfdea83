// The lines of queries: results and events.
#include <math.h>
#include <stdio.h>

#include "base/numbers.h"
#include "results/model/formula.h"
#include "results/saved/line.h"

enum { WIDEST_COLUMN = 200, GUESSED_WIDTH = 9 };

// The little of a tally that one number tells.
static void absorb_number(SavedLine *line, const Json *node, MeasureKind kind, uint64_t duration,
                          Tally *tally) {
    const Wide widest = (Wide)1 << 126;
    if (kind == MEASURE_COUNT) {
        tally->count = (uint64_t)as_integer(line, node, 0, UINT64_MAX);
    } else if (kind == MEASURE_MIN || kind == MEASURE_MAX) {
        tally->has_min = tally->has_max = true;
        tally->count = node != NULL;
        tally->min = tally->max = as_integer(line, node, INT64_MIN, UINT64_MAX);
    } else if (kind == MEASURE_SUM) {
        tally->has_sum = true;
        tally->sum = as_integer(line, node, -widest, widest);
    } else if (kind == MEASURE_RATE) {
        Value rate = as_number(line, node);
        long double amount = roundl(value_as_real(&rate) * duration / NANOSECONDS_PER_SECOND);
        tally->has_sum = true;
        tally->sum = fabsl(amount) < (long double)widest ? (Wide)amount : 0;
    }
}

// A tally with no scale has not been read yet.
static void absorb_column(SavedLine *line, const Layout *layout, const PlanColumn *column,
                          const Json *values, uint64_t duration, Tally *tallies) {
    const PlanMeasure *measure = &column->formula->measure;
    Tally *tally = &tallies[measure->accumulator];
    const Scale *scale = &layout->scales[measure->accumulator];
    const Json *value = json_get(values, column->name);
    if (!tally->scale && formula_is_summary(column->formula)) {
        *tally = read_tally(line, need(line, values, column->name, JSON_OBJECT), scale);
    } else if (!tally->scale && (layout->result.is_inferred || measure->kind == MEASURE_COUNT)) {
        tally->scale = scale;
        absorb_number(line, value, measure->kind, duration, tally);
    }
    if (measure->kind == MEASURE_HEATMAP && !line->problem)
        read_timeline(line, value, tally);
}

static Tally *read_tallies(SavedLine *line, const Json *row, const Layout *layout,
                           uint64_t duration) {
    const Result *result = &layout->result;
    const Json *values = need(line, row, "values", JSON_OBJECT);
    const Json *stated = layout->result.is_inferred ? NULL : json_get(row, "tallies");
    Tally *tallies = arena_array(line->arena, Tally, result->tally_count);
    for (size_t i = 0; stated && i < result->tally_count; i++) {
        char name[24];
        snprintf(name, sizeof name, "%zu", i);
        if (json_get(stated, name))
            tallies[i] = read_tally(line, get_object(line, stated, name), &layout->scales[i]);
    }
    // Of the columns that share a tally, a histogram tells the most, then stats, then a count.
    for (int turn = 0; turn < 3; turn++) {
        for (size_t i = 0; i < result->column_count; i++) {
            const Formula *formula = result->columns[i].formula;
            if (formula->kind == FORMULA_MEASURE &&
                turn == !formula_is_chart(formula) + !formula_is_summary(formula))
                absorb_column(line, layout, &result->columns[i], values, duration, tallies);
        }
    }
    for (size_t i = 0; i < result->tally_count; i++) {
        if (!tallies[i].scale && !layout->result.is_inferred && !layout->has_unknown_column)
            line_refuse(line, "a row lacks tally %zu", i);
        tallies[i].scale = &layout->scales[i];
    }
    return tallies;
}

static const Value *read_percentiles(SavedLine *line, const Json *histogram) {
    static const char *const names[] = {"p50", "p90", "p99", "p999"};
    Value *values = arena_array(line->arena, Value, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        values[i] = get_number(line, histogram, names[i]);
    return json_get(histogram, names[0]) ? values : NULL;
}

// A number is what the file says. Worked out again it has more digits, as it had when it was live.
static void take_stated_values(SavedLine *line, const Json *values, const Layout *layout,
                               Row *row) {
    for (size_t i = 0; i < layout->result.column_count; i++) {
        const char *name = layout->result.columns[i].name;
        const Json *node = need_any(line, values, name);
        Value *value = &row->values[i];
        if (value->kind == VALUE_HISTOGRAM &&
            (layout->result.is_inferred || !value->histogram.fine->count))
            value->histogram.percentiles = read_percentiles(line, node);
        if (!node || value_is_summary(value))
            continue;
        bool is_number =
            node->kind == JSON_NUMBER ||
            (node->kind != JSON_NULL && !formula_is_unknown(layout->result.columns[i].formula));
        Value stated = is_number ? as_number(line, node) : NULL_VALUE;
        if (value_figure(value) != value_figure(&stated))
            *value = stated;
    }
}

static uint64_t infer_events(const Result *result, const Row *row) {
    uint64_t events = result->key_names.count > 0;
    for (size_t i = 0; i < result->tally_count; i++)
        events = row->tallies[i].count > events ? row->tallies[i].count : events;
    for (size_t i = 0; !events && i < result->column_count; i++)
        events = value_is_number(&row->values[i]) && value_as_real(&row->values[i]) != 0;
    return events;
}

Entry read_result(SavedLine *line, const Json *object) {
    const Json *rows = need(line, object, "rows", JSON_ARRAY);
    const Layout *layout = read_layout(line, object);
    if (!layout)
        return (Entry){.kind = ENTRY_RESULT};
    Result *result = arena_copy(line->arena, &layout->result, sizeof *result);
    result->start = get_time(line, object, "start");
    result->duration = get_duration(line, object);
    result->period = get_count(line, object, "every");
    result->omitted = get_count(line, object, "omitted");
    result->is_partial = get_flag(line, object, "partial");
    for (const Json *item = rows->first; item && !line->problem; item = item->next) {
        Row row = {read_key(line, as_kind(line, item, JSON_OBJECT), &result->key_names),
                   get_count(line, item, "events"),
                   read_tallies(line, item, layout, result->duration),
                   .is_partial = get_flag(line, item, "partial")};
        if (line->problem)
            break;
        row_evaluate(line->arena, result, &row);
        take_stated_values(line, json_get(item, "values"), layout, &row);
        if (!json_get(item, "events"))
            row.updates = infer_events(result, &row);
        vec_push(line->arena, &result->rows, row);
    }
    result->functions = read_functions(line, object, result);
    return (Entry){ENTRY_RESULT, .result = result};
}

// Only a trace's first event describes its columns, and a filter may have removed that one.
static Trace *add_trace(SavedLine *line, const Json *object, const char *query) {
    Arena *arena = line->reader->diagnostics->arena;
    Trace *trace = arena_make(arena, Trace, get_count(line, object, "id"),
                              .query = arena_strdup(arena, query));
    json_each (item, limited(line, get_array(line, object, "columns")))
        vec_push(arena, &trace->columns,
                 (TraceColumn){arena_strdup(arena, need(line, item, "name", JSON_STRING)->text),
                               get_unit(line, item, "unit"), get_flag(line, item, "numeric"),
                               (size_t)get_integer(line, item, "width", 0, WIDEST_COLUMN)});
    if (trace->columns.count)
        return trace;
    json_each (value, limited(line, get_object(line, object, "values")))
        vec_push(arena, &trace->columns,
                 (TraceColumn){arena_strdup(arena, value->name), UNIT_NONE,
                               value->kind == JSON_NUMBER, GUESSED_WIDTH});
    return trace;
}

static const EventPlace *read_place(SavedLine *line, const Json *event) {
    if (!json_get(event, "place"))
        return NULL;
    const Json *place = get_object(line, event, "place");
    return arena_make(line->arena, EventPlace,
                      (uint32_t)get_integer(line, place, "pid", 0, UINT32_MAX),
                      (uint32_t)get_integer(line, place, "tid", 0, UINT32_MAX),
                      get_string(line, place, "comm"), get_count(line, place, "end"),
                      json_get(place, "queue") != NULL, get_count(line, place, "queue"));
}

Entry read_event(SavedLine *line, const Json *object) {
    SavedReader *reader = line->reader;
    const char *query = need(line, object, "query", JSON_STRING)->text;
    const Json *members = need(line, object, "values", JSON_OBJECT);
    const char *name = arena_printf(line->arena, "%llu %s",
                                    (unsigned long long)get_count(line, object, "id"), query);
    Trace *trace = table_get(&reader->traces, name);
    if (trace && !json_get(object, "columns")) {
        trace->event_count++;
    } else {
        Arena *arena = reader->diagnostics->arena;
        trace = add_trace(line, object, query);
        table_set(arena, &reader->traces, arena_strdup(arena, name), trace);
    }
    Value *values = arena_array(line->arena, Value, trace->columns.count);
    for (size_t i = 0; i < trace->columns.count; i++)
        values[i] = read_noted(line, object, members, trace->columns.items[i].name);
    Event event = {trace, get_time(line, object, "time"), values, read_place(line, object)};
    return (Entry){ENTRY_EVENT, .event = arena_dup(line->arena, &event), .is_droppable = true};
}
