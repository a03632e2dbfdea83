// Beyond its own tallies, a pooled row has one that counts the cut results that it was seen in, and
// one for each column with no formula, whose `rate` is the sum of the values.
#include "results/saved/query_totals.h"

#include "base/numbers.h"
#include "results/formats/json/fields.h"

static const Scale no_scale = {.kind = SCALE_NONE};

static const char *describe(Arena *arena, const Result *result) {
    Text text = {0};
    // Which way is worse has no bearing on how rows add up.
    Result bare = *result;
    PlanColumn *columns =
        arena_copy(arena, result->columns, result->column_count * sizeof(PlanColumn));
    for (size_t i = 0; i < result->column_count; i++)
        columns[i].worse = DIRECTION_UNSTATED;
    bare.columns = columns;
    text_add_char(&text, '{');
    json_add_layout(&(Page){.text = &text, .scratch = arena}, &bare, result->rows.items[0].tallies);
    for (size_t i = 0; i < result->tally_count; i++) {
        const Tally *tally = &result->rows.items[0].tallies[i];
        text_printf(&text, " %d%d%d", tally->has_sum, tally->has_min, tally->has_max);
    }
    return text_finish(&text, arena);
}

bool results_are_alike(const Result *left, const Result *right) {
    if (!left->rows.count || !right->rows.count)
        return true;
    Arena arena = {0};
    bool is_alike = equal(describe(&arena, left), describe(&arena, right));
    arena_free(&arena);
    return is_alike;
}

static size_t pooled_tally_count(const Result *result) {
    size_t count = result->tally_count + 1;
    for (size_t i = 0; i < result->column_count; i++)
        count += formula_is_unknown(result->columns[i].formula);
    return count;
}

static Timeline *shifted(Arena *arena, const Timeline *from, uint64_t origin) {
    Timeline *timeline = arena_new(arena, Timeline);
    timeline_merge(arena, timeline, from);
    timeline_start_by(timeline, origin);
    timeline->origin = origin;
    return timeline;
}

static Tally *blend_tallies(Arena *arena, const Result *result, const Row *row,
                            const Blend *blend) {
    Tally *tallies = arena_array(arena, Tally, pooled_tally_count(result)), *tally = tallies;
    double seconds = (double)result->duration / NANOSECONDS_PER_SECOND;
    for (const Tally *from = row->tallies; from < row->tallies + result->tally_count;
         from++, tally++) {
        *tally = *from;
        double amount = from->has_rate  ? from->rate * seconds
                        : from->has_sum ? (double)from->sum
                                        : (double)from->count;
        tally->rate = amount * blend->rate_weight;
        tally->timeline =
            from->timeline && blend->origin ? shifted(arena, from->timeline, blend->origin) : NULL;
    }
    *tally++ =
        (Tally){(result->omitted || result->is_partial) && !row->is_partial, .scale = &no_scale};
    for (size_t i = 0; i < result->column_count; i++) {
        const Value *value = &row->values[i];
        if (formula_is_unknown(result->columns[i].formula))
            *tally++ = (Tally){value_is_number(value), .scale = &no_scale,
                               .rate = value_is_number(value) ? (double)value_as_real(value) : 0};
    }
    return tallies;
}

// The layout keeps one row, of no events, for the sake of its scales.
static void adopt_layout(Arena *arena, QueryTotals *pool, const Result *result) {
    Result layout = *result;
    layout.rows = (Rows){0};
    layout.start = pool->result_count && pool->layout.start < result->start ? pool->layout.start
                                                                            : result->start;
    layout.duration = pool->layout.duration;
    layout.omitted = pool->layout.omitted;
    layout.period = 0;
    if (result->rows.count) {
        Tally *tallies = arena_array(arena, Tally, result->tally_count);
        for (size_t i = 0; i < result->tally_count; i++)
            tallies[i] = tally_emptied(&result->rows.items[0].tallies[i]);
        vec_push(arena, &layout.rows, (Row){.tallies = tallies});
    }
    pool->layout = layout;
}

void query_totals_add(Arena *arena, QueryTotals *pool, const Result *result, const Blend *blend) {
    Result *layout = &pool->layout;
    if (!pool->result_count || (!layout->rows.count && result->rows.count))
        adopt_layout(arena, pool, result);
    // Of runs that are alike but for their directions, the last that gives any speaks for all.
    if (result->rows.count && result->columns[0].worse)
        layout->columns = result->columns;
    layout->start = result->start < layout->start ? result->start : layout->start;
    layout->duration += result->duration;
    layout->omitted += result->omitted;
    pool->result_count++;
    pool->cut_count += result->omitted || result->is_partial;
    size_t count = pooled_tally_count(result);
    Arena scratch = {0};
    vec_each (from, &result->rows) {
        Row row = {blend->rekey && !blend->drops_rows ? blend->rekey(&scratch, &from->key)
                                                      : from->key,
                   from->updates, .tallies = blend_tallies(&scratch, result, from, blend)};
        if (!blend->drops_rows || !row.key.list.count)
            totals_add(arena, &pool->totals, &row, count);
        if (blend->adds_total && row.key.list.count) {
            row.key.list.count = 0;
            for (size_t i = result->tally_count; i < count; i++)
                row.tallies[i].count = 0;
            totals_add(arena, &pool->totals, &row, count);
        }
        arena_free(&scratch);
    }
}

static void mark_rates(const Formula *formula, Tally *tallies) {
    if (formula->kind == FORMULA_MEASURE && formula->measure.kind == MEASURE_RATE)
        tallies[formula->measure.accumulator].has_rate = true;
    if (formula->left) {
        mark_rates(formula->left, tallies);
        mark_rates(formula->right, tallies);
    }
}

static void restore_values(const Result *result, Row *row, bool takes_means) {
    const Tally *tally = &row->tallies[result->tally_count + 1];
    for (size_t i = 0; i < result->column_count; i++) {
        if (!formula_is_unknown(result->columns[i].formula))
            continue;
        if (tally->count == 1 || (tally->count && takes_means))
            row->values[i] = real_value(tally->rate / (double)tally->count);
        tally++;
    }
}

Result query_totals_result(Arena *arena, QueryTotals *pool, uint64_t duration, double rate_divisor,
                           bool takes_means) {
    Result result = pool->layout;
    result.duration = duration;
    result.is_partial = pool->cut_count > 0;
    result.rows = (Rows){0};
    vec_each (total, &pool->totals.rows) {
        Row row = **total;
        row.is_partial = row.tallies[result.tally_count].count < pool->cut_count;
        for (size_t i = 0; i < result.tally_count; i++) {
            tally_settle(&row.tallies[i]);
            row.tallies[i].rate /= rate_divisor;
        }
        for (size_t i = 0; duration && i < result.column_count; i++)
            mark_rates(result.columns[i].formula, row.tallies);
        vec_push(arena, &result.rows, row);
    }
    result_evaluate(arena, &result);
    vec_each (row, &result.rows)
        restore_values(&result, row, takes_means);
    return result;
}
