// Queries that the kernel's counters answer: use(), utilization, saturation and errors. They make
// no block, so a program of nothing else needs no BPF.
#include "compiler/builtins/builtin.h"

static const char *const key_names[] = {"instance", "dev"};

static bool is_sweep(const Compiler *c, const Node *node) {
    return node->kind == NODE_CALL && equal(node->text, "use") && !is_defined_by_user(c, "use");
}

// Inside a measure such a word can only be a field.
static const Node *find_counter_word(const Compiler *c, const Node *node) {
    if (node->kind == NODE_UNARY || node->kind == NODE_BINARY) {
        const Node *left = find_counter_word(c, node->left);
        return left || !node->right ? left : find_counter_word(c, node->right);
    }
    bool is_named = node->kind == NODE_NAME || (node->kind == NODE_CALL && !node->list.count);
    return (is_named && is_counter_figure(c, node->text)) || is_sweep(c, node) ? node : NULL;
}

static const char *resource_list(Compiler *c) {
    Strings names = {0};
    for (Resource i = 0; i < RESOURCE_COUNT; i++)
        vec_push(c->arena, &names, resource_name(i));
    return list_in_words(c->arena, &names, "and");
}

static ResourceSet resources_of(Compiler *c, const QuerySyntax *syntax) {
    ResourceSet resources = syntax->probes.count ? 0 : ALL_RESOURCES;
    vec_each (subject, &syntax->probes) {
        Resource resource = resource_find(subject->text);
        Suggestion suggestion = {.word = subject->text};
        for (Resource i = 0; i < RESOURCE_COUNT; i++)
            suggestion_offer(&suggestion, resource_name(i));
        if (resource < RESOURCE_COUNT) {
            resources |= 1U << resource;
            continue;
        }
        Diagnostic *error =
            error_at(c, subject->span, "`%s` is not one of the USE resources", subject->text);
        if (!diagnostic_suggest(error, &suggestion))
            diagnostic_help(error, "they are %s", resource_list(c));
    }
    return resources;
}

// Names are looked up as in any query, with the figures and the keys for fields.
static Source *make_subject(Compiler *c, Word name) {
    Source *source =
        arena_make(c->arena, Source, .syntax = arena_make(c->arena, SourceSyntax, .name = name));
    for (size_t i = 0; i < FIGURE_COUNT + COUNT_OF(key_names); i++) {
        FieldSyntax *field = arena_new(c->arena, FieldSyntax);
        field->name.text = i < FIGURE_COUNT ? counter_figure_names[i] : key_names[i - FIGURE_COUNT];
        add_source_field(c, source, (Field){.syntax = field, .type = &type_unknown});
    }
    return source;
}

static bool is_instance(const Node *node) {
    return node->kind == NODE_FIELD && node->integer >= FIGURE_COUNT;
}

static const InstanceFilter *read_filter(Compiler *c, ResourceSet resources, const Node *node) {
    InstanceFilter *filter = arena_new(c->arena, InstanceFilter);
    bool is_binary = node->kind == NODE_BINARY;
    if (node->kind == NODE_UNARY && node->op == OP_NOT) {
        *filter = *read_filter(c, resources, node->left);
        filter->is_negated = !filter->is_negated;
    } else if (is_binary && (node->op == OP_AND || node->op == OP_OR)) {
        *filter = (InstanceFilter){.left = read_filter(c, resources, node->left),
                                   .right = read_filter(c, resources, node->right),
                                   .needs_both = node->op == OP_AND};
    } else if (is_binary && (node->op == OP_EQUAL || node->op == OP_NOT_EQUAL) &&
               is_instance(node->left) && node->right->kind == NODE_STRING) {
        bool is_disk = resources == 1U << RESOURCE_DISK;
        *filter = (InstanceFilter){is_disk ? disk_named_by(c, node->right) : node->right->text,
                                   .is_negated = node->op == OP_NOT_EQUAL};
    } else if (node->kind != NODE_FAILED) {
        diagnostic_help(error_at(c, node->span, "counters can be filtered only by instance"),
                        "write `where instance == \"NAME\"`, or `!=`, joined by `&&` and `||`");
    }
    return filter;
}

// Before names are expanded, so that `p99(latency)` is not blamed for its field.
static bool refuse_event_measures(Compiler *c, const Node *node) {
    if (node_is_arithmetic(node))
        return refuse_event_measures(c, node->left) ||
               (node->right && refuse_event_measures(c, node->right));
    if (node->kind != NODE_CALL || is_defined_by_user(c, node->text))
        return false;
    if (find_counter_word(c, node))
        diagnostic_help(error_at(c, node->span, "`%s` takes no brackets", node->text), "write `%s`",
                        node->text);
    else
        diagnostic_help(error_at(c, node->span, "a measure of events does not mix with counters"),
                        "write a second query for it");
    return true;
}

