// Queries and maps as metrics. What adds up counts from the start of the run, and the rest are
// gauges of the last window.
#include <string.h>

#include "base/numbers.h"
#include "results/formats/prom/prom.h"

// The edges of a histogram are those of its bars, and never depend on its values: only buckets
// that every host has can be added up.
#define SHORTEST_DURATION 63
#define LONGEST_DURATION (1024 * NANOSECONDS_PER_SECOND)
#define LARGEST_AMOUNT (1ULL << 40)

typedef enum {
    PART_COUNT,
    PART_SUM,
    PART_NET,
    PART_AVG,
    PART_HIST,
    PART_LHIST,
    PART_MIN,
    PART_MAX,
    PART_OTHER,
    PART_KINDS
} Part;

static const struct {
    MetricType type;
    const char *word; // follows the name of what is measured
    const char *help;
} parts[PART_KINDS] = {
    [PART_COUNT] = {METRIC_COUNTER, "_events", "Events since useq started."},
    [PART_SUM] = {METRIC_COUNTER, "", "The sum of a value since useq started."},
    [PART_NET] = {METRIC_GAUGE, "_net",
                  "The sum, since useq started, of a value that can be negative."},
    [PART_AVG] = {METRIC_SUMMARY, "_avg", "The sum and the number of values since useq started."},
    [PART_HIST] = {METRIC_HISTOGRAM, "", "Values since useq started, in doubling buckets."},
    [PART_LHIST] = {METRIC_HISTOGRAM, "_linear", "Values since useq started, in even buckets."},
    [PART_MIN] = {METRIC_GAUGE, "_min", "The least value in the last window."},
    [PART_MAX] = {METRIC_GAUGE, "_max", "The greatest value in the last window."},
    [PART_OTHER] = {METRIC_GAUGE, "", "A figure of the last window."},
};

// The first subject, without the paths in it, which differ from host to host.
static const char *subject_words(Arena *arena, const char *query) {
    Text subject = {0};
    text_add(&subject, *query == '@' ? "map " : "");
    for (const char *part = query; *part && *part != ' ';) {
        size_t length = strcspn(part, ":, ");
        for (size_t i = 0; !memchr(part, '/', length) && i < length; i++)
            text_append(&subject, strchr("*-+", part[i]) ? " " : part + i, 1);
        text_add_char(&subject, ' ');
        part += length + (part[length] == ':' || part[length] == ',');
    }
    return prom_words(arena, text_finish(&subject, arena));
}

// Of "quantile(f(x, y), 0.9)", "f(x, y)".
static const char *first_argument(Arena *arena, const char *open) {
    const char *end = open + 1;
    bool is_quoted = false;
    for (int depth = 0; *end && (depth || is_quoted || !strchr(",)", *end)); end++) {
        is_quoted ^= *end == '"' && end[-1] != '\\';
        depth += is_quoted ? 0 : (*end == '(') - (*end == ')');
    }
    return arena_strndup(arena, open + 1, (size_t)(end - open - 1));
}

typedef struct {
    Samples *samples;
    const char *subject;
    Table meanings; // by name
} MetricNaming;

// A counter of what a rate counts has no "per second".
static Unit unit_of(const PlanColumn *column, Part part) {
    Unit unit = column->unit;
    if (formula_is_measure(column->formula, MEASURE_RATE))
        unit.seconds++;
    return part == PART_COUNT ? UNIT_NONE : unit;
}

// Two measures of one value, such as p50 and p99, share a name, and so print once.
static Metric metric_of(MetricNaming *naming, const PlanColumn *column, Part part) {
    Arena *arena = naming->samples->arena;
    const char *open = part == PART_OTHER ? NULL : strchr(column->name, '(');
    const char *meaning = open ? first_argument(arena, open) : column->name;
    // The subject already names a map, and the unit a size that is called `bytes`.
    bool is_said = *meaning == '@' || (equal(meaning, "bytes") && unit_of(column, part).bytes);
    const char *own = is_said ? "" : prom_words(arena, meaning);
    bool has_word = open || part == PART_NET ||
                    (formula_is_measure(column->formula, MEASURE_STATS) && part != PART_AVG);
    const char *stem = arena_printf(arena, "%s%s%s%s", naming->subject, *own ? "_" : "", own,
                                    has_word ? parts[part].word : "");
    meaning = part == PART_LHIST ? column->name : meaning;
    meaning = arena_printf(arena, "%d %s", part, meaning);
    const char *words = stem;
    for (int number = 2;; number++) {
        const char *name = prom_name(arena, words, unit_of(column, part), parts[part].type);
        const char *known = table_get(&naming->meanings, name);
        if (!known || equal(known, meaning)) {
            table_set(arena, &naming->meanings, name, meaning);
            return (Metric){name, parts[part].type, parts[part].help};
        }
        words = arena_printf(arena, "%s_%d", stem, number);
    }
}

