// A map is printed many times, cleared or not. Over a run it holds what each print that cleared it
// showed, and what the last print showed if nothing cleared that.
#include "results/saved/query_totals.h"

typedef struct HeldMap {
    Result layout;
    Totals spent, uncleared;
    uint64_t uncleared_omitted;
} HeldMap;

static const Result *layout_of(MapConverter *converter, const MapResult *map) {
    Arena *arena = converter->lasting;
    size_t key_count = map->rows.items[0].key.list.count;
    const char *name = arena_printf(&converter->arena, "%p %zu %d", (const void *)map->measure,
                                    key_count, map->is_by_stack);
    Result *layout = table_get(&converter->layouts, name);
    if (layout)
        return layout;
    Formula formula = {FORMULA_MEASURE, .measure = *map->measure};
    PlanColumn column = {map->name, .formula = arena_copy(arena, &formula, sizeof formula)};
    layout = arena_new(arena, Result);
    *layout = (Result){.query = map->name,
                       .key_units = arena_array(arena, Unit, key_count),
                       .columns = arena_copy(arena, &column, sizeof column),
                       .column_count = 1,
                       .tally_count = 1,
                       .is_by_stack = map->is_by_stack};
    for (size_t i = 0; i < key_count; i++)
        vec_push(arena, &layout->key_names,
                 key_count > 1 ? arena_printf(arena, "key%zu", i + 1) : "key");
    table_set(arena, &converter->layouts, arena_strdup(arena, name), layout);
    return layout;
}

static HeldMap *find_map(MapConverter *converter, const MapResult *map) {
    const Result *layout = layout_of(converter, map);
    vec_each (held, &converter->maps)
        if ((*held)->layout.columns == layout->columns)
            return *held;
    HeldMap *held = arena_new(&converter->arena, HeldMap);
    held->layout = *layout;
    vec_push(&converter->arena, &converter->maps, held);
    return held;
}

static void hold(MapConverter *converter, const MapResult *map) {
    HeldMap *held = find_map(converter, map);
    totals_zero(&held->uncleared, 1);
    held->uncleared_omitted = map->is_spent ? 0 : map->omitted;
    held->layout.omitted += map->is_spent ? map->omitted : 0;
    vec_each (row, &map->rows)
        totals_add(&converter->arena, map->is_spent ? &held->spent : &held->uncleared, row, 1);
}

static void release(MapConverter *converter, const RunEnd *end) {
    Arena *arena = &converter->arena;
    vec_each (held, &converter->maps) {
        Rows last = totals_rows(arena, &(*held)->uncleared, 1);
        vec_each (row, &last)
            totals_add(arena, &(*held)->spent, row, 1);
        Result result = (*held)->layout;
        result.start = converter->start;
        result.duration = end->duration;
        result.omitted += (*held)->uncleared_omitted;
        result.rows = totals_rows(arena, &(*held)->spent, 1);
        result_evaluate(arena, &result);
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
    if (entry->kind == ENTRY_MAP && entry->map->measure && !entry->is_rough)
        hold(converter, entry->map);
    else
        converter->listener(converter->context, entry);
}
