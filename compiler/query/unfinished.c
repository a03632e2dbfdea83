// Work that is still under way when the trace stops has no latency yet, only a lower bound. That
// would spoil a count or a percentile, but a maximum that left it out would hide a hang. So such an
// event reaches only the `max` of a duration, and code that names the field `unfinished`. A check
// tallies them apart, so that it can be judged both without them and with them.
#include "compiler/builtins/builtin.h"

static const char FIELD[] = "unfinished", OLD_FIELD[] = "__is_old";

static bool is_cautioned_field(const Node *node, const void *emit) {
    const Node *argument = node->kind == NODE_FIELD ? labelled_argument(emit, node->text) : NULL;
    return argument && tree_calls(argument, "caution");
}

static bool hears(const Block *listener, const Node *emit) {
    if (!labelled_argument(emit, FIELD) || listener->takes_unfinished)
        return true;
    return listener->only_heeds_cautions ? tree_has(listener->body, is_cautioned_field, emit)
                                         : tree_reads_field(listener->body, FIELD);
}

Node *code_for_emit(Compiler *c, const Block *listener, const Node *emit) {
    Node *body = hears(listener, emit) ? listener->body : NULL;
    if (!listener->unfinished_body || !labelled_argument(emit, FIELD))
        return body;
    Node *both = make_block(c, listener->span, body);
    vec_push(c->arena, &both->list,
             make_if(c, make_field(c, listener, FIELD), listener->unfinished_body));
    return both;
}

static bool is_duration_field(const Node *node, const void *source) {
    return node->kind == NODE_FIELD &&
           ((const Source *)source)->fields.items[node->integer].type == &type_duration;
}

static bool is_longest(const Source *source, const Node *sample) {
    return sample->builtin->measure == MEASURE_MAX && sample->left &&
           is_duration_field(sample->left, source);
}

static Node *make_is_finished(Compiler *c, const Block *block) {
    return make_not(c, make_field(c, block, FIELD));
}

void admit_unfinished(Compiler *c, Block *block, Node *update) {
    const Source *source = block->subject;
    if (find_field(source, FIELD) == NONE || tree_reads_field(block->body, FIELD) ||
        !tree_has(update, is_duration_field, source))
        return;
    bool has_longest = vec_any(sample, &update->list, is_longest(source, *sample));
    // A query of durations listens even so, which lets the source caution it about a hang.
    if (!has_longest) {
        block->only_heeds_cautions = true;
        block->body =
            make_block(c, block->span, make_if(c, make_is_finished(c, block), block->body));
        return;
    }
    vec_each (sample, &update->list) {
        Measure *measure = &update->left->store->measures.items[(*sample)->integer];
        if (is_longest(source, *sample))
            measure->sample_text = arena_printf(c->arena, "%s so far", measure->sample_text);
        else
            (*sample)->right = make_and(c, make_is_finished(c, block), (*sample)->right);
    }
    block->takes_unfinished = true;
}

// ---- Checks

static Trend reversed(Trend trend) {
    return trend == TREND_RISING ? TREND_FALLING : trend == TREND_FALLING ? TREND_RISING : trend;
}

static Trend joined(Trend left, Trend right) {
    return left == TREND_FIXED || left == right ? right
           : right == TREND_FIXED               ? left
                                                : TREND_UNKNOWN;
}

static bool is_positive_number(const Node *node) {
    return (node->kind == NODE_INTEGER && node->integer > 0) ||
           (node->kind == NODE_FRACTION && node->fraction > 0);
}

static bool is_measure(const Node *node, const void *unused) {
    (void)unused;
    return node->kind == NODE_CALL && node->builtin->is_measure;
}

static Trend trend_of(const Source *source, const Node *node, const Node *where);

// More events may turn out to belong in it, since a null field may yet get a value.
static Trend trend_of_measure(const Source *source, const Node *call, const Node *where) {
    Trend trend = where ? trend_of(source, where, NULL) : TREND_FIXED;
    if (call->list.count)
        trend = joined(trend, trend_of(source, call->list.items[0], NULL));
    return trend == TREND_FIXED && call->list.count ? TREND_RISING : trend;
}

