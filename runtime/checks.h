// Judges a check's rows, window by window, and gives one verdict for each at the end.
#pragma once

#include "results/model/key_table.h"
#include "runtime/output/publisher.h"

// Set `query`; the rest starts zeroed.
typedef struct {
    const PlanQuery *query;
    Arena arena;
    KeyTable by_key;
    VEC(struct CheckRow *) rows;
    const Unit *key_units;
    uint64_t windows;
    Value value_of_none; // what a row with no events would measure
    bool has_failed;
} Judge;

// `is_cut_short` is for a last window that is shorter than those before it.
void judge_window(Judge *judge, const Result *result, bool is_cut_short, bool is_last);
// Before that: puts unfinished events into the rows that they are sure to fail, and doubts the rows
// that they could.
void judge_unfinished(Judge *judge, Arena *arena, Result *result, const Rows *unfinished);
// Likewise: doubts each row whose verdict would differ in `other`, which takes incomplete stacks to
// have passed their tests.
void judge_both_ways(Judge *judge, Result *result, const Result *other);
// Says why a row of the coming window cannot pass. The key is a tuple.
void judge_doubt(Judge *judge, const Value *key, const char *reason);

typedef struct {
    size_t rows[CHECK_UNKNOWN + 1]; // by status
} Score;

// Why no row can pass.
typedef struct {
    enum { DOUBT_NONE, DOUBT_MISSED_EVENTS, DOUBT_UNSEEN_EVENTS, DOUBT_EARLY_END } kind;
    const char *reason;
} Doubt;

void judge_publish(Judge *judge, Doubt doubt, Publisher *out, Score *score);
// 0, 2 or 3.
int score_status(const Score *score);
