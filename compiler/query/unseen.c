// A source can know that work was done which it cannot show as events, such as stores to a mapped
// file. It says so with emit(unseen = "message", ...) and whatever fields it has. No listener gets
// an event. The message is printed at exit, and doubts each check, if they could have wanted one.
#include "compiler/builtins/builtin.h"

static const char LABEL[] = "unseen";

bool is_unseen_label(const Source *source, const Node *argument) {
    return argument->kind == NODE_LABELLED && equal(argument->text, LABEL) &&
           find_field(source, LABEL) == NONE;
}

// Adds the condition of each count() to `any`. False if some measure takes every event.
static bool add_conditions(Compiler *c, Node *formula, Node **any) {
    if (formula->kind != NODE_CALL) {
        bool has_conditions = true;
        node_each_child (child, formula)
            has_conditions &= add_conditions(c, *child, any);
        return has_conditions;
    }
    if (formula->builtin->measure != MEASURE_COUNT || !formula->list.count)
        return false;
    Node *condition = when_possible(c, formula->list.items[0], NULL, NULL);
    *any = *any ? make_binary(c, OP_OR, *any, condition) : condition;
    return true;
}

void admit_unseen(Compiler *c, Block *block, Node *where, const Nodes *formulas) {
    Node *any = NULL;
    bool has_conditions = true;
    vec_each (formula, formulas)
        has_conditions &= add_conditions(c, *formula, &any);
    Node *condition = make_and(c, where ? when_possible(c, where, NULL, NULL) : NULL,
                               has_conditions ? any : NULL);
    block->may_want_unseen = condition ? clone_code(c, condition) : NULL;
}

static Node *make_note(Compiler *c, const Node *message, Query *query) {
    Node *call = make_call(c, "__unseen", message->span, node_clone(c->arena, message));
    detail_of(c, call)->query = query;
    return call;
}

Node *note_unseen(Compiler *c, const Block *listener, const Node *message) {
    Node *notes = make_block(c, message->span, make_note(c, message, listener->query));
    vec_each (check, &listener->checks)
        if (*check != listener->query)
            vec_push(c->arena, &notes->list, make_note(c, message, *check));
    return make_block(c, message->span, make_if(c, listener->may_want_unseen, notes));
}
