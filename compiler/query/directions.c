// Which way each column gets worse, from what its query and its subject declare. Where that does
// not follow for certain, the answer is DIRECTION_UNKNOWN.
//
// This reads the syntax as written, so that it can also answer for the text of a saved query.
#include <string.h>

#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

typedef struct {
    Compiler *c;
    const QuerySyntax *query;
    const Syntax *source; // null for probes
    Direction count;
} DirectionSubject;

// The events that a condition keeps.
typedef enum {
    SUBSET_NAMED, // all, or those of some name, such as one device's
    SUBSET_BAD,
    SUBSET_GOOD,
    SUBSET_OTHER,
} Subset;

static const FieldSyntax *field_in(const Syntax *items, const char *name) {
    return vec_find(field, &items->fields, equal(field->name.text, name));
}

// Null where the node is anything but one field.
static const FieldSyntax *field_of(const DirectionSubject *s, const Node *node) {
    bool is_named = (node->kind == NODE_NAME && !is_defined_by_user(s->c, node->text)) ||
                    (node->kind == NODE_MEMBER && node->left->kind == NODE_NAME &&
                     equal(node->left->text, "args"));
    if (!is_named || !s->source)
        return NULL;
    const FieldSyntax *field = field_in(s->source, node->text);
    vec_each (file, &s->c->library_files)
        field = field ? field : field_in(*file, node->text);
    return field;
}

static bool has_type(const FieldSyntax *field, const char *pattern) {
    return wildcard_match(pattern, field->type->words.items[0]);
}

// Whether it says whose an event is, or of what kind, and not how it went.
static bool is_label(const DirectionSubject *s, const Node *node) {
    static const char *const types[] = {"string",    "comm",      "path",    "disk",
                                        "interface", "enum *",    "syscall", "cgroup",
                                        "inet",      "container", "pod",     "unit"};
    const FieldSyntax *field = field_of(s, node);
    if (!field || field->worse)
        return false;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (has_type(field, types[i]))
            return true;
    return !field_in(s->source, node->text) && has_type(field, "uint");
}

static bool is_constant(const DirectionSubject *s, const Node *node) {
    if (node_is_arithmetic(node))
        return is_constant(s, node->left) && (!node->right || is_constant(s, node->right));
    // A saved query names its params without declaring them.
    if (node->kind == NODE_NAME)
        return !field_of(s, node) && !builtin_find(node->text) &&
               !is_counter_figure(s->c, node->text) && !table_get(&s->c->user->macros, node->text);
    return node->kind == NODE_INTEGER || node->kind == NODE_FRACTION || node->kind == NODE_STRING ||
           node->kind == NODE_BOOL || node->kind == NODE_POSITIONAL;
}

// A param's value in place of its name.
static const Node *literal_of(const DirectionSubject *s, const Node *node) {
    const Node *value =
        node->kind == NODE_NAME ? table_get(&s->c->user->constants, node->text) : NULL;
    return value ? value : node;
}

static bool is_negative(const DirectionSubject *s, const Node *constant) {
    const Node *node = literal_of(s, constant);
    if (node->kind == NODE_UNARY)
        return !is_negative(s, node->left);
    if (node->kind == NODE_BINARY)
        return is_negative(s, node->left) != is_negative(s, node->right);
    return node->integer < 0 || node->fraction < 0;
}

static Direction reversed(Direction direction) {
    if (direction == DIRECTION_HIGHER || direction == DIRECTION_LONGER)
        return DIRECTION_LOWER;
    return direction == DIRECTION_LOWER || direction == DIRECTION_SLOWER ? DIRECTION_HIGHER
                                                                         : direction;
}

static Direction agreed(Direction left, Direction right) {
    if (left == right)
        return left;
    return reversed(left) == reversed(right) ? reversed(reversed(left)) : DIRECTION_UNKNOWN;
}

typedef Direction DirectionOf(const DirectionSubject *s, const Node *node);

// Of `+ - * /`, whose operands are taken not to be negative.
static Direction of_arithmetic(const DirectionSubject *s, const Node *node,
                               DirectionOf *of_operand) {
    if (!node->right)
        return reversed(of_operand(s, node->left));
    bool scales = node->op == OP_MULTIPLY || node->op == OP_DIVIDE;
    Direction left = of_operand(s, node->left), right = of_operand(s, node->right);
    if (node->op == OP_SUBTRACT || node->op == OP_DIVIDE)
        right = reversed(right);
    if (is_constant(s, node->left))
        return scales && is_negative(s, node->left) ? reversed(right) : right;
    if (is_constant(s, node->right))
        return scales && is_negative(s, node->right) ? reversed(left) : left;
    return agreed(left, right);
}

