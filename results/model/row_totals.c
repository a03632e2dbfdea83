#include "results/model/row_totals.h"

RowTotal *row_totals_add(Arena *arena, RowTotals *totals, const Row *row, size_t tally_count) {
    KeyEntry *entry = key_table_entry(arena, &totals->by_key, &row->key);
    RowTotal *total = entry->value;
    if (!total) {
        entry->value = total = arena_new(arena, RowTotal);
        total->row.key = value_copy(arena, &row->key);
        total->row.tallies = tallies_emptied(arena, row->tallies, tally_count);
        entry->key = &total->row.key;
        vec_push(arena, &totals->all, total);
    }
    key_keep_common(arena, &total->row.key, &row->key);
    total->row.updates += row->updates;
    for (size_t i = 0; i < tally_count; i++) {
        Tally *tally = &total->row.tallies[i];
        if (tally->buckets.count + row->tallies[i].buckets.count > tally->buckets.capacity) {
            tally_settle(tally);
            vec_grow_if_crowded(&tally->buckets);
        }
        tally_merge(arena, tally, &row->tallies[i]);
    }
    return total;
}

void row_totals_zero(RowTotals *totals, size_t tally_count) {
    vec_each (total, &totals->all) {
        Row *row = &(*total)->row;
        row->updates = 0;
        for (Tally *tally = row->tallies; tally < row->tallies + tally_count; tally++) {
            Tally empty = tally_emptied(tally);
            empty.buckets = tally->buckets;
            empty.buckets.count = 0;
            *tally = empty;
        }
    }
}

Rows row_totals_rows(Arena *arena, const RowTotals *totals, size_t tally_count) {
    Rows rows = {0};
    vec_each (total, &totals->all) {
        tallies_settle((*total)->row.tallies, tally_count);
        if ((*total)->row.updates)
            vec_push(arena, &rows, (*total)->row);
    }
    return rows;
}
