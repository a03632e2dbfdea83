// Only the runtime knows a frame's name, so a probe cannot tell whether in_stack() holds, or
// whether `stack.leaf` or `line` equals a string. It runs the query once for each outcome that
// these tests could have, and records that outcome with the stack. The runtime keeps what was
// guessed right.
#include "compiler/builtins/builtin.h"

typedef struct {
    Compiler *c;
    PlanStackTests tests;
    Strings test_texts, stack_texts;
    Nodes stacks;
} Finder;

static size_t index_of(Compiler *c, Strings *texts, const char *text) {
    const char **found = vec_find(each, texts, equal(*each, text));
    if (!found)
        vec_push(c->arena, texts, text);
    return found ? (size_t)(found - texts->items) : texts->count - 1;
}

// Gives the stack that the node tests, or null.
static Node *read_test(Compiler *c, const Node *node, PlanStackTest *test) {
    *test = (PlanStackTest){.part = STACK_PART_ALL};
    if (is_call_to(node, "in_stack")) {
        vec_each (pattern, &node->list)
            vec_push(c->arena, &test->patterns, (*pattern)->text);
        return node->left;
    }
    if (node->kind != NODE_BINARY || (node->op != OP_EQUAL && node->op != OP_NOT_EQUAL))
        return NULL;
    bool is_reversed = node->left->kind == NODE_STRING;
    const Node *member = is_reversed ? node->right : node->left;
    const Node *literal = is_reversed ? node->left : node->right;
    if (member->kind != NODE_MEMBER || literal->kind != NODE_STRING ||
        !find_stack_part(member->text, &test->part) || !stack_part_is_text(test->part))
        return NULL;
    vec_push(c->arena, &test->patterns, literal->text);
    return member->left;
}

static bool is_stack(const Block *block, const Node *node) {
    if (node->kind == NODE_FIELD) {
        const Type *type = block->subject->fields.items[node->integer].type;
        return type && type_is_stack(type);
    }
    return node->kind == NODE_CALL && node->builtin->flags & BUILTIN_UNWINDS;
}

// Bit i of `outcome` is that of test i. Tests are numbered as they are first met.
static void assume(Finder *finder, const Block *block, Node **place, unsigned outcome) {
    Compiler *c = finder->c;
    Node *node = *place;
    PlanStackTest test;
    Node *stack = read_test(c, node, &test);
    if (!stack || (node->kind == NODE_BINARY && !is_stack(block, stack))) {
        node_each_child (child, node)
            assume(finder, block, child, outcome);
        return;
    }
    test.stack = index_of(c, &finder->stack_texts, syntax_text(c->arena, stack));
    if (test.stack == finder->stacks.count)
        vec_push(c->arena, &finder->stacks, stack);
    size_t index = index_of(c, &finder->test_texts,
                            arena_printf(c->arena, "%zu %d %s", test.stack, test.part,
                                         strings_join(c->arena, &test.patterns, "\n")));
    if (index == finder->tests.count)
        vec_push(c->arena, &finder->tests, test);
    bool holds = index < MAX_STACK_TESTS && outcome >> index & 1;
    *place = make_bool(c, node->span, holds != (node->op == OP_NOT_EQUAL));
}

// As the last member of each key, or the last column of a trace.
static void record_guess(const Finder *finder, Node *node, unsigned outcome) {
    Compiler *c = finder->c;
    node_each_child (child, node)
        record_guess(finder, *child, outcome);
    bool is_trace = is_call_to(node, "trace");
    if (!is_trace && !(node->kind == NODE_MAP && node->store->query))
        return;
    Node *guess = node_new(c->arena, NODE_TUPLE, node->span);
    vec_push(c->arena, &guess->list, make_integer(c, node->span, outcome));
    vec_each (stack, &finder->stacks)
        vec_push(c->arena, &guess->list,
                 make_named(c, NODE_MEMBER, (*stack)->span, "__tested", clone_code(c, *stack)));
    if (!is_trace && !node->list.count)
        vec_push(c->arena, &node->list, node_new(c->arena, NODE_TUPLE, node->span));
    vec_push(c->arena, is_trace ? &node->list : &node->list.items[0]->list,
             is_trace ? make_named(c, NODE_LABELLED, node->span, "__guess", guess) : guess);
}

static Node *copy_for(Finder *finder, const Block *block, const Node *code, unsigned outcome) {
    Node *copy = clone_code(finder->c, code);
    assume(finder, block, &copy, outcome);
    return copy;
}

static Node *for_every_outcome(Finder *finder, const Block *block, const Node *code) {
    Node *all = code ? make_block(finder->c, code->span, NULL) : NULL;
    for (unsigned outcome = 0; code && outcome < 1U << finder->tests.count; outcome++) {
        vec_push(finder->c->arena, &all->list, copy_for(finder, block, code, outcome));
        record_guess(finder, vec_last(&all->list), outcome);
    }
    return all;
}

static bool may_be_test(const Node *node, const void *c) {
    PlanStackTest test;
    return read_test((Compiler *)c, node, &test) != NULL;
}

void defer_stack_tests(Compiler *c, Block *block) {
    if (!tree_has(block->body, may_be_test, c))
        return;
    Finder finder = {.c = c};
    copy_for(&finder, block, block->body, 0);
    if (finder.tests.count > MAX_STACK_TESTS) {
        diagnostic_help(error_at(c, block->query->syntax->span,
                                 "a query can test the names in a stack at most %d times",
                                 MAX_STACK_TESTS),
                        "one `in_stack` can take several patterns, and holds if any matches");
        finder.tests.count = 1;
    }
    if (!finder.tests.count)
        return;
    block->query->plan.stack_tests = finder.tests;
    block->body = for_every_outcome(&finder, block, block->body);
    block->unfinished_body = for_every_outcome(&finder, block, block->unfinished_body);
    Node *any = NULL;
    for (unsigned outcome = 0; block->may_want_unseen && outcome < 1U << finder.tests.count;
         outcome++) {
        Node *one = copy_for(&finder, block, block->may_want_unseen, outcome);
        any = any ? make_binary(c, OP_OR, any, one) : one;
    }
    block->may_want_unseen = any;
}
