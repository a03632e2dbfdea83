// A `check` is a query with a goal: its one measure, compared with a constant.
#include <math.h>

#include "compiler/builtins/builtin.h"

static bool is_comparison(const Node *node) {
    return node->kind == NODE_BINARY && node->op >= OP_EQUAL && node->op <= OP_GREATER_EQUAL;
}

Columns measures_of(Compiler *c, const QuerySyntax *syntax) {
    if (!syntax->is_check)
        return syntax->measures;
    const Column *first = &syntax->measures.items[0];
    Columns measures = {0};
    bool is_joined = first->value->op == OP_AND || first->value->op == OP_OR ||
                     (is_comparison(first->value) && is_comparison(first->value->left));
    if (syntax->measures.count > 1 || is_joined)
        diagnostic_help(
            error_at(c, vec_last(&syntax->measures).value->span, "a check makes one comparison"),
            "write a second `check`");
    else if (!is_comparison(first->value))
        diagnostic_help(
            error_at(c, first->value->span, "a check needs a limit"),
            "compare a measure with a constant, as in `check disk: p99(latency) < 20ms`");

    else
        vec_push(c->arena, &measures, (Column){.value = first->value->left});
    return measures;
}

typedef struct {
    long double amount;
    Unit unit;
} Limit;

static bool work_out(const Node *node, Limit *limit) {
    if (node->kind == NODE_INTEGER || node->kind == NODE_FRACTION) {
        *limit = (Limit){node->kind == NODE_INTEGER ? (long double)node->integer : node->fraction,
                         node->unit};
        return true;
    }
    if (node->kind == NODE_UNARY && node->op == OP_NEGATE && work_out(node->left, limit)) {
        limit->amount = -limit->amount;
        return true;
    }
    Limit right;
    if (node->kind != NODE_BINARY || !node_is_arithmetic(node) || !work_out(node->left, limit) ||
        !work_out(node->right, &right))
        return false;
    if (node->op == OP_ADD || node->op == OP_SUBTRACT) {
        limit->amount += node->op == OP_ADD ? right.amount : -right.amount;
        return unit_equal(limit->unit, right.unit);
    }
    bool is_product = node->op == OP_MULTIPLY;
    limit->amount = is_product ? limit->amount * right.amount : limit->amount / right.amount;
    limit->unit = (is_product ? unit_multiply : unit_divide)(limit->unit, right.unit);
    return isfinite((double)limit->amount);
}

void read_goal(Compiler *c, Block *block) {
    Query *query = block->query;
    const Node *comparison = query->syntax->measures.items[0].value;
    if (!query->syntax->is_check || !is_comparison(comparison))
        return;
    static const Comparison comparisons[] = {
        [OP_EQUAL] = COMPARE_EQUAL,   [OP_NOT_EQUAL] = COMPARE_NOT_EQUAL,
        [OP_LESS] = COMPARE_BELOW,    [OP_LESS_EQUAL] = COMPARE_AT_MAX,
        [OP_GREATER] = COMPARE_ABOVE, [OP_GREATER_EQUAL] = COMPARE_AT_LEAST};
    const Node *syntax = expand_in_block(c, block, comparison->right);
    Limit limit = {0};
    if (!work_out(syntax, &limit)) {
        if (syntax->kind != NODE_FAILED)
            diagnostic_help(error_at(c, syntax->span, "a check's limit must be a constant"),
                            "the measure goes on the left, and a number or a param on the right");
        return;
    }
    PlanGoal goal = {comparisons[comparison->op],
                     limit.amount,
                     limit.unit,
                     .doc = query->syntax->doc,
                     .name = query->syntax->name,
                     .unfinished_store = NONE};
    c->plan->has_checks = true;
    Query **twin = vec_find(other, &c->queries,
                            goal.name && (*other)->index < query->index && (*other)->syntax->name &&
                                equal((*other)->syntax->name, goal.name));
    if (twin)
        diagnostic_also(error_at(c, query->syntax->measures.items[0].alias.span,
                                 "two checks are named `%s`", goal.name),
                        (*twin)->syntax->measures.items[0].alias.span, "the first is here");
    query->plan.goal = arena_copy(c->arena, &goal, sizeof goal);
}

static bool is_ratio(const Formula *formula) {
    return (formula->kind == FORMULA_DIVIDE && formula->right->kind != FORMULA_NUMBER) ||
           (formula->kind == FORMULA_SUBTRACT && is_ratio(formula->right));
}

// `rate(bytes) > 10MiB` means each second, and so does `10MiB / 1s`.
static bool agrees_with(const PlanColumn *column, PlanGoal *goal) {
    Unit unit = column->unit, limit = goal->unit;
    if (unit_equal(unit, limit) || (unit_is_none(limit) && goal->limit == 0))
        return true;
    if (limit.is_share)
        return unit_is_none(unit) && is_ratio(column->formula);
    if (unit.is_share)
        return unit_is_none(limit) && goal->limit > 0 && goal->limit <= 1;
    if (unit.seconds != -1)
        return false;
    unit.seconds = 0;
    if (unit_equal(unit, limit))
        return true;
    goal->limit *= 1e9L;
    return unit_equal(unit_divide(unit, UNIT_DURATION), limit);
}

void settle_goal(Compiler *c, Query *query) {
    PlanGoal *goal = query->plan.goal;
    if (!goal || !query->plan.columns.count || !query->plan.columns.items[0].formula ||
        (query->formulas.count && query->formulas.items[0]->kind == NODE_FAILED))
        return;
    PlanColumn *column = &query->plan.columns.items[0];
    const Node *limit = query->syntax->measures.items[0].value->right;
    MeasureKind kind =
        column->formula->kind == FORMULA_MEASURE ? column->formula->measure.kind : MEASURE_COUNT;
    double written = (double)goal->limit;
    if (measure_is_summary(kind)) {
        diagnostic_help(
            error_at(c, column->span, "this is not one number, so it cannot be checked"),
            "check one figure of it, such as `p99` or `max`");
    } else if (agrees_with(column, goal)) {
        goal->unit = goal->unit.is_share ? goal->unit : column->unit;
    } else if (unit_is_none(goal->unit) && unit_usual_suffix(column->unit)) {
        error_at(c, limit->span, "%g what? write %g%s", written, written,
                 unit_usual_suffix(column->unit));
    } else {
        diagnostic_also(error_at(c, limit->span, "expected a %s, found a %s",
                                 unit_text(c->arena, column->unit),
                                 unit_text(c->arena, goal->unit)),
                        column->span, "this is a %s", unit_text(c->arena, column->unit));
    }
}

// ---- Which losses are a check's own

static bool is_users_state(const Node *node, const void *unused) {
    (void)unused;
    return node->store && !node->store->query && !node->store->is_private;
}

static void mark_dependency(Compiler *c, Block *block, Query *check) {
    if (block->checks.count && vec_last(&block->checks) == check)
        return;
    vec_push(c->arena, &block->checks, check);
    vec_each (other, &c->blocks)
        if (block->subject && (*other)->owner == block->subject)
            mark_dependency(c, *other, check);
}

void mark_dependencies(Compiler *c, Query *check) {
    vec_each (block, &c->blocks)
        if ((*block)->query == check && (*block)->body)
            check->reads_users_state |= tree_has((*block)->body, is_users_state, NULL);
    vec_each (place, &c->blocks) {
        const Block *block = *place;
        if (block->query == check || block->scope == c->library ||
            (check->reads_users_state && block->scope == c->user && !block->query))
            mark_dependency(c, *place, check);
    }
}
