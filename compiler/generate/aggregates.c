// Updating and reading the rows that base/plan.h describes.
//
// A row belongs to one CPU, so plain instructions update it unless one writer can interrupt
// another. An event is counted everywhere or nowhere: all that it needs is found before anything is
// changed.
#include "compiler/generate/generator.h"

// An epoch lasts 2^EPOCH_BITS updates. The shifts are those of a ChunkKey's bit-fields.
enum { EPOCH_BITS = 31, CHUNK_SHIFT = 32, EPOCH_SHIFT = 40 };

typedef struct {
    Generator *g;
    IrValue row;
    bool is_atomic;
} RowAccess;

static IrValue cell_at(const RowAccess *row, int cell) {
    return ir_offset(row->g->ir, row->row, (uint64_t)cell * 8);
}

// Returns the old value.
static IrValue add_to(const RowAccess *row, IrValue place, IrValue amount) {
    Ir *ir = row->g->ir;
    if (row->is_atomic)
        return ir_atomic(ir, IR_ATOMIC_ADD, place, amount);
    IrValue old = ir_load(ir, place, 8);
    ir_store(ir, place, ir_apply(ir, IR_ADD, old, amount), 8);
    return old;
}

// The carry out of the top bit, worked out with no branch.
static IrValue carry_of(Ir *ir, IrValue old, IrValue value) {
    IrValue sum = ir_apply(ir, IR_ADD, old, value);
    IrValue either =
        ir_apply(ir, IR_AND, ir_apply(ir, IR_OR, old, value), ir_with(ir, IR_XOR, sum, UINT64_MAX));
    return ir_with(ir, IR_SHIFT_RIGHT,
                   ir_apply(ir, IR_OR, ir_apply(ir, IR_AND, old, value), either), 63);
}

static void add_to_sum(const RowAccess *row, const PlanAccumulator *cells, IrValue value) {
    Ir *ir = row->g->ir;
    IrValue place = cell_at(row, cells->sum_cell);
    OldValue old = row->is_atomic ? add_and_fetch_old(row->g, place, value)
                                  : (OldValue){add_to(row, place, value), NULL};
    IrValue high = carry_of(ir, old.value, value);
    if (old.or_else) {
        IrBlock certain = ir_when(ir, ir_apply(ir, IR_XOR, high, carry_of(ir, old.or_else, value)));
        count_collision(row->g);
        ir_enter(ir, certain);
    }
    if (cells->is_signed)
        high = ir_apply(ir, IR_ADD, high, ir_with(ir, IR_SHIFT_SIGNED, value, 63));
    IrBlock after = ir_when(ir, high);
    add_to(row, cell_at(row, cells->sum_cell + 1), high);
    ir_enter(ir, after);
}

static void raise_to(const RowAccess *row, IrValue place, IrValue value) {
    Ir *ir = row->g->ir;
    if (!row->is_atomic) {
        IrBlock after = ir_when(ir, ir_test(ir, IR_ABOVE, value, ir_load(ir, place, 8)));
        ir_store(ir, place, value, 8);
        ir_enter(ir, after);
        return;
    }
    raise_on_cpu(row->g, place, value);
}

static uint64_t bias_of(const PlanAccumulator *cells) {
    return cells->is_signed ? 1ULL << 63 : 0;
}

static void accumulate(const RowAccess *row, const PlanAccumulator *cells, IrValue value) {
    Generator *g = row->g;
    Ir *ir = g->ir;
    if (cells->count_cell)
        add_to(row, cell_at(row, cells->count_cell), ir_int(ir, 1));
    if (cells->sum_cell != NONE)
        add_to_sum(row, cells, value);
    if (cells->max_cell != NONE) {
        raise_to(row, cell_at(row, cells->max_cell), ir_with(ir, IR_XOR, value, bias_of(cells)));
        raise_to(row, cell_at(row, cells->min_cell), ir_with(ir, IR_XOR, value, ~bias_of(cells)));
    }
    if (cells->first_bucket_cell != NONE) {
        IrValue bucket = ir_at_most(ir, bucket_of(g, &cells->scale, value),
                                    scale_bucket_count(&cells->scale) - 1);
        add_to(row,
               ir_offset_by(ir, cell_at(row, cells->first_bucket_cell),
                            ir_with(ir, IR_SHIFT_LEFT, bucket, 3)),
               ir_int(ir, 1));
    }
}

