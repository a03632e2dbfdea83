#include "runtime/unfinished.h"

#include "results/model/key_table.h"

// `finished` may be null.
static Row sum_of(Arena *arena, const Result *result, Value key, const Tally *unfinished,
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

UnfinishedRows unfinished_rows(Arena *arena, const Result *finished, const Rows *unfinished) {
    KeyTable by_key = {0};
    for (size_t i = 0; unfinished->count && i < finished->rows.count; i++) {
        Row *row = &finished->rows.items[i];
        key_table_entry(arena, &by_key, &row->key)->value = row;
    }
    UnfinishedRows rows = {0};
    vec_each (from, unfinished) {
        const Row *old = key_table_find(&by_key, &from->key);
        const Tally *possible = from->tallies + finished->tally_count;
        vec_push(arena, &rows,
                 (UnfinishedRow){old, sum_of(arena, finished, from->key, from->tallies, old),
                                 sum_of(arena, finished, from->key, possible, old)});
    }
    return rows;
}
