// Finds a map's keys where the kernel cannot loop over them, by reading its hash table. Nothing is
// written there, and each key is then looked up in the usual way.
#include "compiler/generate/generator.h"

// A table has a bucket for each entry that it can hold, so one chain in 10^15 is longer than this.
enum { LONGEST_CHAIN = 16, BUCKETS_AT_ONCE = 32, CHAIN_TRIES = 4 };

// In scratch space, before the keys of one chain and a copy of some buckets.
typedef struct {
    uint64_t generation, buckets, bucket_count;
    uint64_t bucket, key_count, keys_taken;
} ChainState;

typedef struct {
    uint64_t buckets, bucket_count;     // in the table
    uint64_t bucket_size, head;         // in a bucket
    uint64_t node_to_next, node_to_key; // from an entry's link
} TableLayout;

static bool find_layout(Compiler *c, TableLayout *layout) {
    CMember buckets, count, head, node, next, key;
    if (!find_kernel_member(c, "struct bpf_htab", "buckets", &buckets) ||
        !find_kernel_member(c, "struct bpf_htab", "n_buckets", &count) ||
        !find_kernel_member(c, "struct htab_elem", "hash_node", &node) ||
        !find_kernel_member(c, "struct htab_elem", "hash_node.next", &next) ||
        !find_kernel_member(c, "struct htab_elem", "key", &key) || !buckets.type->target ||
        !ctype_find_member(buckets.type->target, "head", &head, NULL))
        return false;
    *layout = (TableLayout){buckets.bit_offset / 8,
                            count.bit_offset / 8,
                            buckets.type->target->size,
                            head.bit_offset / 8,
                            (next.bit_offset - node.bit_offset) / 8,
                            (key.bit_offset - node.bit_offset) / 8};
    return true;
}

static IrValue get(Generator *g, const ChainWalk *walk, size_t member) {
    return ir_load_exactly(g->ir, scratch_at(g, walk->state + (uint32_t)member), 8);
}

static void set(Generator *g, const ChainWalk *walk, size_t member, IrValue value) {
    ir_store_exactly(g->ir, scratch_at(g, walk->state + (uint32_t)member), value);
}

static IrValue key_at(Generator *g, const ChainWalk *walk, IrValue index) {
    return ir_offset_by(g->ir, scratch_at(g, walk->state + sizeof(ChainState)),
                        ir_with(g->ir, IR_MULTIPLY, ir_at_most(g->ir, index, LONGEST_CHAIN - 1),
                                walk->access.store->key->size));
}

static IrValue bucket_address(Generator *g, const ChainWalk *walk, const TableLayout *layout) {
    IrValue bucket = get(g, walk, offsetof(ChainState, bucket));
    return ir_apply(g->ir, IR_ADD, get(g, walk, offsetof(ChainState, buckets)),
                    ir_with(g->ir, IR_MULTIPLY, bucket, layout->bucket_size));
}

static void advance(Generator *g, const ChainWalk *walk, IrValue buckets) {
    set(g, walk, offsetof(ChainState, bucket),
        ir_apply(g->ir, IR_ADD, get(g, walk, offsetof(ChainState, bucket)), buckets));
}

static IrValue count_buckets_left(Generator *g, const ChainWalk *walk, IrBlock none) {
    IrValue bucket = get(g, walk, offsetof(ChainState, bucket)),
            count = get(g, walk, offsetof(ChainState, bucket_count));
    ir_jump_unless(g->ir, ir_test(g->ir, IR_BELOW, bucket, count), none);
    return ir_apply(g->ir, IR_SUBTRACT, count, bucket);
}

// A chain ends in an odd number, which holds that of its bucket.
static IrValue is_end(Generator *g, IrValue link) {
    return ir_with(g->ir, IR_AND, link, 1);
}

// Goes to `none` if the next few buckets are all empty.
static void skip_empty_buckets(Generator *g, const ChainWalk *walk, const TableLayout *layout,
                               IrValue left, IrBlock none) {
    Ir *ir = g->ir;
    uint32_t copy = take_scratch(g, BUCKETS_AT_ONCE * (uint32_t)layout->bucket_size);
    IrValue size =
        ir_with(ir, IR_MULTIPLY, ir_at_most(ir, left, BUCKETS_AT_ONCE), layout->bucket_size);
    ir_helper(ir, BPF_FUNC_probe_read_kernel, scratch_at(g, copy), size,
              bucket_address(g, walk, layout));
    CountedLoop loop = begin_counted_loop(g, BUCKETS_AT_ONCE);
    IrValue head = ir_offset_by(ir, scratch_at(g, copy + (uint32_t)layout->head),
                                ir_with(ir, IR_MULTIPLY, loop.index, layout->bucket_size));
    ir_jump_unless(ir, is_end(g, ir_load_exactly(ir, head, 8)), loop.done);
    end_counted_loop(g, loop);
    IrValue skipped = ir_load(ir, loop.variable, 8);
    advance(g, walk, skipped);
    ir_jump_if(ir, ir_test_with(ir, IR_EQUAL, skipped, BUCKETS_AT_ONCE), none);
    count_buckets_left(g, walk, none);
}

