#include "results/model/totals.h"

static Row *add_row(Arena *arena, Totals *totals, const Row *like, size_t tally_count) {
    Row *row = arena_new(arena, Row);
    row->key = value_copy(arena, &like->key);
    row->tallies = arena_array(arena, Tally, tally_count);
    for (size_t i = 0; i < tally_count; i++)
        row->tallies[i] = tally_emptied(&like->tallies[i]);
    vec_push(arena, &totals->rows, row);
    return row;
}

Row *totals_add(Arena *arena, Totals *totals, const Row *row, size_t tally_count) {
    KeyEntry *entry = key_table_entry(arena, &totals->by_key, &row->key);
    Row *total = entry->value;
    if (!total) {
        entry->value = total = add_row(arena, totals, row, tally_count);
        entry->key = &total->key;
    }
    total->updates += row->updates;
    for (size_t i = 0; i < tally_count; i++) {
        Tally *tally = &total->tallies[i];
        if (tally->buckets.count + row->tallies[i].buckets.count > tally->buckets.capacity) {
            tally_settle(tally);
            vec_grow_if_crowded(&tally->buckets);
        }
        tally_merge(arena, tally, &row->tallies[i]);
    }
    return total;
}

void totals_zero(Totals *totals, size_t tally_count) {
    vec_each (row, &totals->rows) {
        (*row)->updates = 0;
        for (Tally *tally = (*row)->tallies; tally < (*row)->tallies + tally_count; tally++) {
            Tally empty = tally_emptied(tally);
            empty.buckets = tally->buckets;
            empty.buckets.count = 0;
            *tally = empty;
        }
    }
}

Rows totals_rows(Arena *arena, Totals *totals, size_t tally_count) {
    Rows rows = {0};
    vec_each (row, &totals->rows) {
        for (size_t i = 0; i < tally_count; i++)
            tally_settle(&(*row)->tallies[i]);
        if ((*row)->updates)
            vec_push(arena, &rows, **row);
    }
    return rows;
}
