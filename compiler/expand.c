// Expands statements and expressions, and ties each variable to its declaration.
#include "compiler/builtins/builtin.h"
#include "compiler/expander.h"

enum { DEEPEST_EXPANSION = 2 * DEEPEST_NESTING };
// Far more than are shown. Each may search every name for a suggestion.
enum { MAX_ERRORS = 200 };

Span expander_span(const Expander *e, const Node *syntax) {
    return e->site.file ? e->site : syntax->span;
}

Node *expand_failed(Expander *e, const Node *syntax) {
    return node_new(e->c->arena, NODE_FAILED, expander_span(e, syntax));
}

static Node *copy_of(Expander *e, const Node *syntax) {
    Node *node = arena_copy(e->c->arena, syntax, sizeof *syntax);
    node->span = expander_span(e, syntax);
    node->left = node->right = node->third = NULL;
    node->list = (Nodes){0};
    node->scope = e->scope;
    return node;
}

static void expand_typeof(Expander *e, Node *node) {
    if (node->type_name)
        node->third = expand(e, node->type_name->operand);
}

static Node *expand_children(Expander *e, const Node *syntax) {
    Node *node = copy_of(e, syntax);
    expand_typeof(e, node);
    node->left = expand(e, syntax->left);
    node->right = expand(e, syntax->right);
    vec_each (item, &syntax->list)
        vec_push(e->c->arena, &node->list, expand(e, *item));
    return node;
}

static Variable *visible_variable(const Expander *e, const char *name) {
    Variable *variable = NULL;
    for (const VariableScope *frame = e->frame; frame && !variable; frame = frame->parent)
        variable = table_get(&frame->variables, name);
    return variable;
}

static Variable *declare_variable(Expander *e, const Node *syntax) {
    bool is_users = e->block->scope == e->c->user;
    Variable *variable = make_variable(e->c, syntax->text, expander_span(e, syntax),
                                       is_users ? USE_WHOLE : USE_NONE);
    table_set(e->c->arena, &e->frame->variables, syntax->text, variable);
    return variable;
}

// In the older dialect a variable outlives its block, so all of that name become one.
static Variable *hoist(Expander *e, const char *name) {
    Variable *first = NULL;
    vec_each (retired, &e->retired) {
        if (!equal((*retired)->name, name))
            continue;
        (*retired)->merged_into = first;
        first = first ? first : *retired;
    }
    if (first) {
        first->is_hoisted = true;
        table_set(e->c->arena, &e->outermost->variables, name, first);
    }
    return first;
}

Variable *expand_variable(Expander *e, const Node *syntax) {
    Variable *variable = visible_variable(e, syntax->text);
    variable = variable ? variable : hoist(e, syntax->text);
    if (variable)
        return variable;
    Suggestion suggestion = {.word = syntax->text};
    for (const VariableScope *frame = e->frame; frame; frame = frame->parent)
        table_each (entry, &frame->variables)
            suggestion_offer(&suggestion, entry->key);
    Diagnostic *error = error_at(e->c, expander_span(e, syntax),
                                 "%s is read before anything is assigned to it", syntax->text);
    if (!diagnostic_suggest(error, &suggestion))
        diagnostic_help(error,
                        "a variable lasts for one run of one block; `self.%s` lasts for a "
                        "thread, and `@%s` for the whole trace",
                        syntax->text + 1, syntax->text + 1);
    return NULL;
}

Store *expand_store(Expander *e, const Node *syntax) {
    Store *store = table_get(&e->maps, syntax->text);
    if (!store)
        store = scope_store(e->c, e->scope, STORE_MAP, syntax->text, expander_span(e, syntax));
    store->is_named = true;
    return store;
}

// Several keys are one tuple.
static Node *expand_map(Expander *e, const Node *syntax) {
    Node *node = expand_children(e, syntax);
    node->store = expand_store(e, syntax);
    node->text = node->store->name;
    if (node->list.count > 1) {
        Node *tuple = node_new(e->c->arena, NODE_TUPLE, node->span);
        tuple->list = node->list;
        node->list = (Nodes){0};
        vec_push(e->c->arena, &node->list, tuple);
    }
    return node;
}

static void open_frame(Expander *e, VariableScope *frame) {
    *frame = (VariableScope){.parent = e->frame};
    e->frame = frame;
}

static void close_frame(Expander *e) {
    vec_each (variable, &e->frame->implicit)
        vec_push(e->c->arena, &e->retired, *variable);
    e->frame = e->frame->parent;
}

