// Gives every map, action and program its place in the plan.
#include <linux/bpf.h>

#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

// A @map is allocated whole at the start, so it has bpftrace's modest default. A query's rows and
// all buckets are allocated as they are needed, so they can have far more.
enum { MAP_KEYS = 4096, QUERY_KEYS = 131072 };
enum {
    CHUNKS_PER_QUERY_KEY = 2,
    CHUNKS_PER_MAP_KEY = 32,
    MIN_CHUNKS = 65536,
    CHUNKS_PER_TICKET = 32
};
enum { RING_BYTES = 8 << 20, SMALL_RING_BYTES = 256 << 10, PAGE_BYTES = 4096, CACHE_LINE = 64 };
// The kernel's limits on a task's storage and on a per-CPU value.
enum { LARGEST_SELF = 60000, LARGEST_ROW = 32768 };

static uint32_t capacity_of(const Compiler *c, const Store *store) {
    uint32_t setting = (uint32_t)c->settings.max_map_keys;
    if (c->options->saves_memory && store->capacity >= 4 * MAP_KEYS)
        return store->capacity / 4;
    if (store->capacity)
        return store->is_private && setting > store->capacity ? setting : store->capacity;
    return setting ? setting : store->query ? QUERY_KEYS : MAP_KEYS;
}

static PlanGeneration plan_generation(Compiler *c, const Store *store) {
    PlanGeneration maps = {{NONE, NONE}, {NONE, NONE}};
    bool is_aggregate = store->measures.count > 0;
    uint32_t size = is_aggregate ? store->plan.cell_count * 8 : store->value->size;
    if (!store->key) {
        maps.rows.map = is_aggregate ? plan_array(c, "rows", (uint32_t)round_up(size, CACHE_LINE),
                                                  c->plan->cpu_count)
                                     : plan_array(c, "value", 8 + size, 1);
        return maps;
    }
    static const uint32_t types[2][2] = {{BPF_MAP_TYPE_HASH, BPF_MAP_TYPE_LRU_HASH},
                                         {BPF_MAP_TYPE_PERCPU_HASH, BPF_MAP_TYPE_LRU_PERCPU_HASH}};
    PlanMap rows = {.type = types[is_aggregate][store->is_lru],
                    .flags = store->grows ? BPF_F_NO_PREALLOC : 0,
                    .key_size = store->key->size,
                    .value_size = size,
                    .max_entries = capacity_of(c, store)};
    if (store->query)
        maps.rows = plan_growing_table(c, "rows", rows);
    else
        maps.rows.map = plan_map(c, is_aggregate ? "rows" : "values", rows);
    if (store_has_buckets(&store->plan)) {
        uint64_t chunks =
            (uint64_t)rows.max_entries * (store->query ? CHUNKS_PER_QUERY_KEY : CHUNKS_PER_MAP_KEY);
        // However few the keys, each of them may need hundreds.
        chunks = chunks > MIN_CHUNKS ? chunks : MIN_CHUNKS;
        chunks += store->query ? c->plan->cpu_count * TICKETS_PER_CPU * CHUNKS_PER_TICKET : 0;
        maps.buckets = plan_growing_table(
            c, "buckets",
            (PlanMap){.type = BPF_MAP_TYPE_HASH,
                      .key_size = rows.key_size + sizeof(ChunkKey),
                      .value_size = BUCKET_CHUNK_SIZE,
                      .max_entries = chunks < 1 << 26 ? (uint32_t)chunks : 1 << 26});
    }
    return maps;
}

static const Shape *key_shape(Compiler *c, const Type *key) {
    if (key->kind == TYPE_RECORD && key->members.count && !key->members.items[0].name)
        return type_shape(c->arena, key);
    TypeMembers members = {0};
    vec_push(c->arena, &members, (TypeMember){.type = key});
    return type_shape(c->arena, type_record(c->arena, members));
}

