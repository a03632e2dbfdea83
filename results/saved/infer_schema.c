// The layout of a result that has only its values, as another program might write it. What each
// column measures is taken from its name, or from the query's text.
#include <string.h>

#include "results/formats/json/fields.h"
#include "results/saved/line.h"

// Walks back from the end of an expression to the comma or the subject's colon before it.
static const char *expression_before(Arena *arena, const char *query, const char *end) {
    const char *start = end;
    for (int depth = 0; start > query; start--) {
        depth += (start[-1] == ')') - (start[-1] == '(');
        if (!depth && (start[-1] == ',' || start[-1] == ':'))
            break;
    }
    while (start < end && *start == ' ')
        start++;
    return arena_strndup(arena, start, (size_t)(end - start));
}

static const char *expression_named(Arena *arena, const char *query, const char *name) {
    const char *alias = arena_printf(arena, " as %s", name);
    for (const char *at = strstr(query, alias); at; at = strstr(at + 1, alias))
        if (strchr(", ", at[strlen(alias)]))
            return expression_before(arena, query, at);
    return name;
}

// The measure that is the whole of an expression, or NONE.
static int measure_called(const char *expression) {
    size_t length = strcspn(expression, "(");
    const char *at = expression + length;
    for (int depth = 0; *at && (depth || at == expression + length); at++)
        depth += (*at == '(') - (*at == ')');
    for (int kind = 0; !*at && expression[length] && measure_names[kind]; kind++)
        if (strlen(measure_names[kind]) == length && starts_with(expression, measure_names[kind]))
            return kind;
    return NONE;
}

Range bucket_edges(SavedLine *line, const Json *bucket) {
    const Json *min = json_get(bucket, "min"), *max = json_get(bucket, "max");
    return (Range){min ? as_integer(line, min, INT64_MIN, UINT64_MAX) : INT64_MIN,
                   max ? as_integer(line, max, INT64_MIN, UINT64_MAX) : UINT64_MAX};
}

static Wide common_divisor(Wide left, Wide right) {
    return right ? common_divisor(right, left % right) : left;
}

// Every edge between two buckets must fall on a step. The outermost edges may be the extremes, so
// they count only if `takes_outer_edges`.
static bool fit_line(SavedLine *line, const Json *const *lists, size_t count,
                     bool takes_outer_edges, Scale *scale) {
    Wide low = INT64_MAX, high = INT64_MIN, step = 0;
    bool is_open_above = false;
    for (size_t i = 0; i < count; i++) {
        json_each (bucket, lists[i]) {
            Range range = bucket_edges(line, bucket);
            is_open_above |= range.max >= INT64_MAX;
            Wide edges[] = {range.min, range.max + 1};
            bool is_outer[] = {bucket == lists[i]->first, !bucket->next};
            for (size_t side = 0; side < COUNT_OF(edges); side++) {
                Wide edge = edges[side];
                if ((is_outer[side] && !takes_outer_edges) || edge <= INT64_MIN || edge > INT64_MAX)
                    continue;
                if (low <= high)
                    step = common_divisor(step, edge > low ? edge - low : low - edge);
                low = edge < low ? edge : low;
                high = edge > high ? edge : high;
            }
            if (takes_outer_edges && step && range.max - range.min >= step &&
                json_get(bucket, "min") && json_get(bucket, "max"))
                return false;
        }
    }
    // Where every value fell off one end, any step will do.
    if (takes_outer_edges && low == high && high < INT64_MAX) {
        step = 1;
        low -= is_open_above;
        high += !is_open_above;
    }
    *scale = (Scale){SCALE_LINEAR, low < 0, (int64_t)low, (int64_t)high, (int64_t)step};
    return step && step <= INT64_MAX && (high - low) / step <= MAX_LINEAR_BUCKETS;
}

Scale infer_scale(SavedLine *line, const Json *const *lists, size_t count, Unit unit,
                  bool is_linear) {
    Scale fine = {unit_equal(unit, UNIT_DURATION) ? SCALE_DURATION : SCALE_BINARY,
                  .is_signed = true};
    Scale linear = {0};
    bool fits_bars = true;
    for (size_t i = 0; i < count; i++) {
        json_each (bucket, lists[i]) {
            Range range = bucket_edges(line, bucket);
            fits_bars &=
                range.max < 0 || (double)range.max <= (double)scale_bar_of(&fine, range.min).max;
        }
    }
    if ((is_linear || !fits_bars) && (fit_line(line, lists, count, true, &linear) ||
                                      fit_line(line, lists, count, false, &linear)))
        return linear;
    if (!fits_bars)
        line_refuse(line, "the buckets lie on no scale that useq knows");
    return fine;
}

