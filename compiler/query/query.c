// A query becomes a block: `where` is its condition, `by` a map's key, and the measures one update.
#include <string.h>

#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

// Shorter windows would be mostly the time that it takes to switch them.
enum { SHORTEST_WINDOW = 1000000 };

static void print_columns(Text *text, const Columns *columns) {
    vec_each (column, columns) {
        text_add(text, column != columns->items ? ", " : text->length ? " " : "");
        syntax_print(text, column->value, 0);
        if (column->alias.text)
            text_printf(text, " as %s", column->alias.text);
    }
}

static const char *subject_text(const Compiler *c, const QuerySyntax *syntax) {
    Text text = {0};
    vec_each (probe, &syntax->probes)
        text_printf(&text, "%s%s", text.length ? ", " : "", probe->text);
    return text_finish(&text, c->arena);
}

const char *query_text(const Compiler *c, const QuerySyntax *syntax) {
    Text text = {0};
    if (syntax->probes.count)
        text_printf(&text, "%s:", subject_text(c, syntax));
    print_columns(&text, &syntax->measures);
    static const char *const words[] = {"by", "where", "top", "every"};
    const Node *clauses[] = {syntax->keys.count ? syntax->keys.items[0].value : NULL, syntax->where,
                             syntax->top, syntax->every};
    for (size_t printed = 0; printed < COUNT_OF(clauses); printed++) {
        size_t next = 0;
        for (size_t i = 0; i < COUNT_OF(clauses); i++)
            if (clauses[i] &&
                (!clauses[next] || clauses[i]->span.start < clauses[next]->span.start))
                next = i;
        if (!clauses[next])
            break;
        text_printf(&text, " %s", words[next]);
        Column only = {.value = (Node *)clauses[next]};
        print_columns(&text, next == 0 ? &syntax->keys : &(Columns){&only, 1, 1});
        clauses[next] = NULL;
    }
    return text_finish(&text, c->arena);
}

static void claim_name(Compiler *c, Table *names, const char *name, const Span *span) {
    const Span *first = table_get(names, name);
    if (first) {
        Diagnostic *error = error_at(c, *span, "two columns are named `%s`", name);
        diagnostic_also(error, *first, "the first is here");
        diagnostic_help(error, "name one with `as`");
    }
    table_set(c->arena, names, name, span);
}

const char *claim_column(Compiler *c, Table *names, const Column *column) {
    const char *name =
        column->alias.text ? column->alias.text : syntax_text(c->arena, column->value);
    claim_name(c, names, name, &column->value->span);
    return name;
}

static bool has_unit(const Node *node, const void *unit) {
    return unit_equal(node->unit, *(const Unit *)unit);
}

void describe_query(Compiler *c, Block *block) {
    Query *query = block->query;
    const QuerySyntax *syntax = query->syntax;
    query->plan.subject = subject_text(c, syntax);
    query->plan.text = query_text(c, syntax);
    query->plan.filter = syntax->where ? syntax_text(c->arena, syntax->where) : NULL;
    const Node *top = expand_in_block(c, block, query->syntax->top);
    const Node *every = expand_in_block(c, block, query->syntax->every);
    Wide value = 0;
    if (top && top->kind != NODE_FAILED &&
        (!constant_value(NULL, top, &value) || value <= 0 || !unit_is_none(top->unit)))
        error_at(c, top->span, "`top` needs a number of rows, above 0");
    query->plan.top = (uint64_t)value;
    value = 0;
    if (every && every->kind == NODE_FAILED)
        return;
    if (every &&
        (!constant_value(NULL, every, &value) || !tree_has(every, has_unit, &UNIT_DURATION)))
        diagnostic_help(error_at(c, every->span, "`every` needs a duration"), "write `every %llds`",
                        value > 0 ? (long long)value : 1);
    else if (every && (value < SHORTEST_WINDOW || value > INT64_MAX))
        error_at(c, every->span, "a window must be at least 1ms long");
    query->plan.every = every ? (uint64_t)value : c->options->default_every;
}

static void add_trace_column(Compiler *c, Block *block, Node *call, const char *name,
                             const Node *syntax) {
    Node *value = make_optional(c, expand_in_block(c, block, syntax));
    vec_push(c->arena, &call->list, make_named(c, NODE_LABELLED, value->span, name, value));
}

