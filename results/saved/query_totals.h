// The windows and runs of one query, added up by key.
#pragma once

#include "results/model/entry.h"
#include "results/model/totals.h"

// A zeroed one is empty.
typedef struct {
    Result layout; // of the first result that had rows, with the times and `omitted` of them all
    Totals totals;
    size_t result_count, cut_count;
} QueryTotals;

typedef struct {
    // What a result's amounts count for in a rate: 1 / the seconds that its host was traced.
    double rate_weight;
    uint64_t origin; // of the time axis that heat maps share; 0 leaves their cells out
    // Gives a row's new key. Null keeps the keys.
    Value (*rekey)(Arena *arena, const Value *key);
    bool adds_total, drops_rows; // the total is a row with an empty key
} Blend;

// Whether the rows of two results can be added up. One that has none fits any.
bool results_are_alike(const Result *left, const Result *right);
// What `result` points to, but for its rows, must last.
void query_totals_add(Arena *arena, QueryTotals *pool, const Result *result, const Blend *blend);
// With its rows worked out, but not sorted. `duration` is the time that they count as covering.
// A column with no formula is null where several rows went into it, unless it `takes_means`.
Result query_totals_result(Arena *arena, QueryTotals *pool, uint64_t duration, double rate_divisor,
                           bool takes_means);

// Turns the maps of blocks that count or measure into results, one for each map and run, and hands
// everything else on. Set the first three.
typedef struct {
    Listener *listener;
    void *context;
    Arena *lasting;
    Arena arena;
    VEC(struct HeldMap *) maps;
    Table layouts;
    uint64_t start;
} MapConverter;

Listener map_converter_add;