static Direction of_value(const DirectionSubject *s, const Node *node) {
    const FieldSyntax *field = field_of(s, node);
    if (field)
        return field->worse ? field->worse : DIRECTION_UNKNOWN;
    if (node->kind == NODE_CAST)
        return of_value(s, node->left);
    return node_is_arithmetic(node) ? of_arithmetic(s, node, of_value) : DIRECTION_UNKNOWN;
}

// ---- Conditions

static Subset complement(Subset subset) {
    return subset == SUBSET_BAD ? SUBSET_GOOD : subset == SUBSET_GOOD ? SUBSET_BAD : subset;
}

// The events in which `value` is high.
static Subset upper_part(const DirectionSubject *s, const Node *value) {
    Direction direction = of_value(s, value);
    return direction == DIRECTION_HIGHER  ? SUBSET_BAD
           : direction == DIRECTION_LOWER ? SUBSET_GOOD
                                          : SUBSET_OTHER;
}

static Subset subset_of_equals(const DirectionSubject *s, const Node *value, const Node *constant,
                               bool is_equal) {
    if (is_label(s, value))
        return SUBSET_NAMED;
    const FieldSyntax *field = field_of(s, value);
    const Node *literal = literal_of(s, constant);
    bool is_zero =
        (literal->kind == NODE_INTEGER || literal->kind == NODE_BOOL) && !literal->integer;
    if (is_zero || literal->kind == NODE_BOOL)
        return is_equal == is_zero ? complement(upper_part(s, value)) : upper_part(s, value);
    // One kind of error is an error, but all the rest includes success.
    return is_equal && field && has_type(field, "errno") ? upper_part(s, value) : SUBSET_OTHER;
}

static Subset subset_of_comparison(const DirectionSubject *s, const Node *node) {
    bool is_swapped = is_constant(s, node->left);
    const Node *value = is_swapped ? node->right : node->left;
    const Node *constant = is_swapped ? node->left : node->right;
    if (!is_constant(s, constant))
        return SUBSET_OTHER;
    if (node->op == OP_EQUAL || node->op == OP_NOT_EQUAL)
        return subset_of_equals(s, value, constant, node->op == OP_EQUAL);
    bool is_above = (node->op == OP_GREATER || node->op == OP_GREATER_EQUAL) != is_swapped;
    return is_above ? upper_part(s, value) : complement(upper_part(s, value));
}

static Subset intersection(Subset left, Subset right) {
    if (left == SUBSET_NAMED || right == SUBSET_NAMED || left == right)
        return left == SUBSET_NAMED ? right : left;
    // Some of the bad events are still bad, but a band between two limits is neither.
    return (left == SUBSET_BAD || right == SUBSET_BAD) && left != SUBSET_GOOD &&
                   right != SUBSET_GOOD
               ? SUBSET_BAD
               : SUBSET_OTHER;
}

// `condition` may be null.
static Subset subset_of(const DirectionSubject *s, const Node *condition, bool is_negated) {
    if (!condition)
        return SUBSET_NAMED;
    if (condition->kind == NODE_UNARY && condition->op == OP_NOT)
        return subset_of(s, condition->left, !is_negated);
    Operator op = condition->kind == NODE_BINARY ? condition->op : OP_NONE;
    if (op == OP_AND || op == OP_OR) {
        Subset left = subset_of(s, condition->left, is_negated);
        Subset right = subset_of(s, condition->right, is_negated);
        if ((op == OP_AND) != is_negated)
            return intersection(left, right);
        return left == right ? left : SUBSET_OTHER;
    }
    Subset subset = op >= OP_EQUAL && op <= OP_GREATER_EQUAL ? subset_of_comparison(s, condition)
                                                             : upper_part(s, condition);
    return is_negated ? complement(subset) : subset;
}

// The events of one row. A key such as `error` parts the good from the bad.
static Subset subset_of_row(const DirectionSubject *s, const Node *condition) {
    Subset subset =
        intersection(subset_of(s, s->query->where, false), subset_of(s, condition, false));
    vec_each (key, &s->query->keys)
        subset = intersection(subset, is_label(s, key->value) ? SUBSET_NAMED : SUBSET_OTHER);
    return subset;
}