// Takes away only what the earlier interval left, since an interruption may be adding already.
static void reuse_slot(const RowAccess *slot, const PlanSeries *series, IrValue number) {
    Ir *ir = slot->g->ir;
    IrValue count = ir_offset(ir, slot->row, offsetof(SeriesSlot, count));
    IrValue value = ir_offset(ir, slot->row, offsetof(SeriesSlot, value));
    IrValue held = ir_load_exactly(ir, slot->row, 8);
    IrBlock done = ir_when(ir, ir_test(ir, IR_ABOVE, number, held));
    IrValue old_count = ir_load_exactly(ir, count, 8), old_value = ir_load_exactly(ir, value, 8);
    ir_jump_unless(
        ir, ir_test(ir, IR_EQUAL, compare_exchange_on_cpu(slot->g, slot->row, held, number), held),
        done);
    add_to(slot, count, ir_apply(ir, IR_SUBTRACT, ir_int(ir, 0), old_count));
    if (series->kind == SERIES_SUM || series->kind == SERIES_AVG)
        add_to(slot, value, ir_apply(ir, IR_SUBTRACT, ir_int(ir, 0), old_value));
    else
        compare_exchange_on_cpu(slot->g, value, old_value, ir_int(ir, 0));
    ir_enter(ir, done);
}

static void add_to_series(const RowAccess *row, const PlanStore *store, IrValue value) {
    Ir *ir = row->g->ir;
    const PlanSeries *series = &store->measure.series;
    IrValue time = read_clock(row->g), number = ir_with(ir, IR_DIVIDE, time, series->interval);
    IrValue index =
        ir_at_most(ir, ir_with(ir, IR_REMAINDER, number, series->length), series->length - 1);
    RowAccess slot = {row->g,
                      ir_offset_by(ir, cell_at(row, series->first_cell),
                                   ir_with(ir, IR_MULTIPLY, index, sizeof(SeriesSlot))),
                      row->is_atomic};
    reuse_slot(&slot, series, number);
    IrValue place = ir_offset(ir, slot.row, offsetof(SeriesSlot, value));
    uint64_t bias = bias_of(store->accumulators.items);
    if (series->kind == SERIES_LAST) {
        ir_store(ir, place, value, 8);
        ir_store(ir, ir_offset(ir, slot.row, offsetof(SeriesSlot, time)), time, 8);
    } else if (series->kind == SERIES_MAX || series->kind == SERIES_MIN) {
        raise_to(&slot, place,
                 ir_with(ir, IR_XOR, value, series->kind == SERIES_MAX ? bias : ~bias));
    } else {
        add_to(&slot, place, value);
    }
    add_to(&slot, ir_offset(ir, slot.row, offsetof(SeriesSlot, count)), ir_int(ir, 1));
}

// Where one accumulator's value, whether it has one, and its sparse bucket wait.
typedef struct {
    IrValue value, is_present, bucket;
} MeasureSample;

static MeasureSample take_sample(Generator *g, Node *node, bool is_crowded) {
    Ir *ir = g->ir;
    IrValue room = is_crowded ? scratch_at(g, take_scratch(g, 16)) : NULL;
    MeasureSample sample = {room ? room : ir_stack(ir, 8),
                            room ? ir_offset(ir, room, 8) : ir_stack(ir, 8), NULL};
    IrBlock absent = ir_block(ir);
    ir_store(ir, sample.is_present, ir_int(ir, 0), 8);
    ir_store(ir, sample.value, ir_int(ir, 0), 8);
    if (node->right)
        generate_jump_unless(g, node->right, absent);
    if (node->left)
        ir_store(ir, sample.value, generate_number(g, node->left), 8);
    ir_store(ir, sample.is_present, ir_int(ir, 1), 8);
    ir_enter(ir, absent);
    return sample;
}

static IrValue chunk_key(Generator *g, size_t accumulator, IrValue chunk) {
    return ir_with(g->ir, IR_OR, ir_with(g->ir, IR_SHIFT_LEFT, chunk, CHUNK_SHIFT), accumulator);
}

// All the CPUs that share a chunk must together add less than 2^32 to it.
static IrValue epoch_of(const RowAccess *row, IrValue shard) {
    Ir *ir = row->g->ir;
    uint64_t cpu_bits = 0;
    while (1ULL << cpu_bits < row->g->c->plan->cpu_count)
        cpu_bits++;
    IrValue if_shared = ir_with(ir, IR_SHIFT_SIGNED, ir_with(ir, IR_SUBTRACT, shard, 1), 63);
    IrValue shift =
        ir_apply(ir, IR_SUBTRACT, ir_int(ir, EPOCH_BITS), ir_with(ir, IR_AND, if_shared, cpu_bits));
    return ir_apply(ir, IR_SHIFT_RIGHT, ir_load(ir, row->row, 8), shift);
}

