// explain(latency) becomes a sum with more keys, which stdlib/explain.useq updates once for each
// piece of an event's time.
#include "base/explanation.h"
#include "compiler/builtins/builtin.h"

static const char SYNCHRONOUS[] = "synchronous";

static Node *make_piece(Compiler *c, Span span, const char *member) {
    return make_named(c, NODE_MEMBER, span, arena_printf(c->arena, "piece_%s", member),
                      make_named(c, NODE_STRING, span, "the piece", NULL));
}

static Column make_total(Compiler *c, Span span, const char *measure, const char *member,
                         const char *name) {
    Node *call = make_named(c, NODE_CALL, span, measure, NULL);
    vec_push(c->arena, &call->list, make_piece(c, span, member));
    return (Column){call, {name, span}, DIRECTION_NEITHER};
}

static bool can_explain(Compiler *c, const Block *block, const Node *call) {
    const QuerySyntax *syntax = block->query->syntax;
    const Node *value = call->list.count == 1 ? call->list.items[0] : NULL;
    if (syntax->measures.count > 1)
        diagnostic_help(error_at(c, call->span, "`explain` takes no other measure beside it"),
                        "write a second query");
    else if (!block->subject || find_field(block->subject, SYNCHRONOUS) == NONE)
        diagnostic_help(
            error_at(c, call->span, "`explain` needs events that begin and end on one thread"),
            "those of http, sql, redis, dns, call:, syscall and fs do");
    else if (!value || value->kind != NODE_NAME || !equal(value->text, "latency") ||
             find_field(block->subject, "latency") == NONE)
        error_at(c, call->span, "`explain` takes the field `latency`, and nothing else");
    else
        return true;
    return false;
}

const Column *find_explain(const QuerySyntax *syntax) {
    return vec_find(column, &syntax->measures,
                    column->value->kind == NODE_CALL && equal(column->value->text, "explain"));
}

const QuerySyntax *explain_as_sum(Compiler *c, const Block *block) {
    static const char *const keys[PIECE_KEY_COUNT][2] = {
        [PIECE_BUCKET] = {"bucket", "bucket"},
        [PIECE_SHARE] = {"share", "share"},
        [PIECE_ACTIVITY] = {"activity", "activity"},
        [PIECE_ON] = {"on", "on"},
        [PIECE_OBJECT] = {"object", "object"},
        [PIECE_HOLDER] = {"holder", "holder"},
        [PIECE_HOLDER_PID] = {"holder_pid", "holder_pid"},
        [PIECE_FUNCTION] = {"function", "function"},
        [PIECE_STACK] = {"frames", "stack"}};
    const QuerySyntax *syntax = block->query->syntax;
    const Column *found = find_explain(syntax);
    if (!found || !can_explain(c, block, found->value))
        return found ? NULL : syntax;
    Span span = found->value->span;
    QuerySyntax *sum = arena_dup(c->arena, syntax);
    sum->measures = sum->keys = (Columns){0};
    vec_push(c->arena, &sum->measures, make_total(c, span, "sum", "time", "time"));
    vec_push(c->arena, &sum->measures, make_total(c, span, "count", "is_first", "events"));
    vec_each (key, &syntax->keys)
        vec_push(c->arena, &sum->keys, *key);
    for (size_t i = 0; i < PIECE_KEY_COUNT; i++)
        vec_push(c->arena, &sum->keys,
                 (Column){make_piece(c, span, keys[i][0]),
                          {arena_printf(c->arena, "explain.%s", keys[i][1]), span},
                          DIRECTION_NEITHER});
    block->query->plan.explains = true;
    return sum;
}

// `otherwise` stands in for a field that is null, or that the source lacks.
static Node *field_or(Compiler *c, const Block *block, const char *name, Node *otherwise) {
    if (find_field(block->subject, name) == NONE)
        return otherwise;
    Node *field = make_field(c, block, name), *is_known = when_known(c, field);
    if (!is_known)
        return field;
    Node *choice = make_named(c, NODE_IF, field->span, NULL, is_known);
    choice->has_tail = choice->is_ternary = true;
    choice->right = field;
    choice->third = otherwise;
    return choice;
}

static Variable *find_piece(Node *node) {
    Variable *found =
        node->variable && equal(node->variable->name, "$piece") ? node->variable : NULL;
    node_each_child (child, node)
        found = found ? found : find_piece(*child);
    return found;
}

Node *for_each_piece(Compiler *c, const Block *block, Node *update) {
    Span span = update->span;
    Node *loop =
        expand_library_statement(c, make_named(c, NODE_CALL, span, "__for_each_piece", NULL));
    fill_placeholder(c, &loop, "the latency", make_field(c, block, "latency"));
    fill_placeholder(c, &loop, "the queue", field_or(c, block, "queue", make_integer(c, span, 0)));
    fill_placeholder(c, &loop, "whether it is synchronous", make_field(c, block, SYNCHRONOUS));
    fill_placeholder(c, &loop, "the thread", make_field(c, block, "tid"));
    fill_placeholder(c, &update, "the piece", make_read(c, find_piece(loop), span));
    fill_placeholder(c, &loop, "the block", update);
    return make_block(c, span, make_if(c, when_known(c, make_field(c, block, "latency")), loop));
}