static void add_main_fields(Compiler *c, Block *block, Node *call) {
    Span span = call->span;
    Node *args = make_named(c, NODE_NAME, span, "args", NULL);
    Strings names = {0};
    if (block->subject) {
        vec_each (field, &block->subject->fields)
            if (!field->is_common && is_public_field(field) &&
                !equal(field->syntax->name.text, "unfinished"))
                vec_push(c->arena, &names, field->syntax->name.text);
    } else if (block->probes.count) {
        Arguments arguments = probe_arguments(c, &block->probes.items[0]);
        vec_each (argument, &arguments)
            if (argument->name[0] && argument->name[0] != '_' && !argument->operand.problem)
                vec_push(c->arena, &names, argument->name);
    }
    static const char *const who[] = {"comm", "pid"};
    for (size_t i = 0; i < COUNT_OF(who); i++)
        if (!vec_any(name, &names, equal(*name, who[i])))
            add_trace_column(c, block, call, who[i], make_named(c, NODE_NAME, span, who[i], NULL));
    vec_each (name, &names)
        add_trace_column(c, block, call, *name, make_named(c, NODE_MEMBER, span, *name, args));
}

// A timeline needs these, whichever columns the user chose.
static void add_place(Compiler *c, Block *block, Node *call) {
    static const char *const names[PLACE_PARTS] = {[PLACE_PID] = "pid",
                                                   [PLACE_TID] = "tid",
                                                   [PLACE_COMM] = "comm",
                                                   [PLACE_END] = "__ended",
                                                   [PLACE_QUEUE] = "__queued"};
    Node *place = node_new(c->arena, NODE_TUPLE, call->span);
    for (PlacePart part = 0; part < PLACE_PARTS; part++) {
        if (block->subject && find_field(block->subject, names[part]) != NONE)
            vec_push(c->arena, &place->list, make_optional(c, make_field(c, block, names[part])));
        else if (part != PLACE_QUEUE)
            vec_push(c->arena, &place->list,
                     expand_library_macro(c, part == PLACE_END ? "now" : names[part], call->span));
        else
            vec_push(c->arena, &place->list, make_bool(c, call->span, false));
    }
    vec_push(c->arena, &call->list, make_named(c, NODE_LABELLED, call->span, "__place", place));
    block->query->plan.has_places = true;
}

static Node *build_trace(Compiler *c, Block *block, const Node *syntax) {
    const QuerySyntax *query = block->query->syntax;
    if (query->measures.count > 1 || query->keys.count || query->top || query->every)
        diagnostic_help(
            error_at(
                c, syntax->span,
                "`trace` prints each event, so it takes no `by`, `top`, `every` or other measure"),
            "write a second query for the summary");
    Node *call = make_call(c, "trace", syntax->span, NULL);
    detail_of(c, call)->query = block->query;
    Table names = {0};
    vec_each (argument, &syntax->list) {
        bool is_named = (*argument)->kind == NODE_LABELLED;
        const char *name = is_named ? (*argument)->text : syntax_text(c->arena, *argument);
        claim_name(c, &names, name, &(*argument)->span);
        add_trace_column(c, block, call, name, is_named ? (*argument)->left : *argument);
    }
    if (!syntax->list.count)
        add_main_fields(c, block, call);
    if (c->options->places_events)
        add_place(c, block, call);
    return call;
}

static void take_measure(Compiler *c, Node *update, Node **place) {
    Node *call = *place;
    const char *text = syntax_text(c->arena, call);
    Node *sample = make_sample(call, update->list.count);
    Node *subject = sample->left ? sample->left : sample->right;
    const char *sample_text =
        subject ? arena_printf(c->arena, "%d %s", !sample->left, syntax_text(c->arena, subject))
                : "";
    if (subject)
        sample->right = sample->left ? when_known(c, subject) : when_true(c, subject);
    Store *store = update->left->store;
    store->query->plan.has_ticks |= sample->builtin->measure == MEASURE_HEATMAP;
    if (store->measures.count == update->list.count)
        vec_push(c->arena, &store->measures,
                 (Measure){.builtin = sample->builtin,
                           .span = sample->span,
                           .type = &type_unknown,
                           .plan.text = text,
                           .sample_text = sample_text});
    vec_push(c->arena, &update->list, sample);
}

static void take_measures(Compiler *c, Node *update, Node **place, const Column *column) {
    Node *node = *place;
    if (node->kind == NODE_CALL && node->builtin->is_measure) {
        take_measure(c, update, place);
    } else if (node_is_arithmetic(node)) {
        node_each_child (child, node)
            take_measures(c, update, child, column);
    } else if (node->kind != NODE_INTEGER && node->kind != NODE_FRACTION) {
        const char *text = syntax_text(c->arena, column->value);
        Diagnostic *error = error_at(c, node->span, "this is not a measure");
        if (node->kind == NODE_BINARY)
            diagnostic_help(error,
                            "measures combine with + - * and /; to filter events, use `where`");
        else if (place == &vec_last(&update->left->store->query->formulas))
            diagnostic_help(error, "write `hist(%s)`, `count() by %s` or `trace(%s)`", text, text,
                            text);
    }
}

