// The parts of the Prometheus format.
#pragma once

#include "results/formats/output.h"
#include "results/model/totals.h"

typedef enum { METRIC_COUNTER, METRIC_GAUGE, METRIC_SUMMARY, METRIC_HISTOGRAM } MetricType;

// node_exporter refuses two files that describe one name differently, so `help` never depends on
// the program.
typedef struct {
    const char *name;
    MetricType type;
    const char *help;
} Metric;

// One series, or all those of one histogram or summary.
typedef struct {
    Metric metric;
    const char *labels;
    Strings lines; // each is a suffix of the name, then any more labels, `}`, a space and a value
} MetricSample;

// Set `arena`; the rest starts zeroed.
typedef struct {
    Arena *arena;
    VEC(MetricSample) samples;
} Samples;

// ---- Names and numbers

// Any text as lower-case words with `_` between them. Operators become words too.
const char *prom_words(Arena *arena, const char *text);
// "useq_", the words, the unit, and what the type asks for.
const char *prom_name(Arena *arena, const char *words, Unit unit, MetricType type);
// In base units. Null is NaN.
const char *prom_number(Arena *arena, const Value *number, Unit unit);
// `labels` and one more. Each has a comma before it.
const char *prom_label(Arena *arena, const char *labels, const char *name, const char *value);
// `labels` and one more for each key. Those past `names` are key1, key2 and so on, with no unit.
const char *prom_key_labels(Arena *arena, const char *labels, const Strings *names,
                            const Unit *units, const Value *key);

// ---- Samples

// A gauge, named after `words` and the unit. Adds nothing for what is not a number.
void prom_add_gauge(Samples *samples, const char *words, const char *help, const char *labels,
                    Value value, Unit unit);
void prom_add_number(Samples *samples, Metric metric, const char *labels, Value value, Unit unit);
// Groups them by name, leaves out any series that is already there, and gives each `labels` too.
void prom_write(Text *text, const Samples *samples, const char *labels);

// What adds up of one query or map.
typedef struct {
    Arena arena; // of the totals
    Totals totals;
    bool *has_fallen;   // for each column: its sum was below zero in some window
    uint64_t forgotten; // idle keys
} QueryCounters;

// What the last window alone tells.
void prom_add_window(Samples *samples, const Result *result);
void prom_add_totals(Samples *samples, const QueryCounters *counters);
// One that does not add up.
void prom_add_map(Samples *samples, const Result *map);
// The gauges that the next entry of this kind and name replaces, by asking with `empties`.
Samples *prom_gauge_set(Page *page, const char *kind, const char *name, bool empties);
void prom_add_use(Page *page, const UseReport *report);
void prom_add_check(Page *page, const CheckResult *check);
void prom_add_finding(Page *page, const Finding *finding);
void prom_add_table(Page *page, const ResultTable *table);
