// A check passes only on evidence. Whatever leaves room for doubt makes it unknown.
#include "runtime/checks.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// One key's record so far.
typedef struct CheckRow {
    const PlanGoal *goal;
    Value key, worst;
    uint64_t windows, passes, failures;
    const char *doubt;    // about some window, which no other can make up for
    const char *shortage; // why a window that looked fine proved nothing
    bool has_failed_before_last, counts_unfinished;
    CheckStatus status;
} CheckRow;

static bool is_floor(const PlanGoal *goal) {
    return goal->comparison == COMPARE_ABOVE || goal->comparison == COMPARE_AT_LEAST;
}

static bool is_ceiling(const PlanGoal *goal) {
    return goal->comparison == COMPARE_BELOW || goal->comparison == COMPARE_AT_MAX;
}

// A limit such as 1% is a double, and must equal one event in a hundred.
static int compare_with_limit(const PlanGoal *goal, const Value *value) {
    long double amount = value_as_real(value), limit = goal->limit;
    if (value->kind == VALUE_REAL) {
        amount = (double)amount;
        limit = (double)limit;
    }
    return COMPARE(amount, limit);
}

static bool holds(const PlanGoal *goal, const Value *value) {
    int order = compare_with_limit(goal, value);
    const bool outcomes[] = {[COMPARE_EQUAL] = order == 0, [COMPARE_NOT_EQUAL] = order != 0,
                             [COMPARE_BELOW] = order < 0,  [COMPARE_AT_MAX] = order <= 0,
                             [COMPARE_ABOVE] = order > 0,  [COMPARE_AT_LEAST] = order >= 0};
    return outcomes[goal->comparison];
}

// Larger is worse.
static long double badness(const PlanGoal *goal, const Value *value) {
    if (!value_is_number(value))
        return -INFINITY;
    long double excess = value_as_real(value) - goal->limit;
    if (is_floor(goal) || is_ceiling(goal))
        return is_floor(goal) ? -excess : excess;
    return goal->comparison == COMPARE_EQUAL ? fabsl(excess) : -fabsl(excess);
}

static CheckRow *check_row_of(Judge *judge, const Value *key) {
    KeyEntry *entry = key_table_entry(&judge->arena, &judge->by_key, key);
    if (!entry->value) {
        CheckRow *state = entry->value = arena_new(&judge->arena, CheckRow);
        *state =
            (CheckRow){judge->query->goal, value_copy(&judge->arena, key), .worst = NULL_VALUE};
        entry->key = &state->key;
        vec_push(&judge->arena, &judge->rows, state);
    }
    return entry->value;
}

// A percentile means something once one event can lie beyond it: p99 needs 100.
static uint64_t events_needed(double quantile) {
    double tail = quantile < 0.5 ? quantile : 1 - quantile;
    return tail > 0 ? (uint64_t)ceil(1 / tail * (1 - 1e-9)) : 1;
}

static const PlanMeasure *starved_percentile(const Formula *formula, const Tally *tallies) {
    if (formula->left) {
        const PlanMeasure *left = starved_percentile(formula->left, tallies);
        return left ? left : starved_percentile(formula->right, tallies);
    }
    const PlanMeasure *measure = &formula->measure;
    return formula->kind == FORMULA_MEASURE && measure->kind == MEASURE_QUANTILE &&
                   tallies[measure->accumulator].count < events_needed(measure->quantile)
               ? measure
               : NULL;
}

// A percentile is known only to its bucket, which may lie across the limit.
static bool is_too_close(const PlanGoal *goal, const Formula *formula, const Row *row) {
    if (formula->kind != FORMULA_MEASURE || formula->measure.kind != MEASURE_QUANTILE)
        return false;
    const Tally *tally = &row->tallies[formula->measure.accumulator];
    Range range =
        scale_bucket_range(tally->scale, scale_bucket_of(tally->scale, row->values->integer));
    Value low = integer_value(range.min > tally->min ? range.min : tally->min);
    Value high = integer_value(range.max < tally->max ? range.max : tally->max);
    if (is_floor(goal) || is_ceiling(goal))
        return holds(goal, &low) != holds(goal, &high);
    return compare_with_limit(goal, &low) != compare_with_limit(goal, &high);
}

static bool grows_with_time(const Formula *formula) {
    MeasureKind kind = formula->measure.kind;
    return formula->kind == FORMULA_MEASURE &&
           (kind == MEASURE_COUNT || kind == MEASURE_SUM || kind == MEASURE_RATE);
}

static void record(CheckRow *state, const Value *value) {
    const PlanGoal *goal = state->goal;
    bool has_passed = holds(goal, value);
    if ((!has_passed && !state->failures) || badness(goal, value) > badness(goal, &state->worst))
        state->worst = *value;
    state->passes += has_passed;
    state->failures += !has_passed;
}

static void note_unjudged(CheckRow *state, const Value *value) {
    if (!state->failures && badness(state->goal, value) > badness(state->goal, &state->worst))
        state->worst = *value;
}