static const char **labels_of_rows(Arena *arena, const Result *result) {
    const char *query = *result->query == '@' ? "" : prom_label(arena, "", "query", result->query);
    const char **labels = arena_array(arena, const char *, result->rows.count);
    for (size_t i = 0; i < result->rows.count; i++)
        labels[i] = prom_key_labels(arena, query, &result->key_names, result->key_units,
                                    &result->rows.items[i].key);
    return labels;
}

// PART_OTHER for a column with nothing that adds up.
static Part cumulative_part(const PlanColumn *column) {
    if (column->formula->kind != FORMULA_MEASURE)
        return PART_OTHER;
    switch (column->formula->measure.kind) {
    case MEASURE_COUNT:
        return PART_COUNT;
    case MEASURE_RATE:
    case MEASURE_SUM:
        return PART_SUM;
    case MEASURE_AVG:
    case MEASURE_STATS:
        return PART_AVG;
    case MEASURE_HIST:
    case MEASURE_HEATMAP:
    case MEASURE_QUANTILE:
        return PART_HIST;
    case MEASURE_LHIST:
        return PART_LHIST;
    default:
        return PART_OTHER;
    }
}

static void add_gauges(MetricNaming *naming, const Result *result, const char **labels,
                       size_t index, Part part) {
    const PlanColumn *column = &result->columns[index];
    Metric metric = metric_of(naming, column, part);
    for (size_t i = 0; i < result->rows.count; i++) {
        Value value = result->rows.items[i].values[index];
        if (value.kind == VALUE_STATS && value.histogram.tally->count)
            value = integer_value(part == PART_MIN ? value.histogram.tally->min
                                                   : value.histogram.tally->max);
        prom_add_number(naming->samples, metric, labels[i], value, column->unit);
    }
}

void prom_add_window(Samples *samples, const Result *result) {
    MetricNaming naming = {samples, .subject = subject_words(samples->arena, result->query)};
    const char **labels = labels_of_rows(samples->arena, result);
    for (size_t i = 0; i < result->column_count; i++) {
        const PlanColumn *column = &result->columns[i];
        if (formula_is_measure(column->formula, MEASURE_MIN) ||
            formula_is_measure(column->formula, MEASURE_STATS))
            add_gauges(&naming, result, labels, i, PART_MIN);
        if (formula_is_measure(column->formula, MEASURE_MAX) ||
            formula_is_measure(column->formula, MEASURE_STATS))
            add_gauges(&naming, result, labels, i, PART_MAX);
        else if (!formula_is_measure(column->formula, MEASURE_MIN) &&
                 cumulative_part(column) == PART_OTHER)
            add_gauges(&naming, result, labels, i, PART_OTHER);
    }
}

static void add_line(Arena *arena, MetricSample *sample, const char *start, Value value,
                     Unit unit) {
    vec_push(arena, &sample->lines,
             arena_printf(arena, "%s} %s", start, prom_number(arena, &value, unit)));
}