static Store *store_of(Compiler *c, Query *query) {
    if (!query->store) {
        query->store =
            scope_store(c, c->user, STORE_MAP, arena_printf(c->arena, "@query#%d", query->index),
                        query->syntax->span);
        query->store->query = query;
    }
    return query->store;
}

static Node *make_tick(Compiler *c, Span span) {
    return make_binary(c, OP_DIVIDE, expand_library_macro(c, "elapsed", span),
                       make_integer(c, span, HEAT_TICK));
}

// Leaves a copy of each column's expression, with its measures still calls, in `written`.
static Node *build_update(Compiler *c, Block *block, const QuerySyntax *syntax, Nodes *written) {
    Query *query = block->query;
    Store *store = store_of(c, query);
    Node *map = make_named(c, NODE_MAP, syntax->span, store->name, NULL);
    map->store = store;
    Node *update = make_named(c, NODE_UPDATE, syntax->span, NULL, map);
    // A query with several subjects is built once for each.
    query->plan.key_names.count = query->plan.columns.count = query->formulas.count = 0;

    Table names = {0};
    Node *key = node_new(c->arena, NODE_TUPLE, syntax->span);
    vec_each (column, &syntax->keys) {
        const char *name = claim_column(c, &names, column);
        vec_push(c->arena, &query->plan.key_names, name);
        vec_push(c->arena, &key->list, make_optional(c, expand_in_block(c, block, column->value)));
    }
    Columns measures = measures_of(c, syntax);
    vec_each (column, &measures) {
        const char *name = claim_column(c, &names, column);
        vec_push(c->arena, &query->plan.columns,
                 (PlanColumn){.name = name, .span = column->value->span});
        size_t errors = c->diagnostics->error_count, taken = update->list.count;
        vec_push(c->arena, &query->formulas, expand_in_block(c, block, column->value));
        resolve_names_in(c, block, &vec_last(&query->formulas), true);
        vec_push(c->arena, written, clone_code(c, vec_last(&query->formulas)));
        if (errors == c->diagnostics->error_count)
            take_measures(c, update, &vec_last(&query->formulas), column);
        if (errors == c->diagnostics->error_count && taken == update->list.count)
            error_at(c, column->value->span, "expected a measure, such as `count()`");
        if (errors != c->diagnostics->error_count)
            vec_last(&query->formulas) = node_new(c->arena, NODE_FAILED, column->value->span);
    }
    if (query->plan.has_ticks)
        vec_push(c->arena, &key->list, make_tick(c, syntax->span));
    if (key->list.count)
        vec_push(c->arena, &map->list, key);
    return update;
}

static void build_query(Compiler *c, Block *block) {
    Query *query = block->query;
    describe_query(c, block);
    read_goal(c, block);
    const Node *trace = NULL;
    vec_each (column, &query->syntax->measures)
        if (column->value->kind == NODE_CALL && equal(column->value->text, "trace") &&
            !query->syntax->is_check)
            trace = column->value;
    size_t errors = c->diagnostics->error_count;
    Node *where = expand_in_block(c, block, query->syntax->where);
    resolve_names_in(c, block, &where, false);
    Nodes formulas = {0};
    const QuerySyntax *syntax = explain_as_sum(c, block);
    Node *action = !syntax ? node_new(c->arena, NODE_FAILED, block->span)
                   : trace ? build_trace(c, block, trace)
                           : build_update(c, block, syntax, &formulas);
    Node *body = query->plan.explains ? for_each_piece(c, block, action) : action;
    block->body =
        make_block(c, query->syntax->span, make_if(c, where ? when_true(c, where) : NULL, body));
    if (!block->subject) {
        block->filter = expand_library_macro(c, "__query_filter", block->span);
        return;
    }
    if (!query->plan.quiet_hint)
        query->plan.quiet_hint = block->subject->quiet_hint;
    if (errors != c->diagnostics->error_count)
        return;
    admit_unseen(c, block, where, &formulas);
    if (!trace)
        admit_unfinished(c, block, action);
    if (query->plan.goal && formulas.count && !query->plan.has_ticks)
        tally_unfinished(c, block, action, where, formulas.items[0]);
    skip_repeats_in_query(c, block, where, action);
}

void query_pass(Compiler *c) {
    vec_each (block, &c->blocks) {
        if ((*block)->query) {
            build_query(c, *block);
            defer_stack_tests(c, *block);
        } else {
            resolve_names_in(c, *block, &(*block)->body, false);
            skip_repeats_in_block(c, *block);
        }
    }
    vec_each (query, &c->queries)
        if ((*query)->plan.goal && !(*query)->plan.resources)
            mark_dependencies(c, *query);
}