static void judge_row(Judge *judge, const Formula *formula, const Row *row, bool is_cut_short,
                      bool is_last) {
    const PlanGoal *goal = judge->query->goal;
    const Value *value = row->values;
    CheckRow *state = check_row_of(judge, &row->key);
    state->windows += !is_cut_short;
    if (!value_is_number(value))
        return;
    const PlanMeasure *starved = starved_percentile(formula, row->tallies);
    if (starved) {
        // A thin window with nothing past the limit takes nothing from a full one that passes.
        const char **reason = holds(goal, value) ? &state->shortage : &state->doubt;
        uint64_t count = row->tallies[starved->accumulator].count;
        if (!*reason)
            *reason = arena_printf(&judge->arena, "p%g needs %" PRIu64 " events, and %s %" PRIu64,
                                   starved->quantile * 100, events_needed(starved->quantile),
                                   judge->query->every ? "a window had" : "had", count);
        note_unjudged(state, value);
    } else if (is_too_close(goal, formula, row)) {
        state->doubt = "too close to the limit to tell: a percentile is accurate to 2%";
        note_unjudged(state, value);
    } else if (!is_cut_short || !is_floor(goal) || !grows_with_time(formula) ||
               holds(goal, value)) {
        record(state, value);
    }
    state->has_failed_before_last |= state->failures && !is_last;
    judge->has_failed |= state->failures > 0;
}

// Whether the value would still fail however much further it moved that way.
static bool stays_failed(const PlanGoal *goal, const Value *value, Trend trend) {
    int order = compare_with_limit(goal, value);
    return goal->comparison != COMPARE_NOT_EQUAL &&
           ((trend == TREND_RISING && order >= 0 && !is_floor(goal)) ||
            (trend == TREND_FALLING && order <= 0 && !is_ceiling(goal)));
}

static bool is_past_limit(const PlanGoal *goal, const Row *row) {
    return row && value_is_number(row->values) && !holds(goal, row->values);
}

// The row of one key as it would be if these unfinished events had ended. `finished` may be null.
static Row with_unfinished(Arena *arena, const Result *result, Value key, const Tally *unfinished,
                           const Row *finished) {
    Row row = {key, .tallies = tallies_emptied(arena, unfinished, result->tally_count)};
    for (size_t i = 0; i < result->tally_count; i++) {
        tally_merge(arena, &row.tallies[i], &unfinished[i]);
        if (finished)
            tally_merge(arena, &row.tallies[i], &finished->tallies[i]);
        tally_settle(&row.tallies[i]);
    }
    row_evaluate(arena, result, &row);
    return row;
}

void judge_unfinished(Judge *judge, Arena *arena, Result *result, const Rows *unfinished) {
    const PlanGoal *goal = judge->query->goal;
    if (!unfinished->count ||
        (is_floor(goal) && grows_with_time(judge->query->columns.items[0].formula)))
        return;
    KeyTable by_key = {0};
    vec_each (row, &result->rows)
        key_table_entry(arena, &by_key, &row->key)->value = row;
    Rows added = {0};
    vec_each (row, unfinished) {
        Row *finished = key_table_find(&by_key, &row->key);
        if (is_past_limit(goal, finished))
            continue;
        // The second set of tallies also has the events that may belong, depending on how they end.
        Row certain = with_unfinished(arena, result, row->key, row->tallies, finished);
        Row possible =
            with_unfinished(arena, result, row->key, row->tallies + result->tally_count, finished);
        if (is_past_limit(goal, &certain) && stays_failed(goal, certain.values, goal->trend)) {
            check_row_of(judge, &row->key)->counts_unfinished = true;
            if (finished)
                *finished = certain;
            else
                vec_push(arena, &added, certain);
        } else if (is_past_limit(goal, &certain) || is_past_limit(goal, &possible)) {
            judge_doubt(judge, &row->key, "work that was still unfinished could fail it");
        }
    }
    vec_each (row, &added)
        vec_push(arena, &result->rows, *row);
}

void judge_both_ways(Judge *judge, Result *result, const Result *other) {
    static const char REASON[] = "it depends on stacks that lack frames or names";
    const PlanGoal *goal = judge->query->goal;
    Arena scratch = {0};
    KeyTable others = {0}, own = {0};
    vec_each (row, &other->rows)
        key_table_entry(&scratch, &others, &row->key)->value = row;
    vec_each (row, &result->rows) {
        const Row *twin = key_table_find(&others, &row->key);
        key_table_entry(&scratch, &own, &row->key)->value = row;
        if (is_past_limit(goal, row) == is_past_limit(goal, twin))
            continue;
        judge_doubt(judge, &row->key, REASON);
        // A row with no value is not judged, and a failure would outweigh the doubt.
        if (is_past_limit(goal, row))
            *row->values = NULL_VALUE;
    }
    vec_each (row, &other->rows)
        if (is_past_limit(goal, row) && !key_table_find(&own, &row->key))
            judge_doubt(judge, &row->key, REASON);
    arena_free(&scratch);
}

