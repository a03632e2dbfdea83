// What a run produces, as plain tables. Live and saved runs reach every format in these forms.
// Times are nanoseconds since the Unix epoch.
#pragma once

#include "results/model/formula.h"
#include "results/model/packed_rows.h"

typedef struct FunctionShares FunctionShares;

// One window of a query, or all of it, or one print of a block's @map.
typedef struct {
    size_t id;
    const char *query; // or the map's name
    Strings key_names; // a map has none
    const Unit *key_units;
    const PlanColumn *columns;
    size_t column_count, tally_count;
    uint64_t start, duration;
    uint64_t period; // of `every`, or 0
    Rows rows;
    // If there are any, these are all its rows, and `rows` has a copy of the first. Only a format
    // that `is_verbatim` is given them, and it reads them with result_row().
    PackedRows packed;
    uint64_t omitted;
    Rows left_out; // those of the omitted that are known: none if it is saved or packed
    // What a saved run says of all its rows, when it has only some. Otherwise null.
    const FunctionShares *functions;
    bool is_by_stack;           // some key holds a stack
    bool is_explanation;        // of explain(): see base/explanation.h
    bool is_partial;            // merged from results that `top` had cut
    bool is_inferred;           // a saved run gave no "keys" and "columns", so they are inferred
    bool is_difference;         // of two runs, by stack; the columns are before and after
    bool is_map;                // the rest are a map's
    bool is_uncleared;          // its next print will repeat these rows
    const PlanMeasure *measure; // null for plain values
    uint64_t divisor;           // of a histogram's counts; other values are already divided
    // Of a `tseries`, or else 0. Each value is then an array of (start, number), earliest first.
    uint64_t series_interval;
} Result;

// Set `result`.
typedef struct {
    const Result *result;
    Arena arena;
    Row row;
    size_t next; // 1 + the index of `row`
} RowReader;

size_t result_row_count(const Result *result);
// The row lasts until another is asked for. Past the last, this frees the reader and gives null.
const Row *result_row(RowReader *reader, size_t index);
// The loop must run to its end.
#define result_each_row(row, of)                                                                   \
    for (struct {                                                                                  \
             RowReader reader;                                                                     \
             size_t index;                                                                         \
         } walk = {{.result = (of)}, 0};                                                           \
         !walk.index;)                                                                             \
        for (const Row *row; ((row) = result_row(&walk.reader, walk.index++));)

// A map with no rows yet. Its one column is its measure, or else a sum.
Result map_result(Arena *arena, const char *name, const PlanMeasure *measure);
// Whether it holds counts, sums or histograms.
bool map_adds_up(const Result *map);
// Whether they are of one query or map.
bool results_share_source(const Result *left, const Result *right);

// These work out the values from settled tallies.
void row_evaluate(Arena *arena, const Result *result, Row *row);
void result_evaluate(Arena *arena, Result *result);
// By the first column, largest first.
void result_sort(Result *result);
// Both of those, and then keeps `top` unless 0. A map is in ascending order, and in the whole
// numbers of a block.
void result_finish(Arena *arena, Result *result, uint64_t top);
Value measure_value(const PlanMeasure *measure, const Tally *tallies, uint64_t duration);
// A map has the bars of a block.
Bars histogram_bars(Arena *arena, const Histogram *histogram, bool is_map);

typedef struct {
    const char *name;
    Value value;
    Unit unit;
} Figure;

typedef struct {
    Figure items[9];
    size_t count;
} Figures;

// What sums up a histogram or stats, in the order in which people read it. The count is first, and
// the rest are in `unit`.
Figures summary_figures(const Value *summary, Unit unit);
// One of those by name, or null.
Value summary_figure(const Value *summary, const char *name);

typedef struct {
    const char *name;
    Unit unit;
    bool is_number;
    size_t width; // a guess at first; a format that aligns widens it
} TraceColumn;

typedef struct {
    size_t id;
    const char *query;
    VEC(TraceColumn) columns;
    uint64_t event_count; // so far
} Trace;

// Whose an event is, and when it ran, whatever its columns are.
typedef struct {
    uint32_t pid, tid;
    const char *comm;
    uint64_t end;   // its time to the nanosecond, or earlier if it was noticed late
    bool is_queued; // it is a server's request, which waited before its thread read it
    uint64_t queue;
} EventPlace;

typedef struct {
    Trace *trace;
    uint64_t time;
    const Value *values;
    const EventPlace *place; // null unless the run is saved, or is written as a timeline
} Event;

bool is_latency_column(const char *name, Unit unit);
// An index, or NONE.
int trace_latency_column(const Trace *trace);

// What the command line adds to a program.
typedef struct {
    const char *target; // as its flag was written, or "none"; null where a run does not say
    PlanParams params;
} RunSettings;

// Of the command of -c.
typedef struct {
    bool has_ended;  // by itself, which ended the run
    int exit_status; // as a shell gives it
} JobEnd;

static inline bool job_has_failed(JobEnd job) {
    return job.has_ended && job.exit_status != 0;
}

// One of the runs that a merged one holds.
typedef struct {
    const char *id;
    uint64_t duration;
    JobEnd job;
} RunPart;

typedef VEC(RunPart) RunParts;

typedef struct {
    const char *host, *kernel, *program;
    uint64_t start;
    const char *version; // of useq
    Strings hosts;       // that a merged run joins; otherwise empty
    bool is_of_blocks;   // so its JSON is bpftrace's, unless it is saved
    const char *id;      // tells it from another that started in the same second; may be null
    RunSettings settings;
    RunParts parts;
} RunStart;

enum { LOSS_KINDS = 5 };

typedef struct {
    union {
        struct {
            uint64_t events, keys, stacks, probes, unpaired;
        };
        uint64_t counts[LOSS_KINDS];
    };
    bool probes_are_unknown;
    bool is_end_missing; // from a saved run that was cut short, so there may have been more
    Strings advice;      // each cause, and what mends it
} Losses;

typedef struct {
    uint64_t duration;
    Losses lost;
    JobEnd job;
} RunEnd;