static bool is_figure_formula(const Node *node) {
    if (node_is_arithmetic(node))
        return is_figure_formula(node->left) && (!node->right || is_figure_formula(node->right));
    return node->kind == NODE_INTEGER || node->kind == NODE_FRACTION ||
           (node->kind == NODE_FIELD && !is_instance(node));
}

static void read_keys(Compiler *c, Block *block, Table *names) {
    Query *query = block->query;
    vec_each (key, &query->syntax->keys) {
        const Node *word = key->value;
        bool is_plain = word->kind == NODE_NAME && !is_defined_by_user(c, word->text) &&
                        find_field(block->subject, word->text) < FIGURE_COUNT;
        if (is_plain || query->plan.key_names.count ||
            !is_instance(expand_in_block(c, block, word)))
            diagnostic_help(error_at(c, word->span, "counters have one key, `instance` or `dev`"),
                            "to see who, measure events: `%s: count() by %s`", query->plan.subject,
                            syntax_text(c->arena, word));
        vec_push(c->arena, &query->plan.key_names, claim_column(c, names, key));
    }
}

static void read_figures(Compiler *c, Block *block) {
    Query *query = block->query;
    Table names = {0};
    read_keys(c, block, &names);
    Columns measures = measures_of(c, query->syntax);
    vec_each (measure, &measures) {
        PlanColumn column = {claim_column(c, &names, measure), .span = measure->value->span};
        size_t errors = c->diagnostics->error_count;
        if (refuse_event_measures(c, measure->value))
            continue;
        Node *formula = expand_in_block(c, block, measure->value);
        if (errors != c->diagnostics->error_count)
            continue;
        if (!is_figure_formula(formula) || !tree_has_kind(formula, NODE_FIELD)) {
            error_at(c, column.span,
                     "expected `utilization`, `saturation` or `errors`, or arithmetic on them");
            continue;
        }
        vec_push(c->arena, &query->plan.columns, column);
        vec_push(c->arena, &query->formulas, formula);
    }
    if (query->syntax->where)
        query->plan.instances =
            read_filter(c, query->plan.resources, expand_in_block(c, block, query->syntax->where));
    read_goal(c, block);
    lower_formulas(c, query);
}

static void check_sweep(Compiler *c, const QuerySyntax *syntax, const Node *call) {
    if (syntax->is_check)
        diagnostic_help(
            error_at(c, call->span, "`use()` is not one number, so it cannot be checked"),
            "check one of its figures, as in `check cpu: saturation < 1`");
    else if (call->list.count)
        diagnostic_help(error_at(c, call->span, "`use()` takes no arguments"),
                        "for one resource, write `%s: use()`",
                        syntax_text(c->arena, call->list.items[0]));
    else if (syntax->measures.count > 1 || syntax->measures.items[0].value != call ||
             syntax->keys.count || syntax->where || syntax->top)
        diagnostic_help(
            error_at(c, syntax->span, "`use()` is a whole report, and takes only `every`"),
            "for a table, write `disk: utilization, saturation, errors by dev`");
}

static bool has_only_counters(const Compiler *c, const QuerySyntax *syntax) {
    const char *subject = syntax->probes.count ? syntax->probes.items[0].text : "";
    return resource_find(subject) < RESOURCE_COUNT && !find_source(c, c->user, subject, 0);
}

bool build_counter_query(Compiler *c, Query *query) {
    const QuerySyntax *syntax = query->syntax;
    const Node *word = NULL;
    vec_each (measure, &syntax->measures) {
        const Node *found = find_counter_word(c, measure->value);
        word = found && (!word || is_sweep(c, found)) ? found : word;
    }
    if (!word && (!syntax->probes.count || has_only_counters(c, syntax))) {
        diagnostic_help(error_at(c, syntax->span, "this has counters, and no events"),
                        "its measures are `use()`, `utilization`, `saturation` and `errors`");
        return true;
    }
    if (!word)
        return false;
    size_t errors = c->diagnostics->error_count;
    query->plan.resources = resources_of(c, syntax);
    Word name = syntax->probes.count ? syntax->probes.items[0] : (Word){"use()", syntax->span};
    Block block = {syntax->span, c->user, .query = query, .subject = make_subject(c, name)};
    describe_query(c, &block);
    query->plan.is_sweep = is_sweep(c, word);
    if (query->plan.is_sweep)
        check_sweep(c, syntax, word);
    else if (syntax->probes.count != 1)
        error_at(c, syntax->span, "`%s` applies to one resource at a time", word->text);
    else if (errors == c->diagnostics->error_count)
        read_figures(c, &block);
    return true;
}