static Node *expand_block(Expander *e, const Node *syntax, bool wants_value) {
    Node *block = copy_of(e, syntax);
    block->has_tail = syntax->has_tail && wants_value;
    VariableScope frame;
    open_frame(e, &frame);
    vec_each (item, &syntax->list) {
        bool is_tail = block->has_tail && item == &vec_last(&syntax->list);
        vec_push(e->c->arena, &block->list, expand_as(e, *item, is_tail));
    }
    close_frame(e);
    return block->has_tail && block->list.count == 1 ? block->list.items[0] : block;
}

static bool asks_for_type(const Node *node, const void *unused) {
    (void)unused;
    return node->kind == NODE_SIZEOF || node->kind == NODE_OFFSETOF ||
           (node->kind == NODE_CALL && node->builtin->flags & BUILTIN_OF_TYPE);
}

// One that asks about types stays, for the checker to work out.
static Node *expand_comptime(Expander *e, const Node *syntax) {
    Node *operand = expand(e, syntax->left);
    Wide value = 0;
    if (operand->kind == NODE_STRING || operand->kind == NODE_BOOL)
        return operand;
    bool is_known = constant_value(NULL, operand, &value);
    if (!is_known && tree_has(operand, asks_for_type, NULL))
        return make_named(e->c, NODE_COMPTIME, operand->span, NULL, operand);
    if (!is_known && operand->kind != NODE_FAILED)
        error_at(e->c, operand->span, "`comptime` needs a value that is known at compile time");
    return make_integer(e->c, operand->span, value);
}

// `a ?: b` works `a` out once.
static Node *expand_fallback(Expander *e, const Node *syntax) {
    Compiler *c = e->c;
    Node *node = copy_of(e, syntax), *first = expand(e, syntax->left);
    node->third = expand(e, syntax->third);
    node->has_tail = true;
    if (first->kind == NODE_INTEGER || first->kind == NODE_FIELD) {
        node->left = first;
        node->right = node_clone(c->arena, first);
        return node;
    }
    Variable *variable = make_variable(c, "$first", first->span, USE_NONE);
    node->left = make_read(c, variable, first->span);
    node->right = make_read(c, variable, first->span);
    Node *block = make_block(c, node->span, make_let(c, variable, first));
    vec_push(c->arena, &block->list, node);
    block->has_tail = true;
    return block;
}

static Node *expand_if(Expander *e, const Node *syntax, bool wants_value) {
    if (!syntax->right)
        return expand_fallback(e, syntax);
    Node *node = copy_of(e, syntax);
    node->left = expand(e, syntax->left);
    bool is_undecided = node->left->kind == NODE_COMPTIME;
    if (syntax->left->kind == NODE_COMPTIME && !is_undecided) {
        const Node *taken = node->left->integer ? syntax->right : syntax->third;
        return taken ? expand_as(e, taken, wants_value) : make_block(e->c, node->span, NULL);
    }
    node->has_tail = wants_value && syntax->third;
    e->c->undecided_depth += is_undecided;
    node->right = expand_as(e, syntax->right, node->has_tail);
    node->third = expand_as(e, syntax->third, node->has_tail);
    e->c->undecided_depth -= is_undecided;
    // A branch that is only a value has lost its braces.
    node->is_ternary |= node->has_tail;
    return node;
}

static Node *expand_loop(Expander *e, const Node *syntax) {
    Node *node = copy_of(e, syntax);
    node->right = expand(e, syntax->right);
    vec_each (bound, &syntax->list)
        vec_push(e->c->arena, &node->list, expand(e, *bound));
    VariableScope frame;
    open_frame(e, &frame);
    node->left = syntax->kind == NODE_FOR ? make_read(e->c, declare_variable(e, syntax->left),
                                                      expander_span(e, syntax->left))
                                          : expand(e, syntax->left);
    node->third = expand_as(e, syntax->third, false);
    close_frame(e);
    return node;
}

static Node *expand_let(Expander *e, const Node *syntax) {
    Node *node = copy_of(e, syntax);
    expand_typeof(e, node);
    node->right = expand(e, syntax->right);
    const Variable *twin = table_get(&e->frame->variables, syntax->left->text);
    if (twin)
        diagnostic_also(error_at(e->c, node->span, "%s is declared twice", twin->name), twin->span,
                        "the first is here");
    Variable *variable = declare_variable(e, syntax->left);
    node->left = make_read(e->c, variable, variable->span);
    return node;
}

static Node *make_update(Compiler *c, Node *assignment) {
    Node *call = assignment->right;
    Store *store = assignment->left->store;
    if (!store->measures.count)
        vec_push(c->arena, &store->measures,
                 (Measure){.builtin = call->builtin, .span = call->span, .type = &type_unknown});
    assignment->kind = NODE_UPDATE;
    assignment->right = NULL;
    vec_push(c->arena, &assignment->list, make_sample(call, 0));
    return assignment;
}

