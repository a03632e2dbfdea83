#include "runtime/read/stores.h"

#include <bpf/bpf.h>
#include <string.h>

#include "results/model/key_table.h"
#include "runtime/read/gate.h"
#include "runtime/read/series_slots.h"
#include "runtime/read/stacks.h"

// A row, with the key as the kernel has it.
typedef struct {
    const uint8_t *key;
    Row row;
    SeriesSlots slots;
} MapItem;

typedef struct {
    Stores *stores;
    Arena *arena;
    const PlanStore *store;
    size_t key_size;
    const Map *map; // the one being visited
    VEC(MapItem *) entries;
    Table by_key;     // the entries whose keys may come again
    bool is_last_map; // that has the keys being visited
    bool wants_rows;  // or only the keys
    // In the place of `entries`: each is a key, and then a value or the cells of all CPUs as one.
    bool packs;
    VEC(void *) packed;
} StoreReader;

static void add_cells(StoreReader *reading, MapItem *entry, const uint8_t *cells) {
    series_slots_add(reading->arena, &entry->slots, reading->store, cells);
    cells_add_to_row(reading->arena, &entry->row, reading->store, cells);
}

static MapItem *entry_for(StoreReader *reading, const uint8_t *key) {
    MapItem *entry = table_find(&reading->by_key, key, reading->key_size);
    if (entry)
        return entry;
    Arena *arena = reading->arena;
    entry = arena_new(arena, MapItem);
    entry->key = arena_copy(arena, key, reading->key_size);
    entry->row = store_empty_row(arena, reading->store);
    if (!reading->is_last_map)
        *table_slot(arena, &reading->by_key, entry->key, reading->key_size) = entry;
    vec_push(arena, &reading->entries, entry);
    return entry;
}

static void set_value(StoreReader *reading, Row *row, const uint8_t *bytes) {
    const Shape *shape = reading->store->value;
    Arena *arena = reading->arena;
    row->values = arena_new(arena, Value);
    *row->values =
        decode(reading->stores->decoder, arena, shape, arena_copy(arena, bytes, shape->size));
}

static void visit_row(void *context, const uint8_t *key, const uint8_t *values) {
    StoreReader *reading = context;
    MapItem *entry = entry_for(reading, key);
    if (!reading->wants_rows)
        return;
    if (reading->store->value) {
        set_value(reading, &entry->row, values);
        return;
    }
    uint32_t copies = map_copies(reading->map, reading->stores->plan->cpu_count);
    for (uint32_t cpu = 0; cpu < copies; cpu++)
        add_cells(reading, entry, values + cpu * map_stride(reading->map));
}

static void visit_packed(void *context, const uint8_t *key, const uint8_t *values) {
    StoreReader *reading = context;
    const PlanStore *store = reading->store;
    size_t key_size = reading->key_size, stride = map_stride(reading->map);
    uint8_t *item = table_find(&reading->by_key, key, key_size);
    if (!item) {
        item = memcpy(arena_alloc(reading->arena, key_size + stride), key, key_size);
        vec_push(reading->arena, &reading->packed, item);
        if (!reading->is_last_map)
            *table_slot(reading->arena, &reading->by_key, item, key_size) = item;
    }
    if (store->value) {
        memcpy(item + key_size, values, store->value->size);
        return;
    }
    for (uint32_t cpu = map_copies(reading->map, reading->stores->plan->cpu_count); cpu-- > 0;)
        cells_merge(store, item + key_size, values + cpu * stride);
}

// A chunk with no row is what delete() left, or belongs to a row that is newer than this reading.
static void visit_chunk(void *context, const uint8_t *key, const uint8_t *counts) {
    StoreReader *reading = context;
    MapItem *entry = table_find(&reading->by_key, key, reading->key_size);
    ChunkKey chunk;
    memcpy(&chunk, key + reading->map->layout->key_size - sizeof chunk, sizeof chunk);
    uint32_t size = bucket_size(reading->store);
    if (entry && chunk.accumulator < reading->store->accumulators.count)
        cells_add_buckets(reading->arena, &entry->row.tallies[chunk.accumulator],
                          chunk.chunk * (BUCKET_CHUNK_SIZE / size), counts,
                          BUCKET_CHUNK_SIZE / size, size);
}

static const Map *map_at(const StoreReader *reading, int index) {
    return &reading->stores->maps->items[index];
}

static void read_table(StoreReader *reading, PlanTable table, bool take, MapVisitor *visit) {
    // The small one is read first, since an index of a million keys would take a third of the time.
    const int maps[] = {table.spill_map, table.map};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        if (maps[i] == NONE)
            continue;
        reading->map = map_at(reading, maps[i]);
        reading->is_last_map = maps[i] == table.map && !store_has_buckets(reading->store);
        int error = map_each(reading->map, reading->stores->plan->cpu_count, take, visit, reading);
        if (error)
            report_error(reading->stores->diagnostics, NO_SPAN, "cannot read all of %s: %s",
                         reading->store->name, strerror(error));
    }
}