void judge_window(Judge *judge, const Result *result, bool is_cut_short, bool is_last) {
    const Formula *formula = judge->query->columns.items[0].formula;
    if (!judge->key_units)
        judge->key_units =
            arena_copy(&judge->arena, result->key_units, result->key_names.count * sizeof(Unit));
    judge->value_of_none = grows_with_time(formula) ? integer_value(0) : NULL_VALUE;
    judge->windows += !is_cut_short;
    vec_each (row, &result->rows)
        judge_row(judge, formula, row, is_cut_short, is_last);
}

void judge_doubt(Judge *judge, const Value *key, const char *reason) {
    CheckRow *state = check_row_of(judge, key);
    if (!state->doubt)
        state->doubt = arena_strdup(&judge->arena, reason);
}

// Whether what the check did not see could only have made it worse.
static bool fails_regardless(const Judge *judge, const CheckRow *state, Doubt doubt) {
    const Formula *formula = judge->query->columns.items[0].formula;
    MeasureKind kind = formula->measure.kind;
    bool is_early = doubt.kind == DOUBT_EARLY_END;
    if (is_early && state->has_failed_before_last)
        return true;
    if (formula->kind != FORMULA_MEASURE || (is_early && kind == MEASURE_RATE))
        return false;
    return stays_failed(state->goal, &state->worst,
                        kind == MEASURE_MIN                               ? TREND_FALLING
                        : kind == MEASURE_MAX || grows_with_time(formula) ? TREND_RISING
                                                                          : TREND_UNKNOWN);
}

// More events cannot take a count below its floor, though more time can.
static bool passes_regardless(const Judge *judge, const CheckRow *state, Doubt doubt) {
    const Formula *formula = judge->query->columns.items[0].formula;
    return doubt.kind == DOUBT_UNSEEN_EVENTS && !state->failures && is_floor(state->goal) &&
           grows_with_time(formula) && !judge->query->key_names.count;
}

static void conclude(const Judge *judge, CheckRow *state, Doubt doubt) {
    // A key that is missing from a window had no events in it.
    for (; value_is_number(&judge->value_of_none) && state->windows < judge->windows;
         state->windows++)
        record(state, &judge->value_of_none);
    if (state->failures && (!doubt.reason || fails_regardless(judge, state, doubt))) {
        state->status = CHECK_FAIL;
        return;
    }
    if (doubt.reason && !passes_regardless(judge, state, doubt))
        state->doubt = doubt.reason;
    if (!state->doubt && !state->passes)
        state->doubt = state->shortage ? state->shortage : "no events to measure";
    state->status = state->doubt ? CHECK_UNKNOWN : CHECK_PASS;
}

static int worst_first(const void *left_place, const void *right_place) {
    const CheckRow *left = *(CheckRow *const *)left_place, *right = *(CheckRow *const *)right_place;
    long double a = badness(left->goal, &left->worst), b = badness(right->goal, &right->worst);
    if (left->status != right->status)
        return check_severity(right->status) - check_severity(left->status);
    return a != b ? COMPARE(b, a) : value_compare(&left->key, &right->key);
}

static const char *reason_for(Judge *judge, const CheckRow *state) {
    if (state->status != CHECK_FAIL)
        return state->doubt;
    return state->windows > 1
               ? arena_printf(&judge->arena, "the worst window; %" PRIu64 " of %" PRIu64 " failed",
                              state->failures, state->failures + state->passes)
           : state->counts_unfinished ? "with work that was still unfinished"
                                      : NULL;
}

static Value limit_of(const PlanGoal *goal) {
    bool is_whole = goal->limit == floorl(goal->limit) && fabsl(goal->limit) <= UINT64_MAX;
    return is_whole ? integer_value((Wide)goal->limit) : real_value(goal->limit);
}

void judge_publish(Judge *judge, Doubt doubt, Publisher *out, Score *score) {
    const PlanQuery *query = judge->query;
    if (!judge->rows.count) {
        check_row_of(judge, &(Value){.kind = VALUE_TUPLE});
        judge->windows = 0;
    }
    vec_each (state, &judge->rows) {
        conclude(judge, *state, doubt);
        score->rows[(*state)->status]++;
    }
    vec_sort(&judge->rows, worst_first);
    // `top` shortens the list, but every row has been judged.
    size_t shown = query->top && query->top < judge->rows.count ? query->top : judge->rows.count;
    const char *doc = judge->rows.items[0]->status == CHECK_FAIL ? query->goal->doc : NULL;
    for (size_t i = 0; i < shown; i++) {
        const CheckRow *state = judge->rows.items[i];
        CheckResult check = {.query = query->text,
                             .name = query->goal->name,
                             .doc = i + 1 == shown ? doc : NULL,
                             .key_names = state->key.list.count ? query->key_names : (Strings){0},
                             .key_units = judge->key_units,
                             .key = state->key,
                             .status = state->status,
                             .value = state->worst,
                             .limit = limit_of(query->goal),
                             .unit = query->goal->unit,
                             .reason = reason_for(judge, state),
                             .row = i,
                             .omitted = i + 1 == shown ? judge->rows.count - shown : 0};
        publish(out, (Entry){ENTRY_CHECK, .check = &check});
    }
}

int score_status(const Score *score) {
    return score->rows[CHECK_FAIL] ? 2 : score->rows[CHECK_UNKNOWN] ? 3 : 0;
}