static bool ends_in_measure(const Node *value) {
    if (value->kind == NODE_BLOCK && value->has_tail)
        return ends_in_measure(vec_last(&value->list));
    if (value->kind == NODE_IF && value->has_tail)
        return ends_in_measure(value->right) && ends_in_measure(value->third);
    return value->kind == NODE_CALL && value->builtin->is_measure;
}

// `@m = { ...; count() }` becomes `{ ...; @m = count(); }`.
static Node *update_at_ends(Compiler *c, const Node *map, Node *value, Span span) {
    if (value->kind == NODE_CALL) {
        Node *assignment = make_named(c, NODE_ASSIGN, span, NULL, node_clone(c->arena, map));
        assignment->right = value;
        return make_update(c, assignment);
    }
    value->has_tail = value->is_ternary = false;
    if (value->kind == NODE_BLOCK) {
        vec_last(&value->list) = update_at_ends(c, map, vec_last(&value->list), span);
    } else {
        value->right = make_block(c, span, update_at_ends(c, map, value->right, span));
        value->third = make_block(c, span, update_at_ends(c, map, value->third, span));
    }
    return value;
}

static Node *make_part_assignment(Compiler *c, const Node *assignment) {
    Node *part = assignment->left, *call = make_call(c, "__set", assignment->span, part);
    vec_push(c->arena, &call->list,
             assignment->op == OP_NONE
                 ? assignment->right
                 : make_binary(c, assignment->op, node_clone(c->arena, part), assignment->right));
    return call;
}

static Node *expand_assignment(Expander *e, const Node *syntax) {
    const Node *target = syntax->left;
    Node *node = copy_of(e, syntax);
    bool is_plain = syntax->kind == NODE_ASSIGN && syntax->op == OP_NONE;
    node->right = syntax->right ? expand(e, syntax->right) : make_integer(e->c, node->span, 1);
    if (is_plain && target->kind == NODE_NAME && equal(target->text, "_"))
        return make_block(e->c, node->span, node->right);
    if (is_plain && target->kind == NODE_VARIABLE && !visible_variable(e, target->text)) {
        Variable *variable = declare_variable(e, target);
        vec_push(e->c->arena, &e->frame->implicit, variable);
        return make_let(e->c, variable, node->right);
    }
    node->left = expand(e, target);
    NodeKind kind = node->left->kind;
    if (kind != NODE_VARIABLE && whole_of(node->left)->kind == NODE_VARIABLE)
        return make_part_assignment(e->c, node);
    if (kind != NODE_VARIABLE && kind != NODE_MAP && kind != NODE_SELF) {
        if (kind != NODE_FAILED)
            error_at(e->c, node->left->span,
                     "only a $variable, a @map or a `self.` variable can be assigned to");
        return expand_failed(e, syntax);
    }
    return is_plain && kind == NODE_MAP && ends_in_measure(node->right)
               ? update_at_ends(e->c, node->left, node->right, node->span)
               : node;
}

// A number if it reads as one, and otherwise a string. str() finds the text either way.
static Node *expand_positional(Expander *e, const Node *syntax) {
    const Strings *given = &e->c->options->positional;
    Span span = expander_span(e, syntax);
    if (syntax->integer < 0)
        return make_integer(e->c, span, given->count);
    const char *text =
        syntax->integer <= (Wide)given->count ? given->items[syntax->integer - 1] : "";
    const char *problem = NULL;
    Node *node =
        *text ? parse_number(e->c->arena, text, span, &problem) : make_integer(e->c, span, 0);
    if (!node || node->kind != NODE_INTEGER)
        return make_named(e->c, NODE_STRING, span, text, NULL);
    node->text = text;
    detail_of(e->c, node)->is_script_argument = true;
    return node;
}

static bool gives_sign(const Node *node, const void *unused) {
    (void)unused;
    return node->op == OP_SUBTRACT || node->op == OP_NEGATE ||
           (node->kind == NODE_INTEGER && node->integer < 0);
}

// `-1` and `~7` are literals too. The latter is 64 bits with no sign, as is `~(1 | 2)`.
static Node *expand_unary(Expander *e, const Node *syntax) {
    Node *node = expand_children(e, syntax);
    Wide value = 0;
    bool is_literal = node->left->kind == NODE_INTEGER
                          ? node->op == OP_COMPLEMENT || node->op == OP_NEGATE
                          : node->op == OP_COMPLEMENT && !tree_has(node->left, gives_sign, NULL);
    if (!is_literal || !constant_value(NULL, node, &value))
        return node;
    Node *literal =
        make_integer(e->c, node->span, node->op == OP_COMPLEMENT ? (Wide)(uint64_t)value : value);
    literal->unit = node->left->unit;
    literal->text = syntax_text(e->c->arena, node);
    return literal;
}