// The first word of a keyless row says whether it is in use, for aggregates and plain values alike.
static void read_array(StoreReader *reading, const Map *map, bool take) {
    size_t stride = map_stride(map);
    for (uint32_t i = 0; i < map->layout->max_entries; i++) {
        uint8_t *cells = map->memory + i * stride;
        if (!cell_at(cells, 0))
            continue;
        MapItem *entry = entry_for(reading, cells);
        if (reading->wants_rows && reading->store->value)
            set_value(reading, &entry->row, cells + CELL);
        else if (reading->wants_rows)
            add_cells(reading, entry, cells);
        if (take)
            memset(cells, 0, stride);
    }
}

static void read_generation(StoreReader *reading, unsigned index, bool take_rows,
                            bool take_buckets) {
    const PlanGeneration *generation = &reading->store->generations[index];
    if (!reading->store->key) {
        read_array(reading, map_at(reading, generation->rows.map), take_rows);
        return;
    }
    read_table(reading, generation->rows, take_rows, reading->packs ? visit_packed : visit_row);
    if (!reading->store->value)
        read_table(reading, generation->buckets, take_buckets,
                   reading->wants_rows ? visit_chunk : NULL);
}

// Gives every key that was read a zero in `generation`, as far as `flags` allow.
static void write_zeros(StoreReader *reading, unsigned generation, uint64_t flags) {
    const PlanStore *store = reading->store;
    PlanTable table = store->generations[generation].rows;
    const Map *map = map_at(reading, table.map);
    if (!store->key) {
        if (store->value && reading->entries.count)
            map->memory[0] = 1;
        return;
    }
    uint32_t copies = map_copies(map, reading->stores->plan->cpu_count);
    const void *zeros = arena_alloc(reading->arena, map_stride(map) * copies);
    vec_each (entry, &reading->entries) {
        bpf_map_update_elem(map->fd, (*entry)->key, zeros, flags);
        if (flags == BPF_EXIST && table.spill_map != NONE)
            bpf_map_update_elem(map_at(reading, table.spill_map)->fd, (*entry)->key, zeros, flags);
    }
}

static void read_in_place(StoreReader *reading, Afterwards afterwards) {
    bool resets = afterwards != STORE_KEEP;
    read_generation(reading, 0, reading->store->key ? afterwards == STORE_CLEAR : resets, resets);
    if (afterwards == STORE_ZERO)
        write_zeros(reading, 0, BPF_EXIST);
}

static void read_through_gate(StoreReader *reading, Afterwards afterwards) {
    const Plan *plan = reading->stores->plan;
    Gate *gates = (Gate *)map_at(reading, plan->gate_map)->memory +
                  (size_t)reading->store->gate * plan->cpu_count;
    unsigned current = gate_generation(gates);
    bool take = afterwards != STORE_KEEP;
    if (take)
        gate_flip(gates, plan->cpu_count);
    if (take && reading->store->ticket_counter != NONE) {
        uint64_t *counters = control_counters(maps_control(reading->stores->maps, plan));
        __atomic_store_n(&counters[reading->store->ticket_counter], 0, __ATOMIC_RELAXED);
    }
    read_generation(reading, current, take, take);
    if (afterwards == STORE_ZERO)
        write_zeros(reading, !current, BPF_NOEXIST);
}

static StoreReader reader_for(Stores *stores, Arena *arena, int index) {
    const PlanStore *store = &stores->plan->stores.items[index];
    StoreReader reading = {.stores = stores, .arena = arena, .store = store, .wants_rows = true};
    if (store->key)
        reading.key_size = map_at(&reading, store->generations[0].rows.map)->layout->key_size;
    return reading;
}

static void gather(StoreReader *reading, Afterwards afterwards) {
    const PlanStore *store = reading->store;
    bool *is_zeroed = &reading->stores->is_zeroed[store - reading->stores->plan->stores.items];
    if (*is_zeroed)
        entry_for(reading, (const uint8_t *)"");
    (store->gate == NONE ? read_in_place : read_through_gate)(reading, afterwards);
    if (afterwards != STORE_KEEP && !store->key && !store->value)
        *is_zeroed = afterwards == STORE_ZERO && reading->entries.count;
}

void store_reset(Stores *stores, int index, Afterwards afterwards) {
    Arena arena = {0};
    StoreReader reading = reader_for(stores, &arena, index);
    reading.wants_rows = false;
    gather(&reading, afterwards);
    arena_free(&arena);
}

static bool may_print_alike(const Shape *shape) {
    return shape->labels || shape->kind >= SHAPE_OPTIONAL;
}

static bool is_stack(const Shape *shape) {
    return shape->kind == SHAPE_STACK;
}

static bool prints_as_stack(const Shape *shape) {
    return is_stack(shape) && shape->stack_part <= STACK_PART_KERNEL;
}

bool store_needs_stacks(const PlanStore *store) {
    return shape_has(store->key, is_stack);
}

bool store_is_by_stack(const PlanStore *store) {
    return shape_has(store->key, prints_as_stack);
}

// One stack can have several ids, so a map that keeps totals by hand adds them up too.
static bool merges_rows(const PlanStore *store) {
    if (!store->value)
        return shape_has(store->key, may_print_alike);
    return !store->is_overwritten && store->value->kind == SHAPE_INTEGER && !store->value->labels &&
           store_needs_stacks(store);
}