typedef struct {
    SavedLine *line;
    const Json *rows;
    VEC(Scale) scales;
} Inference;

static int add_tally(Inference *inference, Scale scale) {
    vec_push(inference->line->arena, &inference->scales, scale);
    return (int)inference->scales.count - 1;
}

static void infer_histogram(Inference *inference, const PlanColumn *column, PlanMeasure *measure) {
    SavedLine *line = inference->line;
    VEC(const Json *) lists = {0};
    json_each (row, inference->rows)
        if (!line->problem)
            vec_push(
                line->arena, &lists,
                need(line, json_get(json_get(row, "values"), column->name), "buckets", JSON_ARRAY));
    Scale scale =
        infer_scale(line, lists.items, lists.count, column->unit, measure->kind == MEASURE_LHIST);
    measure->accumulator = add_tally(inference, scale);
    if (scale.kind == SCALE_LINEAR) {
        measure->kind = MEASURE_LHIST;
        // It stays empty: percentiles from bars this wide would be far out.
        measure->fine_accumulator = add_tally(inference, (Scale){.kind = SCALE_NONE});
    } else if (measure->kind != MEASURE_HEATMAP) {
        measure->kind = MEASURE_HIST;
    }
}

static const Formula *infer_formula(Inference *inference, const PlanColumn *column,
                                    const char *text, const Json *value) {
    int kind = measure_called(text);
    Formula *formula = arena_make(inference->line->arena, Formula, FORMULA_MEASURE,
                                  .measure = {.fine_accumulator = NONE, .text = text});
    if (json_get(value, "buckets")) {
        formula->measure.kind = json_get(value, "cells") ? MEASURE_HEATMAP
                                : kind == MEASURE_LHIST  ? MEASURE_LHIST
                                                         : MEASURE_HIST;
        infer_histogram(inference, column, &formula->measure);
        return formula;
    }
    if (value->kind == JSON_OBJECT)
        kind = json_get(value, "count") ? MEASURE_STATS : NONE;
    else if (kind != MEASURE_COUNT && kind != MEASURE_SUM && kind != MEASURE_MIN &&
             kind != MEASURE_MAX && kind != MEASURE_RATE)
        kind = NONE;
    if (kind == NONE)
        return &unknown_formula;
    formula->measure.kind = (MeasureKind)kind;
    formula->measure.accumulator = add_tally(inference, (Scale){.kind = SCALE_NONE});
    return formula;
}

// Where the query names a column, as a word of its own; failing that, its end.
static const char *place_in(const char *query, const char *name) {
    for (const char *at = *name ? strstr(query, name) : NULL; at; at = strstr(at + 1, name))
        if (at > query && at[-1] == ' ' && strchr(", ", at[strlen(name)]))
            return at;
    return strchr(query, '\0');
}

// An object's members come in any order, and the query's text has the one that was meant.
static Strings names_as_written(SavedLine *line, const Json *object, const char *query) {
    Strings names = read_names(line, object);
    const char **places = arena_array(line->arena, const char *, names.count);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *place = place_in(query, name);
        size_t to = i;
        for (; to && places[to - 1] > place; to--) {
            names.items[to] = names.items[to - 1];
            places[to] = places[to - 1];
        }
        names.items[to] = name;
        places[to] = place;
    }
    return names;
}

void infer_layout(SavedLine *line, const Json *object, Layout *layout) {
    Result *result = &layout->result;
    Inference inference = {line, .rows = get_array(line, object, "rows")};
    const Json *row = inference.rows->first;
    if (!row)
        return;
    const Json *key = limited(line, get_object(line, row, "key"));
    const Json *values = limited(line, need(line, row, "values", JSON_OBJECT));
    result->key_names = names_as_written(line, key, result->query);
    json_each (member, key)
        result->is_by_stack |= member->kind == JSON_ARRAY;
    Strings names = names_as_written(line, values, result->query);
    PlanColumn *columns = arena_array(line->arena, PlanColumn, names.count);
    vec_each (name, &names) {
        PlanColumn *column = &columns[result->column_count++];
        *column =
            (PlanColumn){*name, .unit = get_unit(line, get_object(line, object, "units"), *name)};
        column->formula =
            infer_formula(&inference, column, expression_named(line->arena, result->query, *name),
                          json_find(values, *name));
    }
    result->columns = columns;
    result->tally_count = inference.scales.count;
    layout->scales =
        inference.scales.count ? inference.scales.items : arena_new(line->arena, Scale);
}
