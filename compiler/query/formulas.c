// A query's columns: measures, and arithmetic over them.
#include "compiler/builtins/builtin.h"

static Formula *make_number(Compiler *c, double number) {
    return arena_make(c->arena, Formula, FORMULA_NUMBER, .number = number);
}

static Formula *make_measure(Compiler *c, MeasureKind kind, CounterFigure figure) {
    return arena_make(c->arena, Formula, FORMULA_MEASURE,
                      .measure = {kind, (int)figure, NONE, .text = counter_figure_names[figure]});
}

// As tallies, the figures of several windows or hosts merge as any measure does: errors add up, and
// the others give their mean. With no count, each is null.
static const Formula *counter_formula(Compiler *c, const Query *query, const Node *field,
                                      Unit *unit) {
    CounterFigure figure = (CounterFigure)field->integer;
    Resource resource = (Resource)__builtin_ctz(query->plan.resources);
    *unit = figure == FIGURE_UTILIZATION  ? UNIT_SHARE
            : figure == FIGURE_SATURATION ? resource_saturation_unit(resource)
                                          : UNIT_NONE;
    const Formula *mean = make_measure(c, MEASURE_AVG, figure);
    if (figure == FIGURE_ERRORS)
        return arena_make(c->arena, Formula, FORMULA_MULTIPLY, .left = mean,
                          .right = make_measure(c, MEASURE_COUNT, figure));
    return arena_make(c->arena, Formula, FORMULA_DIVIDE, .left = mean,
                      .right = make_number(c, FIGURE_SCALE));
}

static Unit unit_of_sum(Compiler *c, const Node *node, Unit left, Unit right) {
    bool left_fits = node->left->kind == NODE_INTEGER && node->left->integer == 0;
    bool right_fits = node->right->kind == NODE_INTEGER && node->right->integer == 0;
    Unit plain_left = unit_multiply(left, UNIT_NONE), plain_right = unit_multiply(right, UNIT_NONE);
    if (!left_fits && !right_fits && !unit_equal(plain_left, plain_right))
        error_at(c, node->span, "`%s` cannot combine a %s with a %s", operator_text(node->op),
                 unit_text(c->arena, left), unit_text(c->arena, right));
    return unit_is_none(left) ? right : left;
}

static const Formula *lower(Compiler *c, const Query *query, const Node *node, bool is_operand,
                            Unit *unit) {
    Formula *formula =
        make_number(c, node->kind == NODE_INTEGER ? (double)node->integer : node->fraction);
    *unit = node->unit;
    if (node->kind == NODE_SAMPLE && query->store) {
        formula->kind = FORMULA_MEASURE;
        formula->measure = query->store->measures.items[node->integer].plan;
        *unit = formula->measure.unit;
        if (is_operand && measure_is_summary(formula->measure.kind))
            error_at(c, node->span, "`%s` is not one number, so it takes no arithmetic",
                     node->text);
    } else if (node->kind == NODE_FIELD) {
        return counter_formula(c, query, node, unit);
    } else if (node->kind == NODE_UNARY) {
        formula->kind = FORMULA_SUBTRACT;
        formula->left = make_number(c, 0);
        formula->right = lower(c, query, node->left, true, unit);
    } else if (node->kind == NODE_BINARY) {
        Unit left, right;
        formula->kind = FORMULA_ADD + (node->op - OP_ADD);
        formula->left = lower(c, query, node->left, true, &left);
        formula->right = lower(c, query, node->right, true, &right);
        *unit = node->op == OP_MULTIPLY ? unit_multiply(left, right)
                : node->op == OP_DIVIDE ? unit_divide(left, right)
                                        : unit_of_sum(c, node, left, right);
        if (node->op == OP_DIVIDE)
            warn_of_bare_scale(c->arena, c->diagnostics, node->right, left);
    }
    return formula;
}

void lower_formulas(Compiler *c, Query *query) {
    if (query->store && vec_any(measure, &query->store->measures,
                                measure->has_value && measure->type->kind == TYPE_UNKNOWN))
        return;
    for (size_t i = 0; i < query->formulas.count; i++) {
        PlanColumn *column = &query->plan.columns.items[i];
        column->formula = lower(c, query, query->formulas.items[i], false, &column->unit);
        column->worse = query->plan.explains
                            ? DIRECTION_NEITHER
                            : column_direction(c, query->syntax, &query->syntax->measures.items[i]);
    }
    settle_goal(c, query);
}