// ---- Measures

// Of a count or a sum whose direction over all events is `whole`.
static Direction of_amount(Direction whole, Subset subset) {
    if (subset == SUBSET_BAD)
        return DIRECTION_HIGHER;
    if (whole == DIRECTION_SLOWER || whole == DIRECTION_LOWER)
        return subset == SUBSET_OTHER ? DIRECTION_UNKNOWN : whole;
    return whole == DIRECTION_HIGHER && subset == SUBSET_GOOD ? DIRECTION_UNKNOWN : whole;
}

static bool is_measure(const DirectionSubject *s, const Node *node, MeasureKind kind) {
    const Builtin *builtin = node->kind == NODE_CALL ? builtin_find(node->text) : NULL;
    return builtin && builtin->is_measure && builtin->measure == kind &&
           !is_defined_by_user(s->c, node->text);
}

static const Node *argument_of(const Node *call) {
    return call->list.count ? call->list.items[0] : NULL;
}

static bool counts_all(const DirectionSubject *s, const Node *node) {
    return (is_measure(s, node, MEASURE_COUNT) || is_measure(s, node, MEASURE_RATE)) &&
           !argument_of(node);
}

static bool is_sum(const DirectionSubject *s, const Node *node) {
    return (is_measure(s, node, MEASURE_SUM) || is_measure(s, node, MEASURE_RATE)) &&
           argument_of(node);
}

// Of an average, an extreme or a percentile of `value`.
static Direction of_typical(const DirectionSubject *s, const Node *value) {
    Direction direction = of_value(s, value);
    return direction == DIRECTION_SLOWER ? DIRECTION_UNKNOWN : direction;
}

static Direction of_sum(const DirectionSubject *s, const Node *value) {
    Direction direction = of_value(s, value);
    Subset subset = subset_of_row(s, NULL);
    if (direction == DIRECTION_UNKNOWN || direction == DIRECTION_NEITHER)
        return direction;
    if (direction == DIRECTION_HIGHER && of_amount(s->count, subset) == DIRECTION_SLOWER)
        return DIRECTION_LONGER;
    return of_amount(direction, subset);
}

// Of what is divided by `count()`: a share of the events, or a mean.
static Direction of_each_event(const DirectionSubject *s, const Node *node) {
    if (node_is_arithmetic(node))
        return of_arithmetic(s, node, of_each_event);
    if (is_sum(s, node))
        return of_typical(s, argument_of(node));
    Subset subset =
        is_measure(s, node, MEASURE_COUNT) ? subset_of(s, argument_of(node), false) : SUBSET_OTHER;
    return subset == SUBSET_BAD    ? DIRECTION_HIGHER
           : subset == SUBSET_GOOD ? DIRECTION_LOWER
                                   : DIRECTION_UNKNOWN;
}

static Direction of_formula(const DirectionSubject *s, const Node *node) {
    if (node->kind == NODE_BINARY && node->op == OP_DIVIDE && counts_all(s, node->right))
        return of_each_event(s, node->left);
    if (node_is_arithmetic(node)) {
        Direction direction = of_arithmetic(s, node, of_formula);
        // A ratio of two amounts does not grow with the time traced.
        return node->op == OP_DIVIDE && !is_constant(s, node->right) ? reversed(reversed(direction))
                                                                     : direction;
    }
    if (node->kind == NODE_NAME && is_counter_figure(s->c, node->text))
        return DIRECTION_HIGHER;
    if (is_sum(s, node))
        return of_sum(s, argument_of(node));
    if (counts_all(s, node) || is_measure(s, node, MEASURE_COUNT))
        return of_amount(s->count, subset_of_row(s, argument_of(node)));
    for (MeasureKind kind = MEASURE_AVG; kind <= MEASURE_HEATMAP; kind++)
        if (is_measure(s, node, kind) && argument_of(node))
            return of_typical(s, argument_of(node));
    return DIRECTION_UNKNOWN;
}

static bool reads_time(const Node *node, const void *subject) {
    const FieldSyntax *field = field_of(subject, node);
    return field && has_type(field, "duration");
}

// The work that is counted beside a time is the size of that time's sample.
static bool is_sample_size(const DirectionSubject *s, const Node *node) {
    return (is_measure(s, node, MEASURE_COUNT) || is_measure(s, node, MEASURE_SUM)) &&
           vec_any(other, &s->query->measures,
                   !is_measure(s, other->value, MEASURE_COUNT) &&
                       tree_has(other->value, reads_time, s));
}