static void lay_out_map(Compiler *c, Store *store) {
    PlanStore *plan = &store->plan;
    if (store->key && plan->cell_count * 8 > LARGEST_ROW)
        error_at(c, store->span, "this has too many measures for one query");
    uint32_t key_size =
        store->key ? store->key->size + (store_has_buckets(plan) ? sizeof(ChunkKey) : 0) : 0;
    if (key_size > LONGEST_OLD_KEY && !kernel_has(FEATURE_LONG_KEYS))
        diagnostic_help(error_at(c, store->span, "this needs %s, which this kernel lacks",
                                 feature_facts(FEATURE_LONG_KEYS)->name),
                        "use fewer strings, or lower max_strlen in `config = { ... }`");
    if (store->is_lru && store_has_buckets(plan))
        error_at(c, store->span, "an `lruhash` cannot hold histograms or percentiles");
    plan->name = store->query ? store->query->plan.text : store->name;
    plan->prints_at_exit = !store->is_private && !store->query && c->settings.print_maps_on_exit;
    plan->key = store->key ? key_shape(c, store->key) : NULL;
    plan->value = store->measures.count ? NULL : type_shape(c->arena, store->value);
    plan->shard_cell = store->measures.count ? plan->shard_cell : NONE;
    plan->ticket_counter =
        plan->shard_cell == NONE
            ? NONE
            : plan_counter(c, (PlanCounter){COUNTER_TICKETS, store->span, store->name, NULL});
    plan->gate = store->needs_gate ? (int)c->gate_count++ : NONE;
    plan->generations[0] = plan_generation(c, store);
    plan->generations[1] = store->needs_gate ? plan_generation(c, store)
                                             : (PlanGeneration){{NONE, NONE}, {NONE, NONE}};
    plan->slot_map = store->uses_thread_slots
                         ? plan_array(c, "slots", THREAD_SLOTS * sizeof(ThreadSlot), 1)
                         : NONE;
    plan->full_counter =
        store->uses_thread_slots ? plan_counter(c, lost_key_counter(c, store, "was full")) : NONE;
    store->index = (int)c->plan->stores.count;
    vec_push(c->arena, &c->plan->stores, *plan);
}

static void lay_out_store(Compiler *c, Store *store) {
    if (store->kind == STORE_BITMAP && store->use != USE_NONE) {
        c->plan->target_map =
            plan_array(c, "target", MAX_PIDS / (kernel_has(FEATURE_ATOMICS) ? 8 : 1), 1);
    } else if (store->kind == STORE_MARKS && store->use != USE_NONE) {
        c->plan->mark_map = plan_map(c, "marks",
                                     (PlanMap){.type = BPF_MAP_TYPE_HASH,
                                               .key_size = 8,
                                               .value_size = 8,
                                               .max_entries = MAX_MARKS});
    } else if (store->kind == STORE_SELF && store->first_write) {
        store->index = (int)c->self_size;
        c->self_size += store->value->size;
        if (c->self_size > LARGEST_SELF)
            error_at(c, store->span, "`self.` variables can hold %d bytes in all", LARGEST_SELF);
    } else if (store->first_write) {
        lay_out_map(c, store);
    }
}

static void lay_out_actions(Compiler *c, Node *node) {
    node_each_child (child, node)
        lay_out_actions(c, *child);
    if (!node->detail || !node->detail->has_action)
        return;
    PlanAction action = node->detail->action;
    action.span = node->span;
    if (!action.arguments)
        action.arguments = type_shape(c->arena, node->left->type);
    action.query = node->detail->query ? node->detail->query->index : NONE;
    action.store = node->store ? node->store->index : NONE;
    action.deferred_counter = NONE;
    node->detail->action_index = (int)c->plan->actions.count;
    if (node->store)
        action.deferred_counter = plan_counter(
            c,
            (PlanCounter){COUNTER_DEFERRED, node->span,
                          arena_printf(c->arena, "action %d", node->detail->action_index), NULL});
    vec_push(c->arena, &c->plan->actions, action);
}