// Returns the row's part of a ChunkKey. A ticket is tried for once, since its counter is shared.
static IrValue find_shard(const RowAccess *row, const PlanStore *store) {
    Generator *g = row->g;
    Ir *ir = g->ir;
    if (store->shard_cell == NONE)
        return ir_int(ir, 0);
    IrValue cell = cell_at(row, store->shard_cell);
    IrBlock after = ir_when(ir, ir_test_with(ir, IR_EQUAL, ir_load(ir, row->row, 8), HOT_UPDATES));
    uint64_t tickets = (uint64_t)TICKETS_PER_CPU * g->c->plan->cpu_count;
    ir_jump_unless(ir, ir_test_with(ir, IR_BELOW, count_at(g, store->ticket_counter), tickets),
                   after);
    ir_store(ir, cell,
             ir_with(ir, IR_SHIFT_LEFT, ir_with(ir, IR_ADD, current_cpu(g), 1),
                     offsetof(ChunkKey, shard) * 8),
             8);
    ir_enter(ir, after);
    IrValue shard = ir_load_exactly(ir, cell, 8);
    return ir_apply(ir, IR_OR, shard,
                    ir_with(ir, IR_SHIFT_LEFT, epoch_of(row, shard), EPOCH_SHIFT));
}

// Leaves the address of the bucket's counter, or null, in `sample->bucket`.
static void find_bucket(Generator *g, const Access *access, IrValue key, IrValue shard,
                        size_t accumulator, MeasureSample *sample, NoRoom no_room) {
    Ir *ir = g->ir;
    const Store *store = access->store;
    sample->bucket = ir_variable(ir, ir_int(ir, 0));
    IrBlock absent = ir_when(ir, ir_load(ir, sample->is_present, 8));
    IrValue bucket = bucket_of(g, &store->plan.accumulators.items[accumulator].scale,
                               ir_load(ir, sample->value, 8));
    uint32_t size = bucket_size(&store->plan), count = BUCKET_CHUNK_SIZE / size;
    IrValue place = chunk_key(g, accumulator, ir_with(ir, IR_DIVIDE, bucket, count));
    ir_store(ir, ir_offset(ir, key, store->key->size), ir_apply(ir, IR_OR, place, shard), 8);
    IrValue chunk = find_or_add(g, buckets_of(g, access), key, BUCKET_CHUNK_SIZE, no_room);
    IrValue within = ir_at_most(ir, ir_with(ir, IR_REMAINDER, bucket, count), count - 1);
    ir_store(ir, sample->bucket, ir_offset_by(ir, chunk, ir_with(ir, IR_MULTIPLY, within, size)),
             8);
    ir_enter(ir, absent);
}

IrValue row_of_cpu(Generator *g, const Access *access, IrValue cpu) {
    IrValue map = rows_of(g, access).map;
    return g->c->plan->cpu_count == 1 ? map : array_entry(g, map, cpu);
}

void generate_update(Generator *g, Node *update) {
    Ir *ir = g->ir;
    const Store *store = update->left->store;
    size_t count = update->list.count;
    IrValue key = store->key ? take_space(g, store->key->size + sizeof(ChunkKey)) : NULL;
    if (key)
        generate_into(g, update->left->list.items[0], key);
    MeasureSample *samples = arena_array(g->c->arena, MeasureSample, count);
    for (size_t i = 0; i < count; i++)
        samples[i] = take_sample(g, update->list.items[i], i >= 6);

    Access access = begin_access(g, store);
    NoRoom no_room = no_room_blocks(g);
    RowAccess row = {g, NULL, store->is_contended};
    row.row = key ? find_or_add(g, rows_of(g, &access), key, store->plan.cell_count * 8, no_room)
                  : row_of_cpu(g, &access, current_cpu(g));
    ir_jump_unless(ir, row.row, no_room.full);
    IrValue shard = find_shard(&row, &store->plan);
    for (size_t i = 0; key && i < count; i++)
        if (store->plan.accumulators.items[i].scale.kind != SCALE_NONE)
            find_bucket(g, &access, key, shard, i, &samples[i], no_room);
    add_to(&row, row.row, ir_int(ir, 1));
    for (size_t i = 0; i < count; i++) {
        IrValue bucket = samples[i].bucket ? ir_load(ir, samples[i].bucket, 8) : NULL;
        IrBlock absent = ir_when(ir, bucket ? bucket : ir_load(ir, samples[i].is_present, 8));
        if (bucket)
            ir_increment_atomically(ir, bucket, bucket_size(&store->plan));
        accumulate(&row, &store->plan.accumulators.items[i], ir_load(ir, samples[i].value, 8));
        if (store->plan.measure.kind == MEASURE_SERIES)
            add_to_series(&row, &store->plan, ir_load(ir, samples[i].value, 8));
        ir_enter(ir, absent);
    }
    count_lost_keys(g, store, no_room);
    end_access(g, &access);
}

