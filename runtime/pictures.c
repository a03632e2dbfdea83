#include "runtime/pictures.h"

#include "results/model/formula.h"
#include "runtime/read/stores.h"

static bool is_drawn_chart(const OutputFormat *format, const Formula *formula) {
    return (format->draws & DRAWS_CHARTS) && formula_is_chart(formula);
}

bool format_shows_query(const OutputFormat *format, const Plan *plan, const PlanQuery *query) {
    if (format->draws && query->goal)
        return false;
    return !format->draws ||
           vec_any(column, &query->columns, is_drawn_chart(format, column->formula)) ||
           (query->store != NONE && store_is_by_stack(&plan->stores.items[query->store]));
}

// A plain map of numbers is taken to hold sums, as `@[ustack] += n` does.
static Formula map_formula(const PlanStore *store) {
    if (!store->value)
        return (Formula){FORMULA_MEASURE, .measure = store->measure};
    bool is_number = store->value->kind == SHAPE_INTEGER && !store->value->labels;
    return (Formula){is_number ? FORMULA_MEASURE : FORMULA_NUMBER, .measure.kind = MEASURE_SUM};
}

bool format_shows_map(const OutputFormat *format, const PlanStore *store) {
    Formula formula = map_formula(store);
    return !format->draws || is_drawn_chart(format, &formula) ||
           (formula.kind == FORMULA_MEASURE && store_is_by_stack(store));
}

static bool is_printed_map(const Plan *plan, const PlanStore *store) {
    return store->prints_at_exit ||
           vec_any(action, &plan->actions,
                   action->kind == ACTION_PRINT_MAP && &plan->stores.items[action->store] == store);
}

static void check_width(const OutputFormat *format, const PlanColumn *column,
                        Diagnostics *diagnostics) {
    if (formula_adds_up(column->formula) || is_drawn_chart(format, column->formula))
        return;
    diagnostic_help(report_error(diagnostics, column->span,
                                 "`%s` does not add up, so it cannot be a flame graph's width",
                                 column->name),
                    "a frame is as wide as its stacks together: use `count`, `sum` or `rate`");
}

static bool has_latencies(const Plan *plan) {
    return vec_any(action, &plan->actions,
                   action->kind == ACTION_TRACE &&
                       vec_any(column, &action->arguments->members,
                               is_latency_column(column->name, shape_unit(column->shape))));
}

bool pictures_check(const OutputFormat *format, const Plan *plan, Diagnostics *diagnostics) {
    if (format && format->needs &&
        !(format->needs == NEEDS_LATENCIES ? has_latencies(plan) : plan->has_checks)) {
        report_unmet_need(diagnostics, format);
        return false;
    }
    if (!format || !format->draws)
        return true;
    size_t errors = diagnostics->error_count, shown = 0;
    vec_each (query, &plan->queries) {
        if (!format_shows_query(format, plan, query))
            continue;
        shown++;
        vec_each (column, &query->columns)
            if (store_is_by_stack(&plan->stores.items[query->store]))
                check_width(format, column, diagnostics);
    }
    vec_each (store, &plan->stores) {
        if (!is_printed_map(plan, store) || !format_shows_map(format, store))
            continue;
        shown++;
        Formula formula = map_formula(store);
        check_width(format, &(PlanColumn){store->name, .formula = &formula}, diagnostics);
    }
    if (!shown)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "this program has nothing to draw as %s",
                                     format->name),
                        "that takes a stack among the keys, as in `profile: count() by stack`%s",
                        format->draws & DRAWS_CHARTS ? ", or else `hist`, `lhist` or `heatmap`"
                                                     : "");
    return errors == diagnostics->error_count;
}