static Direction of_column(const DirectionSubject *s, const Node *node) {
    if (node->kind == NODE_BINARY && node->op >= OP_LESS && node->op <= OP_GREATER_EQUAL)
        return node->op <= OP_LESS_EQUAL ? DIRECTION_HIGHER : DIRECTION_LOWER;
    Direction direction = of_formula(s, node);
    bool is_work = direction == DIRECTION_SLOWER ||
                   (direction == DIRECTION_UNKNOWN && s->count == DIRECTION_SLOWER &&
                    counts_all(s, node) && !s->query->where);
    return is_work && is_sample_size(s, node) ? DIRECTION_NEITHER : direction;
}

static DirectionSubject subject_of(Compiler *c, const QuerySyntax *query, const char *text) {
    Strings parts = split_pattern(c, c->user, text);
    const Source *source = find_source(c, c->user, parts.items[0], parts.count - 1);
    const Provider *provider = source ? NULL : provider_find(parts.items[0]);
    DirectionSubject subject = {c, query, source ? source_body(c, source) : NULL,
                                DIRECTION_UNKNOWN};
    if (source && subject.source->count_worse)
        subject.count = subject.source->count_worse;
    else if (provider && (provider->flags & PROVIDER_COST))
        subject.count = DIRECTION_HIGHER;
    return subject;
}

Direction column_direction(Compiler *c, const QuerySyntax *query, const Column *column) {
    Direction direction = column->worse;
    for (size_t i = 0; !column->worse && i < query->probes.count; i++) {
        DirectionSubject subject = subject_of(c, query, query->probes.items[i].text);
        Direction own = of_column(&subject, column->value);
        direction = i ? agreed(direction, own) : own;
    }
    return direction ? direction : DIRECTION_UNKNOWN;
}

void check_directions(Compiler *c, const QuerySyntax *query) {
    vec_each (key, &query->keys)
        if (key->worse)
            diagnostic_help(error_at(c, key->value->span, "a key is neither better nor worse"),
                            "write `worse %s` after a measure", direction_name(key->worse));
    vec_each (measure, &query->measures) {
        const Node *node = measure->value;
        if (measure->worse && query->is_check)
            error_at(
                c, node->span,
                "a check takes no `worse`: its comparison already says which direction is bad");
        else if (measure->worse && node->kind == NODE_CALL &&
                 (equal(node->text, "trace") || equal(node->text, "use")))
            error_at(c, node->span, "`%s()` is not one figure, and takes no `worse`", node->text);
    }
}

// ---- For a saved query

static const SourceFile *skip_header(void *context, const char *name, bool is_system, Span span) {
    (void)context, (void)name, (void)is_system, (void)span;
    return NULL;
}

static const Syntax *parse_saved(Compiler *c, const char *text) {
    SourceFile file = {"<saved>", text, .length = strlen(text)};
    return parse(arena_copy(c->arena, &file, sizeof file),
                 &(ParseHooks){c, is_basic_type, .find_header = skip_header}, c->diagnostics);
}

static Direction find_direction(Compiler *c, const char *program, const char *text,
                                const char *column) {
    load_pass(c, NULL);
    const Syntax *whole = parse_saved(c, program);
    // What the program defined hides the library's sources and fields, as it did when it ran.
    add_sources(c, whole, c->user);
    vec_each (macro, &whole->macros)
        table_set(c->arena, &c->user->macros, macro->name.text, macro);
    size_t errors = c->diagnostics->error_count;
    const Syntax *items = parse_saved(c, text);
    if (c->diagnostics->error_count > errors || items->queries.count != 1)
        return DIRECTION_UNKNOWN;
    const QuerySyntax *query = items->queries.items[0];
    vec_each (measure, &query->measures)
        if (!column || equal(column, measure->alias.text ? measure->alias.text
                                                         : syntax_text(c->arena, measure->value)))
            return column_direction(c, query, measure);
    return DIRECTION_UNKNOWN;
}

Direction compile_direction(const char *program, const char *query, const char *column) {
    Arena arena = {0};
    Diagnostics unseen = {.arena = &arena};
    CompileOptions options = {0};
    Direction direction = find_direction(compiler_open(&options, &unseen), program, query, column);
    arena_free(&arena);
    return direction;
}
