#include "runtime/read/cells.h"

#include <string.h>

uint64_t cell_at(const uint8_t *cells, size_t index) {
    uint64_t cell = 0;
    memcpy(&cell, cells + index * CELL, CELL);
    return cell;
}

Row store_empty_row(Arena *arena, const PlanStore *store) {
    Row row = {.key = {.kind = VALUE_TUPLE},
               .tallies = arena_array(arena, Tally, store->accumulators.count)};
    for (size_t i = 0; i < store->accumulators.count; i++) {
        const PlanAccumulator *accumulator = &store->accumulators.items[i];
        row.tallies[i] = (Tally){.has_sum = accumulator->sum_cell != NONE,
                                 .has_min = accumulator->min_cell != NONE,
                                 .has_max = accumulator->max_cell != NONE,
                                 .scale = &accumulator->scale};
    }
    return row;
}

static Wide unbiased(const PlanAccumulator *accumulator, uint64_t biased) {
    return accumulator->is_signed ? (Wide)biased + INT64_MIN : (Wide)biased;
}

void cells_add_buckets(Arena *arena, Tally *tally, uint32_t first, const uint8_t *counts,
                       uint32_t length, size_t size) {
    for (uint32_t i = 0; i < length; i++) {
        uint32_t narrow = 0;
        memcpy(&narrow, counts + i * size, sizeof narrow);
        uint64_t count = size == CELL ? cell_at(counts, i) : narrow;
        if (count)
            vec_push(arena, &tally->buckets, (Bucket){first + i, count});
    }
}

void cells_add_to_row(Arena *arena, Row *row, const PlanStore *store, const uint8_t *cells) {
    uint64_t updates = cell_at(cells, 0);
    row->updates += updates;
    for (size_t i = 0; updates && i < store->accumulators.count; i++) {
        const PlanAccumulator *from = &store->accumulators.items[i];
        Tally *tally = &row->tallies[i];
        Tally part = {.count = cell_at(cells, from->count_cell == NONE ? 0 : from->count_cell)};
        if (tally->has_sum)
            part.sum = (Wide)(int64_t)cell_at(cells, from->sum_cell + 1) * ((Wide)1 << 64) +
                       cell_at(cells, from->sum_cell);
        if (tally->has_min)
            part.min = unbiased(from, ~cell_at(cells, from->min_cell));
        if (tally->has_max)
            part.max = unbiased(from, cell_at(cells, from->max_cell));
        tally_merge(arena, tally, &part);
        if (!store->key && from->scale.kind != SCALE_NONE)
            cells_add_buckets(arena, tally, 0, cells + (size_t)from->first_bucket_cell * CELL,
                              scale_bucket_count(&from->scale), CELL);
    }
}

static void set_cell(uint8_t *cells, int index, uint64_t cell) {
    memcpy(cells + (size_t)index * CELL, &cell, CELL);
}

static void keep_larger(uint8_t *into, const uint8_t *from, int index) {
    if (index != NONE && cell_at(from, index) > cell_at(into, index))
        set_cell(into, index, cell_at(from, index));
}

void cells_merge(const PlanStore *store, uint8_t *into, const uint8_t *from) {
    if (!cell_at(from, 0))
        return;
    set_cell(into, 0, cell_at(into, 0) + cell_at(from, 0));
    vec_each (each, &store->accumulators) {
        if (each->count_cell > 0)
            set_cell(into, each->count_cell,
                     cell_at(into, each->count_cell) + cell_at(from, each->count_cell));
        if (each->sum_cell != NONE) {
            uint64_t low = 0;
            int high = each->sum_cell + 1;
            bool carries = __builtin_add_overflow(cell_at(into, each->sum_cell),
                                                  cell_at(from, each->sum_cell), &low);
            set_cell(into, each->sum_cell, low);
            set_cell(into, high, cell_at(into, high) + cell_at(from, high) + carries);
        }
        keep_larger(into, from, each->min_cell);
        keep_larger(into, from, each->max_cell);
    }
}
