// What a run produces, as plain tables. Live and saved runs reach every format in these forms.
// Times are nanoseconds since the Unix epoch.
#pragma once

#include "results/model/formula.h"
#include "results/model/value.h"

typedef struct {
    Value key; // a tuple, perhaps empty
    uint64_t updates;
    Tally *tallies;  // one for each accumulator
    Value *values;   // one for each column; a map has one
    bool is_partial; // merged from results of which `top` may have cut this row from some
} Row;

typedef VEC(Row) Rows;

// One window of a query, or all of it.
typedef struct {
    size_t id;
    const char *query;
    Strings key_names;
    const Unit *key_units;
    const PlanColumn *columns;
    size_t column_count, tally_count;
    uint64_t start, duration;
    uint64_t period; // of `every`, or 0
    Rows rows;
    uint64_t omitted;
    Rows left_out;       // those of the omitted that are known: a saved run has none
    bool is_by_stack;    // some key holds a stack
    bool is_partial;     // merged from results that `top` had cut
    bool guesses_events; // a saved run did not give its rows' `updates`
    bool is_difference;  // of two runs, by stack; the columns are before and after
} Result;

// Works out the rows' values from their settled tallies.
void result_evaluate(Arena *arena, Result *result);
// By the first column, largest first.
void result_sort(Result *result);
// Both of those, and then keeps `top` unless 0.
void result_finish(Arena *arena, Result *result, uint64_t top);
Value measure_value(const PlanMeasure *measure, const Tally *tallies, uint64_t duration);
// With no rows, and its own copy of what a map makes up. A query's texts outlast its windows.
Result result_shape(Arena *arena, const Result *result);

typedef struct {
    const char *name;
    Value value;
} Figure;

enum { MAX_FIGURES = 9 };

// What sums up a histogram or stats, in the order in which people read it; the count is first.
size_t summary_figures(const Value *summary, Figure figures[MAX_FIGURES]);

// A block's @map.
typedef struct {
    const char *name;
    const PlanMeasure *measure; // null for plain values
    Rows rows;
    uint64_t divisor; // of a histogram's counts; other values are already divided
    uint64_t omitted; // rows that print() was told to leave out
    Rows left_out;    // as in a Result
    bool is_by_stack;
    bool is_spent; // no later print of the map will repeat these rows
} MapResult;

// As result_finish(), but in ascending order, and in the whole numbers of a block.
void map_result_finish(Arena *arena, MapResult *map, uint64_t top);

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

typedef struct {
    Trace *trace;
    uint64_t time;
    const Value *values;
} Event;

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

typedef struct {
    uint64_t events, keys, stacks, probes, unpaired;
    bool probes_are_unknown;
    bool is_end_missing; // from a saved run that was cut short, so there may have been more
    Strings advice;      // each cause, and what mends it
} Losses;

typedef struct {
    uint64_t duration;
    Losses lost;
    JobEnd job;
} RunEnd;
