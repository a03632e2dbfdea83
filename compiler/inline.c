// Each emit() becomes a variable for each field, then a copy of whatever listens to the source.
#include "compiler/builtins/builtin.h"

typedef struct {
    Compiler *c;
    Source *source;
    Variable **values, **flags; // by field; a flag only where the field can be null
    Node **arguments;           // the same
} Site;

typedef void EmitVisitor(Compiler *c, Source *source, Node **place);

static void visit_emits(Compiler *c, Source *source, Node **place, EmitVisitor *visit) {
    if (is_call_to(*place, "emit")) {
        visit(c, source, place);
        return;
    }
    node_each_child (child, *place)
        visit_emits(c, source, child, visit);
}

static void each_emit(Compiler *c, Source *source, EmitVisitor *visit) {
    vec_each (block, &c->blocks)
        if ((*block)->owner == source && (*block)->body)
            visit_emits(c, source, &(*block)->body, visit);
}

// By field: the first argument that names it, or null.
static Node **arguments_by_field(Compiler *c, const Source *source, const Node *emit) {
    Node **arguments = arena_array(c->arena, Node *, source->fields.count);
    vec_each (argument, &emit->list) {
        int field =
            (*argument)->kind == NODE_LABELLED ? find_field(source, (*argument)->text) : NONE;
        if (field != NONE && !arguments[field])
            arguments[field] = *argument;
    }
    return arguments;
}

// A common field that the source hides gets the value of the field that hides it.
static Node *given_value(const Source *source, Node *const *arguments, const Field *field) {
    const Node *argument = arguments[find_field(source, field->syntax->name.text)];
    return argument ? argument->left : NULL;
}

static bool can_be_null(const Node *value) {
    if (value->kind == NODE_IF && value->has_tail)
        return can_be_null(value->right) || can_be_null(value->third);
    if (value->kind == NODE_BLOCK && value->has_tail)
        return can_be_null(vec_last(&value->list));
    return value->kind == NODE_NULL || value->kind == NODE_OPTIONAL;
}

// A field that comes from another source's null field is null too.
static void carry_nulls(Compiler *c, Source *source, Node **emit) {
    (void)source;
    vec_each (argument, &(*emit)->list)
        if ((*argument)->kind == NODE_LABELLED)
            (*argument)->left = make_optional(c, (*argument)->left);
}

static void check_emit_fields(Compiler *c, Source *source, Node **emit) {
    Node **arguments = arguments_by_field(c, source, *emit);
    vec_each (argument, &(*emit)->list) {
        const char *name = (*argument)->text;
        if ((*argument)->kind != NODE_LABELLED)
            error_at(c, (*argument)->span, "write `field = value` for each field");
        else if (is_unseen_label(source, *argument))
            continue;
        else if (find_field(source, name) == NONE)
            report_no_field(c, source, name, (*argument)->span, (Suggestion){.word = name});
        else if (arguments[find_field(source, name)] != *argument)
            error_at(c, (*argument)->span, "`%s` is given twice", name);
    }
    bool is_early = is_early_emit(*emit);
    vec_each (field, &source->fields) {
        const Node *value = given_value(source, arguments, field);
        field->is_nullable |= value ? can_be_null(value) : !field->fallback;
        field->is_late |= !value && !field->fallback && is_early;
    }
}

static bool reads_later_field(const Node *node, const void *index) {
    return node->kind == NODE_FIELD && node->integer >= *(const ptrdiff_t *)index;
}

static void find_nullable_fields(Compiler *c, Source *source) {
    each_emit(c, source, check_emit_fields);
    vec_each (field, &source->fields) {
        if (!field->fallback)
            continue;
        ptrdiff_t index = field - source->fields.items;
        if (tree_has(field->fallback, reads_later_field, &index))
            error_at(c, field->fallback->span, "this can use only the fields above it");
        field->fallback = make_optional(c, field->fallback);
        settle_nulls(c, source, &field->fallback);
        field->is_nullable |= can_be_null(field->fallback);
    }
    vec_each (block, &c->blocks) {
        if ((*block)->subject != source || !(*block)->body)
            continue;
        warn_of_late_windows(c, *block);
        if ((*block)->owner)
            visit_emits(c, source, &(*block)->body, carry_nulls);
        settle_nulls(c, source, &(*block)->body);
        if ((*block)->unfinished_body)
            settle_nulls(c, source, &(*block)->unfinished_body);
        if ((*block)->may_want_unseen)
            settle_nulls(c, source, &(*block)->may_want_unseen);
    }
}

// Whether this emit() gives a literal that makes the condition false.
static bool is_ruled_out(const Site *site, const Node *condition) {
    bool is_negated = condition->kind == NODE_UNARY && condition->op == OP_NOT;
    const Node *field = is_negated ? condition->left : condition;
    const Node *value = field->kind == NODE_FIELD
                            ? given_value(site->source, site->arguments,
                                          &site->source->fields.items[field->integer])
                            : NULL;
    return value && value->kind == NODE_BOOL && (value->integer != 0) == is_negated;
}

