// Scales, tallies and heat maps, back from JSON. Whatever a format takes for granted is checked.
#include "results/formats/json/fields.h"
#include "results/saved/line.h"

#define LARGEST_SUM ((((Wide)1 << 126) - 1) * 2 + 1)
// About twenty years.
#define MAX_TICKS ((Wide)1 << 36)

Scale read_scale(SavedLine *line, const Json *object) {
    int kind = get_choice(line, object, "scale", scale_names);
    if (kind != SCALE_LINEAR)
        return (Scale){kind == NONE ? SCALE_NONE : (ScaleKind)kind, .is_signed = true};
    Wide low = as_integer(line, need(line, object, "low", JSON_NUMBER), INT64_MIN, INT64_MAX);
    Wide high = as_integer(line, need(line, object, "high", JSON_NUMBER), INT64_MIN, INT64_MAX);
    Wide step = as_integer(line, need(line, object, "step", JSON_NUMBER), 1, INT64_MAX);
    if (low < high && (high - low + step - 1) / step <= MAX_LINEAR_BUCKETS)
        return (Scale){SCALE_LINEAR, get_flag(line, object, "signed"), (int64_t)low, (int64_t)high,
                       (int64_t)step};
    line_refuse(line, "a linear scale should have from 1 to %d steps", MAX_LINEAR_BUCKETS);
    return (Scale){.kind = SCALE_BINARY};
}

bool read_measure(SavedLine *line, const Json *object, PlanMeasure *measure) {
    int kind = get_choice(line, object, "measure", measure_names);
    if (kind == NONE)
        return false;
    *measure = (PlanMeasure){(MeasureKind)kind, .fine_accumulator = NONE,
                             .bar_bits = (unsigned)get_integer(line, object, "bits", 0, FINE_BITS)};
    if (kind == MEASURE_QUANTILE)
        measure->quantile = get_real(line, object, "quantile");
    if (!(measure->quantile >= 0 && measure->quantile <= 1))
        line_refuse(line, "\"quantile\" should be from 0 to 1");
    return true;
}

static Wide get_sample(SavedLine *line, const Json *object, const char *name) {
    return get_integer(line, object, name, INT64_MIN, UINT64_MAX);
}

// No file holds this many events in earnest, and every total that a format makes then fits.
static uint64_t get_events(SavedLine *line, const Json *object) {
    uint64_t count = get_count(line, object, "count");
    if (__builtin_add_overflow(line->reader->event_total, count, &line->reader->event_total))
        line_refuse(line, "the counts add up to more than 64 bits hold");
    return count;
}

// By its middle, which stays inside it when its edges have been rounded. The lowest bucket of the
// negative ones reaches below what 64 bits hold.
static Wide read_middle(SavedLine *line, const Json *bucket) {
    const Json *low = json_get(bucket, "min"), *high = json_get(bucket, "max");
    Wide min = as_integer(line, low ? low : high, -((Wide)1 << 65), (Wide)1 << 65);
    Wide max = as_integer(line, high ? high : low, -((Wide)1 << 65), (Wide)1 << 65);
    if ((!low && !high) || min > max)
        line_refuse(line, "a bucket should have a \"min\", and a \"max\" that is no less");
    Wide middle = min + (max - min) / 2;
    return middle < INT64_MIN ? INT64_MIN : middle > UINT64_MAX ? UINT64_MAX : middle;
}

void read_buckets(SavedLine *line, const Json *list, Tally *tally) {
    bool is_settled = true;
    tally->buckets.items = arena_array(line->arena, Bucket, list->count);
    tally->buckets.capacity = list->count;
    json_each (item, list) {
        Bucket bucket = {scale_bucket_of(tally->scale, read_middle(line, item)),
                         get_events(line, item)};
        if (!bucket.count)
            continue;
        is_settled &= bucket.index < BUCKETS_PER_SIGN &&
                      (!tally->buckets.count || vec_last(&tally->buckets).index < bucket.index);
        vec_push(line->arena, &tally->buckets, bucket);
    }
    if (!is_settled)
        tally_settle(tally);
}

Tally read_tally(SavedLine *line, const Json *object, const Scale *scale) {
    const Json *sum = json_get(object, "sum");
    sum = sum ? sum : json_get(object, "total");
    if (object->kind == JSON_OBJECT)
        need(line, object, "count", JSON_NUMBER);
    Tally tally = {.count = get_events(line, object),
                   .has_sum = sum != NULL,
                   .has_min = json_find(object, "min") != NULL,
                   .has_max = json_find(object, "max") != NULL,
                   .sum = as_integer(line, sum, -LARGEST_SUM, LARGEST_SUM),
                   .min = get_sample(line, object, "min"),
                   .max = get_sample(line, object, "max"),
                   .has_rate = json_get(object, "rate") != NULL,
                   .scale = scale};
    tally.rate = tally.has_rate ? get_real(line, object, "rate") : 0;
    if (scale->kind != SCALE_NONE)
        read_buckets(line, get_array(line, object, "buckets"), &tally);
    return tally;
}

static void read_span(SavedLine *line, const Json *object, Timeline *timeline) {
    if (json_get(object, "end_tick")) {
        timeline->first = (uint64_t)get_integer(line, object, "first_tick", 0, MAX_TICKS - 1);
        timeline->end =
            (uint64_t)get_integer(line, object, "end_tick", timeline->first + 1, MAX_TICKS);
        return;
    }
    Wide step = as_integer(line, need(line, object, "step", JSON_NUMBER), HEAT_TICK, INT64_MAX);
    Wide columns =
        as_integer(line, need(line, object, "columns", JSON_NUMBER), 1, MAX_TIMELINE_COLUMNS);
    Wide end = step / HEAT_TICK * columns;
    timeline->end = (uint64_t)(end < MAX_TICKS ? end : MAX_TICKS);
}

void read_timeline(SavedLine *line, const Json *object, Tally *tally) {
    Timeline *timeline = tally->timeline = arena_new(line->arena, Timeline);
    if (tally->count && !tally->buckets.count)
        line_refuse(line, "a heat map of any events should have \"buckets\"");
    read_span(line, object, timeline);
    timeline->run = line->reader->run_count;
    TimeColumns columns = timeline_columns(timeline);
    uint64_t width = get_count(line, object, "step") / HEAT_TICK;
    timeline->origin = get_time(line, object, "start") - columns.first * HEAT_TICK;
    json_each (item, get_array(line, object, "cells")) {
        Wide column = get_integer(line, item, "column", 0, MAX_TIMELINE_COLUMNS);
        Wide tick = columns.first + column * width, value = read_middle(line, item);
        Wide band = band_of(tally->scale, value, BAND_BITS).min;
        Cell cell = {(uint64_t)tick, scale_bucket_of(tally->scale, band), get_events(line, item)};
        if (tick >= timeline->end || !tally->buckets.count)
            line_refuse(line, "a cell lies outside its heat map");
        if (cell.count)
            vec_push(line->arena, &timeline->cells, cell);
    }
    timeline_settle(timeline);
}
