#include "runtime/read/heat.h"

// Gives a timeline to each tally that a heat map shows, or widens the one that it has.
static void cover(Arena *arena, const PlanQuery *query, Row *row, Timeline span) {
    vec_each (column, &query->columns) {
        const Formula *formula = column->formula;
        if (formula->kind != FORMULA_MEASURE || formula->measure.kind != MEASURE_HEATMAP)
            continue;
        Tally *tally = &row->tallies[formula->measure.accumulator];
        if (!tally->timeline)
            tally->timeline = arena_new(arena, Timeline);
        tally->timeline->origin = span.origin;
        timeline_cover(tally->timeline, span.first, span.end);
        timeline_settle(tally->timeline);
    }
}

static void fill_column(Arena *arena, Tally *tally, uint64_t tick) {
    vec_each (bucket, &tally->buckets) {
        Wide value = scale_bucket_range(tally->scale, bucket->index).min;
        uint32_t band = scale_bucket_of(tally->scale, band_of(tally->scale, value, BAND_BITS).min);
        timeline_add(arena, tally->timeline, (Cell){tick, band, bucket->count});
    }
}

void heat_drain(HeatRows *heat, Stores *stores, const PlanQuery *query) {
    size_t tally_count = stores->plan->stores.items[query->store].accumulators.count;
    Arena arena = {0};
    Rows rows = store_read(stores, &arena, query->store, STORE_CLEAR);
    rows = stack_tests_select(heat->matches, &arena, query, rows, tally_count, false);
    vec_each (row, &rows) {
        uint64_t tick = (uint64_t)row->key.list.items[--row->key.list.count].integer;
        cover(&arena, query, row, (Timeline){.first = tick, .end = tick + 1});
        for (size_t i = 0; i < tally_count; i++)
            if (row->tallies[i].timeline)
                fill_column(&arena, &row->tallies[i], tick);
        row_totals_add(&heat->arena, &heat->totals, row, tally_count);
    }
    arena_free(&arena);
}

Rows heat_take(HeatRows *heat, Arena *arena, Stores *stores, const PlanQuery *query,
               uint64_t origin, Range window) {
    const PlanStore *store = &stores->plan->stores.items[query->store];
    heat_drain(heat, stores, query);
    *arena = heat->arena;
    Rows rows = row_totals_rows(arena, &heat->totals, store->accumulators.count);
    *heat = (HeatRows){.matches = heat->matches};
    if (!rows.count && !query->key_names.count)
        vec_push(arena, &rows, store_empty_row(arena, store));
    Timeline span = {origin, (uint64_t)window.min / HEAT_TICK,
                     .end = (uint64_t)window.max / HEAT_TICK + 1};
    vec_each (row, &rows)
        cover(arena, query, row, span);
    return rows;
}