static void bind_fields(const Site *site, Node **place) {
    Node *node = *place;
    // What listens to a hidden source is long, and each copy of it takes time to compile.
    if (is_hidden_source(site->source) && node->kind == NODE_IF && !node->third &&
        is_ruled_out(site, node->left)) {
        *place = make_block(site->c, node->span, NULL);
        return;
    }
    if (node->kind == NODE_FIELD || node->kind == NODE_HAS_FIELD)
        *place = make_read(site->c,
                           (node->kind == NODE_FIELD ? site->values : site->flags)[node->integer],
                           node->span);
    node_each_child (child, node)
        bind_fields(site, child);
}

static Node *bound_copy(const Site *site, const Node *code) {
    Node *copy = clone_code(site->c, code);
    bind_fields(site, &copy);
    return copy;
}

static Node *make_assignment(Compiler *c, Variable *variable, Node *value) {
    Node *assignment = make_let(c, variable, value);
    assignment->kind = NODE_ASSIGN;
    return assignment;
}

// The statement that sets a field and its flag on the paths where `value` is not null.
static Node *assign_if_known(const Site *site, size_t index, Node *value) {
    Compiler *c = site->c;
    if (!can_be_null(value)) {
        Node *both = make_block(c, value->span, make_assignment(c, site->values[index], value));
        vec_push(c->arena, &both->list,
                 make_assignment(c, site->flags[index], make_bool(c, value->span, true)));
        return both;
    }
    if (value->kind == NODE_NULL)
        return make_block(c, value->span, NULL);
    value->has_tail = value->is_ternary = false;
    if (value->kind == NODE_BLOCK) {
        vec_last(&value->list) = assign_if_known(site, index, vec_last(&value->list));
        return value;
    }
    value->kind = NODE_IF;
    value->right = assign_if_known(site, index, value->right);
    value->third = value->third ? assign_if_known(site, index, value->third) : NULL;
    return value;
}

static void declare_field(const Site *site, size_t index, const Node *emit, Node *block) {
    Compiler *c = site->c;
    const Field *field = &site->source->fields.items[index];
    Word name = field->syntax->name;
    Node *value = given_value(site->source, site->arguments, field);
    if (!value && field->fallback)
        value = bound_copy(site, field->fallback);
    Variable *variable =
        make_variable(c, arena_printf(c->arena, "$%s", name.text), name.span, USE_NONE);
    variable->declared = field->type;
    site->values[index] = variable;
    vec_push(c->arena, &block->list, make_let(c, variable, field->is_nullable ? NULL : value));
    if (!field->is_nullable)
        return;
    site->flags[index] =
        make_variable(c, arena_printf(c->arena, "$has_%s", name.text), name.span, USE_NONE);
    vec_push(c->arena, &block->list,
             make_let(c, site->flags[index], make_bool(c, emit->span, false)));
    if (value)
        vec_push(c->arena, &block->list, assign_if_known(site, index, value));
}

static void replace_emit(Compiler *c, Source *source, Node **place) {
    Span span = (*place)->span;
    size_t count = source->fields.count;
    Site site = {c, source, arena_array(c->arena, Variable *, count),
                 arena_array(c->arena, Variable *, count), arguments_by_field(c, source, *place)};
    Node *block = make_block(c, span, NULL), *listeners = make_block(c, span, NULL);
    for (size_t i = 0; i < count; i++)
        declare_field(&site, i, *place, block);
    const Node *unseen = NULL;
    vec_each (argument, &(*place)->list)
        unseen = is_unseen_label(source, *argument) ? (*argument)->left : unseen;
    vec_each (listener, &c->blocks) {
        if ((*listener)->subject != source || !(*listener)->body)
            continue;
        if (!unseen && !is_timely_for(*listener, *place))
            continue;
        const Node *body =
            unseen ? note_unseen(c, *listener, unseen) : code_for_emit(c, *listener, *place);
        if (!body)
            continue;
        if (!fits_part_limit(c, c->node_count, (*listener)->span))
            return;
        vec_push(c->arena, &listeners->list, bound_copy(&site, body));
        vec_last(&listeners->list)->ends_return = true;
        vec_last(&listeners->list)->is_kept = !(*listener)->owner;
    }
    Node *is_wanted = NULL;
    if (target_confines(&c->options->target))
        is_wanted = make_read(c, site.values[find_field(source, "__targeted")], span);
    vec_push(c->arena, &block->list, make_if(c, is_wanted, listeners));
    *place = block;
}

void inline_pass(Compiler *c) {
    size_t errors = c->diagnostics->error_count;
    vec_each (source, &c->used_sources)
        find_nullable_fields(c, *source);
    c->cannot_go_on = c->diagnostics->error_count > errors;
    if (c->cannot_go_on)
        return;
    // A source that listens to another takes in its own listeners first.
    for (size_t i = c->used_sources.count; i-- > 0;)
        each_emit(c, c->used_sources.items[i], replace_emit);
    if (c->cannot_go_on)
        return;
    vec_keep(block, &c->blocks, !(*block)->subject && (*block)->body);
    // This also unites the variables that were hoisted.
    vec_each (block, &c->blocks)
        (*block)->body = clone_code(c, (*block)->body);
}
