// The Prometheus format. It keeps the present state of a run, and writes all of it each time.
#include "results/formats/prom/prom.h"

#include <string.h>

#include "base/named_list.h"
#include "base/numbers.h"
#include "results/model/plain.h"

// A run may last for months, with keys such as `pid` that never come again.
enum { MAX_KEYS = 10000 };

// Gauges that the next entry of their kind replaces.
typedef struct {
    const char *name;
    Arena arena;
    Samples samples;
} GaugeSet;

typedef struct {
    VEC(QueryCounters *) counters, shown; // the second have had rows
    NAMED_LIST(GaugeSet) gauge_sets;
} State;

static State *state_of(Page *page) {
    if (!page->memory)
        page->memory = arena_new(page->lasting, State);
    return page->memory;
}

static void free_arena(void *arena) {
    arena_free(arena);
}

Samples *prom_gauge_set(Page *page, const char *kind, const char *name, bool empties) {
    State *state = state_of(page);
    name = arena_printf(page->scratch, "%s %s", kind, name);
    GaugeSet *set = named_list_item(page->lasting, &state->gauge_sets, name);
    if (!set->samples.arena)
        arena_on_free(page->lasting, free_arena, &set->arena);
    if (!set->samples.arena || empties) {
        arena_free(&set->arena);
        set->samples = (Samples){.arena = &set->arena};
    }
    return &set->samples;
}

static QueryCounters *find_counters(Page *page, const Result *result) {
    State *state = state_of(page);
    vec_each (counters, &state->counters)
        if (results_share_source(&(*counters)->totals.shape, result))
            return *counters;
    QueryCounters *counters = arena_new(page->lasting, QueryCounters);
    arena_on_free(page->lasting, free_arena, &counters->arena);
    vec_push(page->lasting, &state->counters, counters);
    return counters;
}

// Keys whose labels read the same are one series.
static Value plain_key(Arena *arena, const Value *key) {
    Value plain = *key;
    plain.list.items = arena_copy(arena, key->list.items, key->list.count * sizeof(Value));
    for (Value *item = plain.list.items; item < plain.list.items + plain.list.count; item++)
        if (!value_is_number(item))
            *item = string_value(plain_text(arena, item));
    return plain;
}

static void add_to_counters(Page *page, const Result *result) {
    QueryCounters *counters = find_counters(page, result);
    totals_add(&counters->arena, &counters->totals, result,
               &(TotalsOptions){plain_key, .keeps_deleted_keys = true});
    const Rows *rows = &result->rows, *left_out = &result->left_out;
    size_t column_count = counters->totals.shape.column_count;
    if (!counters->has_fallen && rows->count) {
        counters->has_fallen = arena_array(page->lasting, bool, column_count);
        vec_push(page->lasting, &state_of(page)->shown, counters);
    }
    // A counter must never fall, so a sum that has done so is a gauge from then on.
    for (size_t i = 0; counters->has_fallen && i < rows->count + left_out->count; i++) {
        const Row *row = i < rows->count ? &rows->items[i] : &left_out->items[i - rows->count];
        for (size_t column = 0; column < column_count; column++)
            counters->has_fallen[column] |= value_figure(&row->values[column]) < 0;
    }
    counters->forgotten += totals_forget_idle_keys(&counters->arena, &counters->totals, MAX_KEYS);
}

static void add_result(Page *page, const Result *result) {
    add_to_counters(page, result);
    prom_add_window(prom_gauge_set(page, "query", result->query, true), result);
}

static void add_map(Page *page, const Result *map) {
    if (map_adds_up(map))
        add_to_counters(page, map);
    else
        prom_add_map(prom_gauge_set(page, "map", map->query, true), map);
}

static void add_losses(Page *page, const Losses *lost) {
    static const Metric metric = {"useq_lost_total", METRIC_COUNTER,
                                  "What useq could not keep, since it started."};
    Samples *samples = prom_gauge_set(page, "lost", "", true);
    Figures figures = losses_figures(lost);
    vec_each (figure, &figures)
        prom_add_number(samples, metric, prom_label(samples->arena, "", "kind", figure->name),
                        figure->value, UNIT_NONE);
}

static void add_start(Page *page, const RunStart *start) {
    Samples *samples = prom_gauge_set(page, "run", "", true);
    const char *labels = prom_label(samples->arena, "", "host", start->host);
    labels = prom_label(samples->arena, labels, "kernel", start->kernel);
    prom_add_gauge(samples, "run_info", "Where useq ran.", labels, integer_value(1), UNIT_NONE);
    prom_add_gauge(samples, "run_start_time", "When useq started, since the Unix epoch.", "",
                   integer_value(start->start - start->start % NANOSECONDS_PER_SECOND),
                   UNIT_DURATION);
}

static void add_end(Page *page, const RunEnd *end) {
    add_losses(page, &end->lost);
}

// node_exporter joins all the files of a folder, so each one's series bear its name.
static const char *run_label(Page *page) {
    if (!page->path)
        return "";
    const char *name = basename(page->path);
    size_t length = strlen(name) - (ends_with(name, ".prom") ? strlen(".prom") : 0);
    return prom_label(page->scratch, "", "run", arena_strndup(page->scratch, name, length));
}

static void add_snapshot(Page *page) {
    State *state = state_of(page);
    Samples all = {.arena = page->scratch};
    vec_each (counters, &state->shown)
        prom_add_totals(&all, *counters);
    vec_each (gauge_set, &state->gauge_sets)
        vec_each (sample, &(*gauge_set)->samples.samples)
            vec_push(page->scratch, &all.samples, *sample);
    prom_write(page->text, &all, run_label(page));
}

const OutputFormat prom_format = {
    .name = "prom",
    .endings = {".prom"},
    .frames_every_run = true,
    .start = add_start,
    .end = add_end,
    .result = add_result,
    .map = add_map,
    .use = prom_add_use,
    .check = prom_add_check,
    .finding = prom_add_finding,
    .table = prom_add_table,
    .losses = add_losses,
    .snapshot = add_snapshot,
};
