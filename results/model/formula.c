#include "results/model/formula.h"

#include <math.h>

const Formula unknown_formula = {FORMULA_NUMBER, .number = NAN};

bool formula_is_unknown(const Formula *formula) {
    return formula->kind == FORMULA_NUMBER && isnan(formula->number);
}

static bool has_measure(const Formula *formula, bool must_be_rate) {
    if (formula->kind == FORMULA_MEASURE)
        return !must_be_rate || formula->measure.kind == MEASURE_RATE;
    return formula->kind != FORMULA_NUMBER &&
           (has_measure(formula->left, must_be_rate) || has_measure(formula->right, must_be_rate));
}

bool formula_has_rate(const Formula *formula) {
    return has_measure(formula, true);
}

static bool is_zero(const Formula *formula) {
    return formula->kind == FORMULA_NUMBER && formula->number == 0;
}

bool formula_adds_up(const Formula *formula) {
    const Formula *left = formula->left, *right = formula->right;
    MeasureKind measure = formula->measure.kind;
    switch (formula->kind) {
    case FORMULA_MEASURE:
        return measure == MEASURE_COUNT || measure == MEASURE_SUM || measure == MEASURE_RATE;
    case FORMULA_NUMBER:
        return false;
    case FORMULA_ADD:
    case FORMULA_SUBTRACT:
        return (is_zero(left) || formula_adds_up(left)) && formula_adds_up(right);
    case FORMULA_MULTIPLY:
    case FORMULA_DIVIDE:
        break;
    }
    if (formula->kind == FORMULA_MULTIPLY && !has_measure(left, false))
        return formula_adds_up(right);
    return formula_adds_up(left) && !has_measure(right, false);
}

bool formula_is_measure(const Formula *formula, MeasureKind kind) {
    return formula->kind == FORMULA_MEASURE && formula->measure.kind == kind;
}

bool formula_is_chart(const Formula *formula) {
    return formula_is_measure(formula, MEASURE_HIST) ||
           formula_is_measure(formula, MEASURE_LHIST) ||
           formula_is_measure(formula, MEASURE_HEATMAP);
}

bool formula_is_summary(const Formula *formula) {
    return formula_is_chart(formula) || formula_is_measure(formula, MEASURE_STATS);
}
