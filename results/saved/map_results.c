#include "results/saved/map_results.h"

typedef struct HeldMap {
    size_t key_count;
    Totals totals;
} HeldMap;

static Totals *totals_of(MapConverter *converter, const Result *map) {
    size_t key_count = map->rows.items[0].key.list.count;
    vec_each (held, &converter->maps) {
        const Result *shape = &(*held)->totals.shape;
        if (shape->measure == map->measure && shape->is_by_stack == map->is_by_stack &&
            (*held)->key_count == key_count)
            return &(*held)->totals;
    }
    HeldMap *held = arena_new(&converter->arena, HeldMap);
    held->key_count = key_count;
    vec_push(&converter->arena, &converter->maps, held);
    return &held->totals;
}

static void release(MapConverter *converter, const RunEnd *end) {
    Arena *arena = &converter->arena, *lasting = converter->lasting;
    vec_each (held, &converter->maps) {
        size_t key_count = (*held)->key_count;
        Result result = totals_result(arena, &(*held)->totals);
        result.is_map = false;
        result.start = converter->start;
        result.duration = end->duration;
        result.key_units = arena_array(arena, Unit, key_count);
        for (size_t i = 0; i < key_count; i++)
            vec_push(lasting, &result.key_names,
                     key_count > 1 ? arena_printf(lasting, "key%zu", i + 1) : "key");
        converter->listener(converter->context, &(Entry){ENTRY_RESULT, .result = &result});
    }
    arena_free(arena);
    converter->maps = (__typeof__(converter->maps)){0};
}

void map_converter_add(void *context, const Entry *entry) {
    MapConverter *converter = context;
    if (entry->kind == ENTRY_START)
        converter->start = entry->start->start;
    if (entry->kind == ENTRY_END)
        release(converter, entry->end);
    if (entry->kind == ENTRY_MAP && entry->result->measure && !entry->is_inexact)
        totals_add(&converter->arena, totals_of(converter, entry->result), entry->result,
                   &(TotalsOptions){0});
    else
        converter->listener(converter->context, entry);
}
