#include "runtime/unfinished.h"

#include "results/formats/json/json.h"

static const char *key_text(Arena *arena, const Value *key) {
    Text text = {0};
    json_add_value(&text, key, JSON_FOR_QUERY);
    return text_finish(&text, arena);
}

// `finished` may be null.
static Row sum_of(Arena *arena, Result result, Value key, const Tally *unfinished,
                  const Row *finished) {
    Row row = {key, .tallies = arena_array(arena, Tally, result.tally_count)};
    for (size_t i = 0; i < result.tally_count; i++) {
        row.tallies[i] = tally_emptied(&unfinished[i]);
        tally_merge(arena, &row.tallies[i], &unfinished[i]);
        if (finished)
            tally_merge(arena, &row.tallies[i], &finished->tallies[i]);
        tally_settle(&row.tallies[i]);
    }
    result.rows = (Rows){&row, 1, 1};
    result_evaluate(arena, &result);
    return row;
}

UnfinishedRows unfinished_rows(Arena *arena, const Result *finished, const Rows *unfinished) {
    Table by_key = {0};
    for (size_t i = 0; unfinished->count && i < finished->rows.count; i++)
        table_set(arena, &by_key, key_text(arena, &finished->rows.items[i].key),
                  &finished->rows.items[i]);
    UnfinishedRows rows = {0};
    vec_each (from, unfinished) {
        const Row *old = table_get(&by_key, key_text(arena, &from->key));
        const Tally *possible = from->tallies + finished->tally_count;
        vec_push(arena, &rows,
                 (UnfinishedRow){old, sum_of(arena, *finished, from->key, from->tallies, old),
                                 sum_of(arena, *finished, from->key, possible, old)});
    }
    return rows;
}
