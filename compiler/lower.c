// Measures become accumulators in a store's row, and print() then clear() become one step.
#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

typedef struct {
    const char *sample_text;
    Needs needs;
    Scale scale;
    bool is_signed, has_condition;
} Want;

typedef VEC(Want) Wants;

static bool same_scale(const Scale *left, const Scale *right) {
    return left->kind == right->kind && left->low == right->low && left->high == right->high &&
           left->step == right->step;
}

// Measures of the same values share what they keep: p50, p99 and max cost one histogram.
static int want(Compiler *c, Wants *wants, const Measure *measure, Needs needs, Scale scale) {
    Want *found = vec_find(
        other, wants,
        equal(other->sample_text, measure->sample_text) &&
            (!needs.buckets || !other->needs.buckets || same_scale(&other->scale, &scale)));
    if (!found) {
        vec_push(c->arena, wants,
                 (Want){.sample_text = measure->sample_text,
                        .is_signed = type_is_signed(measure->type),
                        .has_condition = measure->has_condition});
        found = &vec_last(wants);
    }
    found->needs.sum |= needs.sum;
    found->needs.extremes |= needs.extremes;
    found->needs.buckets |= needs.buckets;
    if (needs.buckets) {
        found->scale = scale;
        found->scale.is_signed = found->is_signed;
    }
    return (int)(found - wants->items);
}

static void plan_measure(Compiler *c, const Store *store, Measure *measure, Wants *wants) {
    MeasureKind kind = measure->builtin->measure;
    Needs needs = measure->has_value ? measure->builtin->needs : (Needs){0};
    // A query prints these under its bars; a map prints what bpftrace does.
    if (store->query && (kind == MEASURE_HIST || kind == MEASURE_LHIST || kind == MEASURE_STATS))
        needs.sum = needs.extremes = true;
    // A percentile goes to Prometheus as a histogram, which must have its sum.
    needs.sum |= store->query && kind == MEASURE_QUANTILE;
    Unit unit = store->query ? measure->type->unit : UNIT_NONE;
    Scale fine = {.kind = unit_equal(unit, UNIT_DURATION) ? SCALE_DURATION : SCALE_BINARY};
    PlanMeasure *plan = &measure->plan;
    plan->kind = kind;
    plan->unit = kind == MEASURE_RATE ? unit_multiply(unit, (Unit){.seconds = -1}) : unit;
    plan->accumulator =
        want(c, wants, measure, needs, kind == MEASURE_LHIST ? measure->scale : fine);
    plan->fine_accumulator =
        kind == MEASURE_LHIST && store->query ? want(c, wants, measure, needs, fine) : NONE;
}

static int take_cells(PlanStore *plan, bool is_wanted, uint32_t count) {
    if (!is_wanted)
        return NONE;
    plan->cell_count += count;
    return (int)(plan->cell_count - count);
}

static void plan_accumulators(Compiler *c, Store *store) {
    Wants wants = {0};
    vec_each (measure, &store->measures)
        plan_measure(c, store, measure, &wants);
    PlanStore *plan = &store->plan;
    plan->measure = store->measures.items[0].plan;
    plan->cell_count = 1;
    vec_each (wanted, &wants) {
        PlanAccumulator cells = {.is_signed = wanted->is_signed, .scale = wanted->scale};
        cells.count_cell = wanted->has_condition ? take_cells(plan, true, 1) : 0;
        cells.sum_cell = take_cells(plan, wanted->needs.sum, 2);
        cells.min_cell = take_cells(plan, wanted->needs.extremes, 1);
        cells.max_cell = take_cells(plan, wanted->needs.extremes, 1);
        vec_push(c->arena, &plan->accumulators, cells);
    }
    plan->shard_cell = take_cells(plan, store_has_buckets(plan) && store->key && store->query, 1);
    PlanSeries *series = &plan->measure.series;
    series->first_cell = take_cells(
        plan, series->length, series->length * (uint32_t)(sizeof(SeriesSlot) / sizeof(uint64_t)));
    // Buckets go last, so that the cells of every update share a cache line.
    vec_each (cells, &plan->accumulators)
        cells->first_bucket_cell = take_cells(plan, cells->scale.kind != SCALE_NONE && !store->key,
                                              scale_bucket_count(&cells->scale));
}