// With no branch, or the verifier would follow both ways for each CPU.
static IrValue larger_of(Generator *g, IrValue left, IrValue right) {
    Ir *ir = g->ir;
    IrValue difference = ir_apply(ir, IR_XOR, left, right),
            gap = ir_apply(ir, IR_SUBTRACT, left, right);
    IrValue borrow = ir_apply(ir, IR_XOR, gap,
                              ir_apply(ir, IR_AND, ir_apply(ir, IR_XOR, gap, right), difference));
    return ir_apply(ir, IR_XOR, left,
                    ir_apply(ir, IR_AND, difference, ir_with(ir, IR_SHIFT_SIGNED, borrow, 63)));
}

IrValue read_aggregate(Generator *g, const Access *access, IrValue key) {
    Ir *ir = g->ir;
    const PlanStore *plan = &access->store->plan;
    const PlanAccumulator *cells = &plan->accumulators.items[0];
    MeasureKind kind = plan->measure.kind;
    int cell = kind == MEASURE_COUNT ? 0
               : kind == MEASURE_MIN ? cells->min_cell
               : kind == MEASURE_MAX ? cells->max_cell
                                     : cells->sum_cell;
    if (key)
        require_feature(g, FEATURE_OTHER_CPUS, "reading a keyed aggregate in a probe");
    bool is_extreme = kind == MEASURE_MIN || kind == MEASURE_MAX;
    IrValue count = ir_variable(ir, ir_int(ir, 0)), total = ir_variable(ir, ir_int(ir, 0));
    CountedLoop loop = begin_counted_loop(g, g->c->plan->cpu_count);
    RowAccess row = {g,
                     key ? ir_helper(ir, BPF_FUNC_map_lookup_percpu_elem, rows_of(g, access).map,
                                     key, loop.index)
                         : row_of_cpu(g, access, loop.index),
                     false};
    ir_jump_unless(ir, row.row, loop.done);
    IrValue so_far = ir_load(ir, total, 8), part = ir_load(ir, cell_at(&row, cell), 8);
    ir_store(ir, total,
             is_extreme ? larger_of(g, so_far, part) : ir_apply(ir, IR_ADD, so_far, part), 8);
    ir_store(ir, count, ir_apply(ir, IR_ADD, ir_load(ir, count, 8), ir_load(ir, row.row, 8)), 8);
    end_counted_loop(g, loop);

    IrValue result = ir_variable(ir, ir_int(ir, 0)), updates = ir_load(ir, count, 8),
            value = ir_load(ir, total, 8);
    IrBlock empty = ir_when(ir, updates);
    if (is_extreme)
        value = ir_with(ir, IR_XOR, value, kind == MEASURE_MIN ? ~bias_of(cells) : bias_of(cells));
    else if (kind == MEASURE_AVG)
        value = cells->is_signed ? divide_signed(g, IR_DIVIDE, value, updates)
                                 : ir_apply(ir, IR_DIVIDE, value, updates);
    ir_store(ir, result, value, 8);
    ir_enter(ir, empty);
    return ir_load(ir, result, 8);
}

void delete_buckets(Generator *g, const Access *access, IrValue key) {
    Ir *ir = g->ir;
    const Store *store = access->store;
    if (store->plan.generations[0].buckets.map == NONE)
        return;
    IrValue longer = take_space(g, store->key->size + sizeof(ChunkKey));
    copy_bytes(g, longer, key, store->key->size);
    TableMaps table = buckets_of(g, access);
    uint64_t buckets = scale_bucket_count(&store->plan.accumulators.items[0].scale);
    uint32_t count = BUCKET_CHUNK_SIZE / bucket_size(&store->plan);
    CountedLoop loop = begin_counted_loop(g, round_up(buckets, count) / count);
    ir_store(ir, ir_offset(ir, longer, store->key->size), chunk_key(g, 0, loop.index), 8);
    ir_helper(ir, BPF_FUNC_map_delete_elem, table.map, longer);
    ir_helper(ir, BPF_FUNC_map_delete_elem, table.spill_map, longer);
    end_counted_loop(g, loop);
}
