#include "runtime/unfinished.h"

#include "runtime/output/json.h"

static const char *key_text(Arena *arena, const Value *key) {
    Text text = {0};
    json_add_value(&text, key, JSON_FOR_QUERY);
    return text_finish(&text, arena);
}

static void add_row(Arena *arena, const Result *result, Row *into, const Row *from) {
    bool is_new = !into->tallies;
    if (is_new)
        into->tallies = arena_array(arena, Tally, result->tally_count);
    for (size_t i = 0; i < result->tally_count; i++) {
        if (is_new)
            into->tallies[i] = tally_emptied(&from->tallies[i]);
        tally_merge(arena, &into->tallies[i], &from->tallies[i]);
        tally_settle(&into->tallies[i]);
    }
}

static void evaluate(Arena *arena, Result result, Row *row) {
    result.rows = (Rows){row, 1, 1};
    if (row->tallies)
        result_evaluate(arena, &result);
    else
        row->values = arena_copy(arena, &NULL_VALUE, sizeof(Value));
}

UnfinishedRows unfinished_rows(Arena *arena, const Result *finished, const Rows *unfinished) {
    UnfinishedRows rows = {arena_array(arena, UnfinishedRow, unfinished->count), 0,
                           unfinished->count};
    Table by_key = {0};
    vec_each (from, unfinished) {
        Value key = from->key;
        bool is_certain = key.list.items[--key.list.count].integer;
        const char *name = key_text(arena, &key);
        UnfinishedRow *row = table_get(&by_key, name);
        if (!row) {
            row = &rows.items[rows.count++];
            row->certain.key = row->possible.key = key;
            table_set(arena, &by_key, name, row);
        }
        add_row(arena, finished, &row->possible, from);
        if (is_certain)
            add_row(arena, finished, &row->certain, from);
    }
    for (size_t i = 0; rows.count && i < finished->rows.count; i++) {
        const Row *from = &finished->rows.items[i];
        UnfinishedRow *row = table_get(&by_key, key_text(arena, &from->key));
        if (!row)
            continue;
        row->finished = from;
        add_row(arena, finished, &row->possible, from);
        add_row(arena, finished, &row->certain, from);
    }
    vec_each (row, &rows) {
        evaluate(arena, *finished, &row->certain);
        evaluate(arena, *finished, &row->possible);
    }
    return rows;
}