// One sample for each accumulator, in their order.
static void lower_update(Compiler *c, Node *update) {
    const Store *store = update->left->store;
    Nodes samples = {0};
    vec_each (sample, &update->list) {
        const PlanMeasure *plan = &store->measures.items[(*sample)->integer].plan;
        if (plan->accumulator == (int)samples.count)
            vec_push(c->arena, &samples, *sample);
        if (plan->fine_accumulator == (int)samples.count)
            vec_push(c->arena, &samples, node_clone(c->arena, *sample));
    }
    update->list = samples;
}

static bool is_action(const Node *node, ActionKind kind) {
    return node->detail && node->detail->has_action && node->detail->action.kind == kind;
}

static bool depends_on_order(const Node *node, const void *store) {
    return node->store == store || node->kind == NODE_RETURN || node->kind == NODE_BREAK ||
           node->kind == NODE_CONTINUE || is_action(node, ACTION_EXIT);
}

// Other statements may stand between the two, as in print(@a); print(@b); clear(@a); clear(@b).
static void fuse_with_clear(Compiler *c, Nodes *statements, size_t at) {
    Node *print = statements->items[at];
    for (at++; at < statements->count; at++) {
        const Node *next = statements->items[at];
        if (next->store == print->store &&
            (is_action(next, ACTION_CLEAR) || is_action(next, ACTION_ZERO))) {
            print->detail->action.then_clear = is_action(next, ACTION_CLEAR);
            print->detail->action.then_zero = is_action(next, ACTION_ZERO);
            statements->items[at] = make_block(c, next->span, NULL);
            statements->items[at]->type = &type_void;
            print->text = print->detail->action.then_clear ? "print_and_clear" : "print_and_zero";
        }
        if (tree_has(next, depends_on_order, print->store))
            return;
    }
}

static bool runs_alone(const Block *block) {
    AttachKind attach = block->probes.items[0].attach;
    return attach == ATTACH_BEGIN || attach == ATTACH_END ||
           (attach == ATTACH_ITERATOR && block->probes.items[0].plan.moment != MOMENT_START);
}

// The kernel never starts a program on a CPU where it is already running, unless it is a uprobe's.
static void note_writer(Store *store, const Block *block) {
    if (runs_alone(block))
        return;
    const Probe *probe = &block->probes.items[0];
    store->is_contended |= (store->writer && store->writer != block) ||
                           probe_has(probe, PROVIDER_USER) ||
                           (block->probes.count > 1 && !probe->syscall);
    store->writer = block;
}

static void lower_node(Compiler *c, const Block *block, Node *node) {
    if (node->kind == NODE_UPDATE) {
        lower_update(c, node);
        note_writer(node->left->store, block);
    }
    if (is_action(node, ACTION_CLEAR) || is_action(node, ACTION_ZERO))
        node->store->needs_gate |= !runs_alone(block);
    node_each_child (child, node)
        lower_node(c, block, *child);
    for (size_t i = 0; node->kind == NODE_BLOCK && i < node->list.count; i++)
        if (is_action(node->list.items[i], ACTION_PRINT_MAP))
            fuse_with_clear(c, &node->list, i);
}

void lower_pass(Compiler *c) {
    vec_each (store, &c->stores)
        if ((*store)->measures.count && (*store)->first_write)
            plan_accumulators(c, *store);
    vec_each (query, &c->queries) {
        Store *store = (*query)->store;
        if (store && !store->first_write) {
            if (!c->diagnostics->error_count)
                error_at(c, (*query)->syntax->span, "nothing can ever give this query an event");
        } else if (store) {
            store->needs_gate = (*query)->plan.every || (*query)->plan.has_ticks;
            if ((*query)->unfinished_store)
                (*query)->unfinished_store->needs_gate = store->needs_gate;
            lower_formulas(c, *query);
        }
    }
    if (c->diagnostics->error_count)
        return;
    vec_each (block, &c->blocks)
        lower_node(c, *block, (*block)->body);
}