// Leaves one entry for each way that a key prints.
static void merge_alike(StoreReader *reading, bool is_of_block) {
    Arena *arena = reading->arena;
    KeyTable by_key = {.has_block_stacks = is_of_block};
    size_t kept = 0;
    vec_each (entry, &reading->entries) {
        Row *row = &(*entry)->row;
        KeyEntry *known = key_table_entry(arena, &by_key, &row->key);
        MapItem *earlier = known->value;
        if (!earlier) {
            known->value = *entry;
            reading->entries.items[kept++] = *entry;
            continue;
        }
        Row *first = &earlier->row;
        vec_each (slot, &(*entry)->slots)
            vec_push(arena, &earlier->slots, *slot);
        key_keep_common(arena, &first->key, &row->key);
        first->updates += row->updates;
        if (reading->store->value)
            first->values->integer += row->values->integer;
        for (size_t i = 0; i < reading->store->accumulators.count; i++)
            tally_merge(arena, &first->tallies[i], &row->tallies[i]);
    }
    reading->entries.count = kept;
}

// So nothing ranks or judges its rows, and they need not be whole.
static bool is_only_drawn(const PlanStore *store, const PlanQuery *query) {
    return query && store_is_by_stack(store) && !query->top && !query->goal && !query->explains;
}

Rows store_read(Stores *stores, Arena *arena, int index, Afterwards afterwards) {
    StoreReader reading = reader_for(stores, arena, index);
    gather(&reading, afterwards);
    const PlanStore *store = reading.store;
    StackAddresses addresses = {0};
    bool has_stacks = shape_has(store->key, is_stack);
    for (size_t i = 0; has_stacks && i < reading.entries.count; i++)
        decode_addresses(stores->decoder, store->key, reading.entries.items[i]->key, &addresses);
    stack_addresses_look_up(&addresses, stores->decoder);
    const PlanQuery *query = vec_find(each, &stores->plan->queries, each->store == index);
    bool is_of_query = query != NULL;
    for (size_t i = 0; store->key && i < reading.entries.count; i++) {
        MapItem *entry = reading.entries.items[i];
        uint64_t *truncated = &stores->decoder->truncated_stacks, before = *truncated;
        entry->row.key = decode(stores->decoder, arena, store->key, entry->key);
        if (is_of_query)
            stacks_cut_for_query(&entry->row.key);
        if (*truncated > before && !store->value)
            *truncated = before + entry->row.updates;
    }
    if (merges_rows(store) && !(stores->keeps_lines && is_only_drawn(store, query)))
        merge_alike(&reading, !is_of_query);

    size_t count = reading.entries.count;
    Rows rows = {arena_array(arena, Row, count), count, count};
    for (size_t i = 0; i < count; i++) {
        rows.items[i] = reading.entries.items[i]->row;
        tallies_settle(rows.items[i].tallies, store->accumulators.count);
        if (store->measure.kind != MEASURE_SERIES)
            continue;
        rows.items[i].values = arena_new(arena, Value);
        *rows.items[i].values = series_slots_value(arena, &reading.entries.items[i]->slots, store,
                                                   stores->decoder->boot_time);
    }
    return rows;
}

// Its name has to be looked up, and may change or be slow to find.
static bool is_looked_up(const Shape *shape) {
    return shape->kind > SHAPE_MAC;
}

bool store_can_pack(const PlanStore *store, Afterwards afterwards) {
    return store->key && afterwards != STORE_ZERO && !store_has_buckets(store) &&
           store->measure.kind != MEASURE_SERIES && !shape_has(store->key, is_looked_up) &&
           !shape_has(store->value, is_looked_up);
}

static Row unpack(const void *context, Arena *arena, const void *item) {
    const StoreReader *reading = context;
    const PlanStore *store = reading->store;
    const uint8_t *rest = (const uint8_t *)item + reading->key_size;
    Row row = store_empty_row(arena, store);
    row.key = decode(reading->stores->decoder, arena, store->key, item);
    if (store->value)
        row.values = arena_dup(
            arena, (Value[]){decode(reading->stores->decoder, arena, store->value, rest)});
    else
        cells_add_to_row(arena, &row, store, rest);
    return row;
}

static void merge_packed(const void *context, void *into, const void *from) {
    const StoreReader *reading = context;
    cells_merge(reading->store, (uint8_t *)into + reading->key_size,
                (const uint8_t *)from + reading->key_size);
}

PackedRows store_read_packed(Stores *stores, Arena *arena, int index, Afterwards afterwards,
                             bool keeps_empty_rows) {
    StoreReader *reading = arena_new(arena, StoreReader);
    *reading = reader_for(stores, arena, index);
    reading->packs = true;
    gather(reading, afterwards);
    PackedRows rows = {reading->packed.items, reading->packed.count, unpack, reading};
    if (!keeps_empty_rows)
        vec_keep(item, &rows, cell_at((uint8_t *)*item + reading->key_size, 0));
    if (merges_rows(reading->store))
        packed_rows_merge_alike(&rows, merge_packed);
    return rows;
}