// Another CPU can move an entry to the head of its chain or into another one, so the walk is
// checked.
static void copy_chain(Generator *g, const ChainWalk *walk, const TableLayout *layout) {
    Ir *ir = g->ir;
    IrBlock copied = ir_block(ir);
    CountedLoop tries = begin_counted_loop(g, CHAIN_TRIES);
    IrValue first = read_kernel_number(g, bucket_address(g, walk, layout), layout->head, 8);
    IrValue link = ir_variable(ir, first);
    CountedLoop entries = begin_counted_loop(g, LONGEST_CHAIN);
    IrValue node = ir_load(ir, link, 8);
    ir_jump_if(ir, is_end(g, node), entries.done);
    ir_helper(ir, BPF_FUNC_probe_read_kernel, key_at(g, walk, entries.index),
              ir_int(ir, walk->access.store->key->size),
              ir_with(ir, IR_ADD, node, layout->node_to_key));
    ir_store(ir, link, read_kernel_number(g, node, layout->node_to_next, 8), 8);
    end_counted_loop(g, entries);
    set(g, walk, offsetof(ChainState, key_count), ir_load(ir, entries.variable, 8));

    IrValue end = ir_with(ir, IR_SHIFT_LEFT, get(g, walk, offsetof(ChainState, bucket)), 1);
    IrBlock strayed =
        ir_when(ir, ir_test(ir, IR_EQUAL, ir_load(ir, link, 8), ir_with(ir, IR_OR, end, 1)));
    // A chain that never rests is taken as it comes, as the kernel's own loop takes every one.
    ir_jump_if(ir, ir_test_with(ir, IR_EQUAL, tries.index, CHAIN_TRIES - 1), copied);
    IrValue head = read_kernel_number(g, bucket_address(g, walk, layout), layout->head, 8);
    ir_jump_if(ir, ir_test(ir, IR_EQUAL, head, first), copied);
    ir_enter(ir, strayed);
    end_counted_loop(g, tries);
    set(g, walk, offsetof(ChainState, key_count), ir_int(ir, 0));
    count_event(g, (PlanCounter){COUNTER_LOST_PROBES, g->span,
                                 "a loop missed some keys of a map that kept changing, since this "
                                 "kernel lacks bpf_loop",
                                 NULL});
    ir_enter(ir, copied);
    advance(g, walk, ir_int(ir, 1));
}

// The function copies the next chain, if one is near. It returns 1 at the end of the table.
static IrValue generate_finder(Generator *g, const ChainWalk *walk, const TableLayout *layout) {
    Ir *ir = g->ir;
    IrPosition outer_position = ir_position(ir);
    Function *outer = g->function, function;
    SpaceMark mark = mark_space(g);
    IrValue finder = begin_apart(g, &function, "chain");
    set(g, walk, offsetof(ChainState, key_count), ir_int(ir, 0));
    set(g, walk, offsetof(ChainState, keys_taken), ir_int(ir, 0));
    skip_empty_buckets(g, walk, layout, count_buckets_left(g, walk, function.on_break),
                       function.on_continue);
    copy_chain(g, walk, layout);
    ir_enter(ir, function.on_continue);
    ir_return(ir, ir_int(ir, 0));
    ir_enter(ir, function.on_return);
    ir_enter(ir, function.on_break);
    ir_return(ir, ir_int(ir, 1));
    release_space(g, mark);
    g->function = outer;
    ir_resume(ir, outer_position);
    return finder;
}

ChainWalk begin_chain_walk(Generator *g, const Store *store) {
    Ir *ir = g->ir;
    TableLayout layout = {0};
    if (!find_layout(g->c, &layout))
        report_missing(g, kernel_has(FEATURE_MAP_LOOP) ? FEATURE_LOOP : FEATURE_MAP_LOOP,
                       "a loop over a map");
    uint64_t entries = g->c->plan->maps.items[store->plan.generations[0].rows.map].max_entries;
    // The number of buckets is rounded up to a power of two.
    ChainWalk walk = {begin_access(g, store),
                      take_scratch(g, sizeof(ChainState) + LONGEST_CHAIN * store->key->size),
                      .max_turns = entries + 2 * entries / BUCKETS_AT_ONCE + 1};
    // A map is the first member of its table.
    IrValue table = ir_as_number(ir, rows_of(g, &walk.access).map);
    zero_bytes(g, scratch_at(g, walk.state), sizeof(ChainState));
    if (walk.access.gate)
        set(g, &walk, offsetof(ChainState, generation), walk.access.generation);
    set(g, &walk, offsetof(ChainState, buckets), read_kernel_number(g, table, layout.buckets, 8));
    set(g, &walk, offsetof(ChainState, bucket_count),
        read_kernel_number(g, table, layout.bucket_count, 4));
    walk.finder = generate_finder(g, &walk, &layout);
    return walk;
}

LoopTurn next_in_chain(Generator *g, const ChainWalk *walk) {
    Ir *ir = g->ir;
    const Function *function = g->function;
    IrBlock has_key =
        ir_when(ir, ir_test(ir, IR_EQUAL, get(g, walk, offsetof(ChainState, keys_taken)),
                            get(g, walk, offsetof(ChainState, key_count))));
    ir_jump_if(ir, call_apart(g, walk->finder), function->on_break);
    ir_jump_unless(ir, get(g, walk, offsetof(ChainState, key_count)), function->on_continue);
    ir_enter(ir, has_key);
    IrValue taken = get(g, walk, offsetof(ChainState, keys_taken));
    set(g, walk, offsetof(ChainState, keys_taken), ir_with(ir, IR_ADD, taken, 1));
    Access access = walk->access;
    access.generation = get(g, walk, offsetof(ChainState, generation));
    LoopTurn turn = {.key = key_at(g, walk, taken)};
    // An entry's replacement is at the head of the chain for a moment before the entry goes.
    uint32_t size = access.store->key->size;
    IrBlock is_new = ir_when(ir, taken);
    ir_jump_if(ir, bytes_equal(g, turn.key, size, key_at(g, walk, ir_int(ir, 0)), size),
               function->on_continue);
    ir_enter(ir, is_new);
    turn.value = ir_helper(ir, BPF_FUNC_map_lookup_elem, rows_of(g, &access).map, turn.key);
    ir_jump_unless(ir, turn.value, function->on_continue);
    return turn;
}