// A bar leaves out its upper edge and `le` takes it in, so `le` is one less. Returns the count.
static Wide add_buckets(Arena *arena, MetricSample *sample, const Tally *tally, Unit unit) {
    const Scale *scale = tally->scale;
    bool is_linear = scale->kind == SCALE_LINEAR, is_duration = scale->kind == SCALE_DURATION;
    Wide edge = is_linear ? (Wide)scale->low - 1 : is_duration ? SHORTEST_DURATION : 0;
    Wide end = is_linear ? scale->high : (Wide)(is_duration ? LONGEST_DURATION : LARGEST_AMOUNT);
    Wide count = 0;
    size_t next = 0;
    const Bucket *buckets = tally->buckets.items;
    for (; edge < end; edge = scale_bar_of(scale, edge + 1).max) {
        while (next < tally->buckets.count &&
               scale_bucket_range(scale, buckets[next].index).max <= edge)
            count += buckets[next++].count;
        Value le = integer_value(edge);
        add_line(arena, sample,
                 arena_printf(arena, "_bucket,le=\"%s\"", prom_number(arena, &le, unit)),
                 integer_value(count), UNIT_NONE);
        if (is_linear && edge + 1 == end)
            break;
    }
    // An event whose bucket was lost is not one above the last edge.
    while (next < tally->buckets.count)
        count += buckets[next++].count;
    add_line(arena, sample, "_bucket,le=\"+Inf\"", integer_value(count), UNIT_NONE);
    return count;
}

static void add_total(Samples *samples, Metric metric, const char *labels, const Row *row,
                      const PlanColumn *column, Part part) {
    Arena *arena = samples->arena;
    const PlanMeasure *measure = &column->formula->measure;
    const Tally *tally = &row->tallies[measure->accumulator];
    Unit unit = unit_of(column, part);
    if (part == PART_COUNT || part == PART_SUM || part == PART_NET) {
        prom_add_number(samples, metric, labels,
                        integer_value(part == PART_COUNT ? tally->count : tally->sum), unit);
        return;
    }
    MetricSample sample = {metric, .labels = labels};
    Wide count = part == PART_AVG ? tally->count : add_buckets(arena, &sample, tally, unit);
    if (!tally->has_sum && part == PART_LHIST && measure->fine_accumulator != NONE)
        tally = &row->tallies[measure->fine_accumulator];
    add_line(arena, &sample, "_sum", tally->has_sum ? integer_value(tally->sum) : NULL_VALUE, unit);
    add_line(arena, &sample, "_count", integer_value(count), UNIT_NONE);
    vec_push(arena, &samples->samples, sample);
}

void prom_add_totals(Samples *samples, const QueryCounters *counters) {
    Arena *arena = samples->arena;
    Result result = totals_exact_result(arena, &counters->totals);
    MetricNaming naming = {samples, .subject = subject_words(arena, result.query)};
    const char **labels = labels_of_rows(arena, &result);
    for (size_t i = 0; result.rows.count && i < result.column_count; i++) {
        const PlanColumn *column = &result.columns[i];
        Part part = cumulative_part(column);
        if (part == PART_OTHER)
            continue;
        if (formula_is_measure(column->formula, MEASURE_RATE) &&
            !result.rows.items[0].tallies[column->formula->measure.accumulator].has_sum)
            part = PART_COUNT;
        part = part == PART_SUM && counters->has_fallen[i] ? PART_NET : part;
        Metric metric = metric_of(&naming, column, part);
        for (size_t row = 0; row < result.rows.count; row++)
            add_total(samples, metric, labels[row], &result.rows.items[row], column, part);
    }
    const char *query = prom_label(arena, "", "query", result.query);
    if (result.omitted || result.is_partial)
        prom_add_gauge(samples, "query_omitted_keys", "Keys that top keeps out of the totals.",
                       query, integer_value(result.omitted), UNIT_NONE);
    if (counters->forgotten)
        prom_add_number(samples,
                        (Metric){"useq_query_forgotten_keys_total", METRIC_COUNTER,
                                 "Idle keys whose totals were dropped to bound memory."},
                        query, integer_value(counters->forgotten), UNIT_NONE);
}

void prom_add_map(Samples *samples, const Result *map) {
    static const char help[] = "A map as it last printed.";
    Arena *arena = samples->arena;
    const char *words = subject_words(arena, map->query);
    vec_each (row, &map->rows) {
        const char *labels = prom_key_labels(arena, "", &(Strings){0}, NULL, &row->key);
        const Value *value = row->values;
        prom_add_gauge(samples, words, help, labels, *value, UNIT_NONE);
        for (size_t i = 0; value->kind == VALUE_RECORD && i < value->list.count; i++)
            prom_add_gauge(
                samples,
                arena_printf(arena, "%s_%s", words, prom_words(arena, value->list.names[i])), help,
                labels, value->list.items[i], UNIT_NONE);
    }
}