static uint32_t ring_size(const Compiler *c) {
    uint64_t wanted = SMALL_RING_BYTES, largest = 0, size = PAGE_BYTES;
    vec_each (action, &c->plan->actions) {
        wanted = action->kind < ACTION_PRINT_MAP ? RING_BYTES : wanted;
        largest = action->arguments->size > largest ? action->arguments->size : largest;
    }
    wanted = c->settings.ring_pages ? c->settings.ring_pages * PAGE_BYTES : wanted;
    while (size < wanted || size < 2 * (largest + 16))
        size *= 2;
    return (uint32_t)size;
}

static void lay_out_program(Compiler *c, const Block *block) {
    const Probe *first = &block->probes.items[0];
    PlanProgram program = {
        .attach = first->attach, .span = block->span, .probe_count = block->probes.count};
    if (block->scope == c->user)
        program.on_refusal = (MissingProbes)c->settings.missing_probes;
    program.symbol = arena_printf(c->arena, "useq_%zu", c->plan->programs.count);
    vec_each (probe, &block->probes) {
        // One attachment serves all the system calls; the program tells them apart.
        if (!first->is_paired && (probe == first || !first->syscall))
            vec_push(c->arena, &program.probes, probe->plan);
    }
    if (first->is_paired)
        plan_call_sites(c, block, &program);
    vec_each (probe, &program.probes)
        probe->is_optional &= !first->syscall;
    vec_each (check, &block->checks)
        vec_push(c->arena, &(*check)->plan.goal->programs, (int)c->plan->programs.count);
    vec_push(c->arena, &c->plan->programs, program);
    if (first->attach != ATTACH_BEGIN && first->attach != ATTACH_END &&
        (first->attach != ATTACH_ITERATOR || first->plan.moment != MOMENT_AFTER_BEGIN))
        c->plan->only_begin_and_end = false;
}

static void lay_out_site_map(Compiler *c) {
    uint32_t count = 0;
    vec_each (program, &c->plan->programs)
        if (program->probes.count > 1 && program->probes.items[0].reach != REACH_EVERY_PROCESS)
            count += (uint32_t)program->probes.count;
    if (count && can_tell_uprobes_apart(c))
        c->plan->site_map = plan_map(
            c, "sites",
            (PlanMap){
                .type = BPF_MAP_TYPE_HASH, .key_size = 8, .value_size = 8, .max_entries = count});
}

void layout_pass(Compiler *c) {
    Plan *plan = c->plan;
    plan->cut_trailer = c->settings.cut_trailer;
    plan->only_begin_and_end = true;
    plan->control_map = plan_array(c, "control", sizeof(Control), 1);
    choose_thread_slots(c);
    vec_each (store, &c->stores)
        lay_out_store(c, *store);
    vec_each (query, &c->queries) {
        (*query)->plan.store = (*query)->store ? (*query)->store->index : NONE;
        if ((*query)->unfinished_store && (*query)->unfinished_store->first_write)
            (*query)->plan.goal->unfinished_store = (*query)->unfinished_store->index;
        vec_push(c->arena, &plan->queries, (*query)->plan);
        plan->only_begin_and_end &= !(*query)->plan.resources;
    }
    vec_each (block, &c->blocks) {
        lay_out_actions(c, (*block)->body);
        lay_out_program(c, *block);
    }
    vec_each (program, &plan->programs)
        if (plan->meter_map == NONE && is_run_by_kernel(program->attach))
            plan->meter_map = plan_array(
                c, "meters", (uint32_t)(sizeof(Meter) * plan->programs.count * plan->cpu_count), 1);
    lay_out_site_map(c);
    if (c->gate_count)
        plan->gate_map = plan_array(c, "gates", sizeof(Gate) * c->gate_count * plan->cpu_count, 1);
    if (plan->actions.count)
        plan->event_map = plan_map(
            c, "events", (PlanMap){.type = BPF_MAP_TYPE_RINGBUF, .max_entries = ring_size(c)});
    if (c->self_size)
        plan_selves(c);
}