static Node *expand_kind(Expander *e, const Node *syntax, bool wants_value) {
    switch (syntax->kind) {
    case NODE_NAME:
    case NODE_CALL:
        return expand_name(e, syntax, wants_value);
    case NODE_POSITIONAL:
        return expand_positional(e, syntax);
    case NODE_VARIABLE: {
        Variable *variable = expand_variable(e, syntax);
        return variable ? make_read(e->c, variable, expander_span(e, syntax))
                        : expand_failed(e, syntax);
    }
    case NODE_MAP:
        return expand_map(e, syntax);
    case NODE_MEMBER: {
        Node *special = expand_special_member(e, syntax);
        return special ? special : expand_children(e, syntax);
    }
    case NODE_UNARY:
        return expand_unary(e, syntax);
    case NODE_COMPTIME:
        return expand_comptime(e, syntax);
    case NODE_IF:
        return expand_if(e, syntax, wants_value);
    case NODE_BLOCK:
        return expand_block(e, syntax, wants_value);
    case NODE_ASSIGN:
    case NODE_STEP:
        return expand_assignment(e, syntax);
    case NODE_LET:
        return expand_let(e, syntax);
    case NODE_WHILE:
    case NODE_UNROLL:
    case NODE_FOR:
        return expand_loop(e, syntax);
    case NODE_SIZEOF:
        // A lone name here may be a typedef's.
        if (syntax->left && syntax->left->kind == NODE_NAME &&
            !is_value_name(e, syntax->left->text)) {
            Node *node = copy_of(e, syntax);
            node->type_name = arena_new(e->c->arena, TypeName);
            node->type_name->span = expander_span(e, syntax->left);
            vec_push(e->c->arena, &node->type_name->words, syntax->left->text);
            return node;
        }
        return expand_children(e, syntax);
    default:
        return expand_children(e, syntax);
    }
}

Node *expand_as(Expander *e, const Node *syntax, bool wants_value) {
    if (!syntax)
        return NULL;
    Compiler *c = e->c;
    if (c->expansion_depth > DEEPEST_EXPANSION && !c->cannot_go_on)
        error_at(c, expander_span(e, syntax),
                 "with its macros expanded, the program nests more than %d deep",
                 DEEPEST_EXPANSION);
    c->cannot_go_on |=
        c->expansion_depth > DEEPEST_EXPANSION || c->diagnostics->error_count > MAX_ERRORS;
    if (c->cannot_go_on || !fits_part_limit(c, ++c->node_count, expander_span(e, syntax)))
        return expand_failed(e, syntax);
    c->expansion_depth++;
    Node *node = expand_kind(e, syntax, wants_value);
    c->expansion_depth--;
    return node;
}

Node *expand(Expander *e, const Node *syntax) {
    return expand_as(e, syntax, true);
}

static Node *expand_from(Expander e, const Node *syntax, bool wants_value) {
    VariableScope frame = {0};
    e.frame = e.outermost = &frame;
    return expand_as(&e, syntax, wants_value);
}

static Expander expander_of(Compiler *c, Block *block) {
    return (Expander){.c = c, .block = block, .scope = block->scope, .sees_fields = true};
}

Node *expand_in_block(Compiler *c, Block *block, const Node *syntax) {
    return expand_from(expander_of(c, block), syntax, true);
}

static Node *expand_in_library(Compiler *c, const Node *syntax, bool wants_value) {
    Block block = {.scope = c->library};
    Expander e = expander_of(c, &block);
    e.site = syntax->span;
    return expand_from(e, syntax, wants_value);
}

Node *expand_library_macro(Compiler *c, const char *name, Span span) {
    return expand_in_library(c, make_named(c, NODE_NAME, span, name, NULL), true);
}

Node *expand_library_statement(Compiler *c, const Node *syntax) {
    return expand_in_library(c, syntax, false);
}

void expand_probe_block(Compiler *c, Block *block) {
    const Node *predicate = block->syntax->predicate;
    Node *condition = expand_in_block(c, block, predicate);
    if (predicate && predicate->kind == NODE_COMPTIME && condition->kind != NODE_COMPTIME) {
        if (!condition->integer)
            return;
        condition = NULL;
    }
    Node *body = expand_from(expander_of(c, block), block->syntax->body, false);
    block->body = make_block(c, body->span, make_if(c, condition, body));
    if (block->scope == c->user && !block->subject)
        block->filter = expand_library_macro(c, "__block_filter", block->span);
}

void expand_pass(Compiler *c) {
    vec_each (source, &c->used_sources) {
        vec_each (field, &(*source)->fields) {
            Block block = {.scope = field->scope, .subject = *source, .owner = *source};
            field->fallback = expand_in_block(c, &block, field->syntax->fallback);
        }
    }
    vec_each (block, &c->blocks)
        if ((*block)->syntax)
            expand_probe_block(c, *block);
}
