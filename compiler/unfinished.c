// Work that is still under way when the trace stops has no latency yet, only a lower bound. That
// would spoil a count or a percentile, but a maximum that left it out would hide a hang. So such an
// event reaches only the `max` of a duration, and code that names the field `unfinished`.
#include "compiler/builtins/builtin.h"

static const char FIELD[] = "unfinished";

static bool is_unfinished_emit(const Node *emit) {
    vec_each (argument, &emit->list)
        if ((*argument)->kind == NODE_LABELLED && equal((*argument)->text, FIELD))
            return true;
    return false;
}

static bool is_the_field(const Node *node, const void *unused) {
    (void)unused;
    return node->kind == NODE_FIELD && equal(node->text, FIELD);
}

static bool asks_about_unfinished(const Node *code) {
    return tree_has(code, is_the_field, NULL);
}

static bool is_caution(const Node *node, const void *unused) {
    (void)unused;
    return is_call_to(node, "caution");
}

static bool is_cautioned_field(const Node *node, const void *emit) {
    vec_each (argument, &((const Node *)emit)->list)
        if (node->kind == NODE_FIELD && (*argument)->kind == NODE_LABELLED &&
            equal((*argument)->text, node->text))
            return tree_has(*argument, is_caution, NULL);
    return false;
}

bool hears(const Block *listener, const Node *emit) {
    if (!is_unfinished_emit(emit) || listener->takes_unfinished)
        return true;
    return listener->only_heeds_cautions ? tree_has(listener->body, is_cautioned_field, emit)
                                         : asks_about_unfinished(listener->body);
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
    Node *field = make_named(c, NODE_FIELD, block->span, FIELD, NULL);
    field->integer = find_field(block->subject, FIELD);
    return make_not(c, field);
}

void admit_unfinished(Compiler *c, Block *block, Node *update) {
    const Source *source = block->subject;
    if (find_field(source, FIELD) == NONE || asks_about_unfinished(block->body) ||
        !tree_has(update, is_duration_field, source))
        return;
    bool has_longest = false;
    vec_each (sample, &update->list)
        has_longest |= is_longest(source, *sample);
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