// Only a duration changes while an event waits.
static Trend trend_of(const Source *source, const Node *node, const Node *where) {
    if (is_measure(node, NULL))
        return trend_of_measure(source, node, where);
    if (!tree_has(node, is_duration_field, source) && !tree_has(node, is_measure, NULL))
        return TREND_FIXED;
    if (node->kind == NODE_FIELD)
        return TREND_RISING;
    if (node->kind == NODE_UNARY && (node->op == OP_NOT || node->op == OP_NEGATE))
        return reversed(trend_of(source, node->left, where));
    if (node->kind != NODE_BINARY)
        return TREND_UNKNOWN;
    Trend left = trend_of(source, node->left, where), right = trend_of(source, node->right, where);
    switch (node->op) {
    case OP_AND:
    case OP_OR:
    case OP_ADD:
        return joined(left, right);
    case OP_GREATER:
    case OP_GREATER_EQUAL:
    case OP_SUBTRACT:
        return joined(left, reversed(right));
    case OP_LESS:
    case OP_LESS_EQUAL:
        return joined(reversed(left), right);
    case OP_MULTIPLY:
    case OP_DIVIDE:
        if (is_positive_number(node->right) || (is_measure(node->right, NULL) && !right))
            return left;
        return node->op == OP_MULTIPLY && is_positive_number(node->left) ? right : TREND_UNKNOWN;
    default:
        return TREND_UNKNOWN;
    }
}

// Adds a sample for each measure, of the events that pass `where`. With `may_guess`, a comparison
// with a field that has no value as yet counts as true.
static void add_samples(Compiler *c, const Source *source, Node *update, Node *formula,
                        const Node *where, bool may_guess) {
    if (!is_measure(formula, NULL)) {
        node_each_child (child, formula)
            add_samples(c, source, update, *child, where, may_guess);
        return;
    }
    Node *sample = make_sample(formula, update->list.count);
    Node *condition = make_and(c, where ? clone_code(c, where) : NULL, sample->right);
    if (condition)
        condition = may_guess ? when_possible(c, condition, is_duration_field, source)
                              : when_true(c, condition);
    sample->right = make_and(c, condition, sample->left ? when_known(c, sample->left) : NULL);
    vec_push(c->arena, &update->list, sample);
}

static Store *unfinished_store_of(Compiler *c, Query *query) {
    if (query->unfinished_store)
        return query->unfinished_store;
    Store *store =
        scope_store(c, c->user, STORE_MAP, arena_printf(c->arena, "@unfinished#%d", query->index),
                    query->syntax->span);
    store->query = query;
    for (int set = 0; set < 2; set++) {
        vec_each (measure, &query->store->measures) {
            vec_push(c->arena, &store->measures, *measure);
            vec_last(&store->measures).sample_text =
                arena_printf(c->arena, "%d %s", set, measure->sample_text);
        }
    }
    return query->unfinished_store = store;
}

void tally_unfinished(Compiler *c, Block *block, const Node *update, const Node *where,
                      const Node *formula) {
    const Source *source = block->subject;
    if (find_field(source, FIELD) == NONE || tree_reads_field(update->left, FIELD) ||
        tree_reads_field(formula, FIELD) || tree_reads_field(where, FIELD))
        return;
    // A bare count is sure only of its least value.
    Trend trend = trend_of(source, formula, where);
    PlanGoal *goal = block->query->plan.goal;
    goal->trend = joined(goal->trend, trend == TREND_FIXED ? TREND_RISING : trend);

    // Only a check about time guesses at an outcome, or every idle thread in a system call would be
    // a possible error.
    bool is_timed = tree_has(formula, is_duration_field, source) ||
                    (where && tree_has(where, is_duration_field, source));
    Node *map = clone_code(c, update->left);
    map->store = unfinished_store_of(c, block->query);
    map->text = map->store->name;
    Node *tally = make_named(c, NODE_UPDATE, update->span, NULL, map);
    add_samples(c, source, tally, clone_code(c, formula), where, false);
    add_samples(c, source, tally, clone_code(c, formula), where, is_timed);
    Node *condition = !where     ? NULL
                      : is_timed ? when_possible(c, clone_code(c, where), is_duration_field, source)
                                 : when_true(c, clone_code(c, where));
    // What began before the trace can be too slow in it, but is not one of its events to count.
    if (!is_timed && find_field(source, OLD_FIELD) != NONE)
        condition = make_and(c, make_not(c, make_field(c, block, OLD_FIELD)), condition);

    block->unfinished_body = make_block(c, block->span, make_if(c, condition, tally));
}
