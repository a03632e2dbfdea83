// Measures: what a query reports, and what a block may assign to a map.
#include "compiler/builtins/builtin.h"

Node *make_sample(Node *call, size_t measure) {
    call->kind = NODE_SAMPLE;
    call->integer = measure;
    if (call->list.count) {
        *(call->builtin->measure == MEASURE_COUNT ? &call->right : &call->left) =
            call->list.items[0];
        call->list = (Nodes){call->list.items + 1, call->list.count - 1, call->list.count - 1};
    }
    return call;
}

static bool read_bounds(Checker *k, const Node *sample, Scale *scale) {
    Wide bounds[3];
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        const Node *bound = sample->list.items[i];
        if (!expect_constant(k, bound, i == 2 ? 1 : INT64_MIN, INT64_MAX, &bounds[i]) ||
            !check_units_agree(k, sample->left, sample->left->type, bound, bound->type))
            return false;
    }
    *scale =
        (Scale){SCALE_LINEAR, false, (int64_t)bounds[0], (int64_t)bounds[1], (int64_t)bounds[2]};
    if (bounds[0] >= bounds[1])
        reject(k, sample->list.items[1], "the top of the range must be above the bottom");
    else if ((bounds[1] - bounds[0] + bounds[2] - 1) / bounds[2] > MAX_LINEAR_BUCKETS)
        reject(k, sample->list.items[2], "this step makes more than %d bars", MAX_LINEAR_BUCKETS);
    else
        return true;
    return false;
}

static bool read_quantile(Checker *k, const Node *node, double *quantile) {
    *quantile = node->kind == NODE_FRACTION ? node->fraction : (double)node->integer;
    if ((node->kind == NODE_FRACTION || node->kind == NODE_INTEGER) && *quantile >= 0 &&
        *quantile <= 1)
        return true;
    reject(k, node, "expected a fraction from 0 to 1, such as 0.995");
    return false;
}

static bool read_series(Checker *k, const Node *sample, PlanSeries *series) {
    // A row of so many slots is near the kernel's limit on a per-CPU value.
    enum { LONGEST_SERIES = 1000 };
    static const char *const kinds[] = {[SERIES_LAST] = "last",
                                        [SERIES_AVG] = "avg",
                                        [SERIES_MAX] = "max",
                                        [SERIES_MIN] = "min",
                                        [SERIES_SUM] = "sum"};
    Node **settings = sample->list.items;
    Wide interval = 0, length = 0;
    const char *kind = sample->list.count > 2 ? expect_literal(k, settings[2]) : "last";
    if (!expect_constant(k, settings[0], 1, INT64_MAX, &interval) ||
        !expect_constant(k, settings[1], 1, LONGEST_SERIES, &length) || !kind)
        return false;
    Unit unit = settings[0]->type->unit;
    *series = (PlanSeries){(uint64_t)interval, (uint32_t)length,
                           .kind = word_index(kind, kinds, COUNT_OF(kinds))};
    if (!unit_is_none(unit) && !unit_equal(unit, UNIT_DURATION))
        reject(k, settings[0], "expected a duration, such as 100ms");
    else if (series->kind == COUNT_OF(kinds))
        reject(k, settings[2], "expected \"avg\", \"max\", \"min\" or \"sum\"");
    else
        return true;
    return false;
}

static bool read_settings(Checker *k, const Node *sample, Measure *own) {
    own->plan.quantile = sample->builtin->quantile;
    if (!sample->list.count)
        return true;
    if (sample->builtin->measure == MEASURE_QUANTILE)
        return read_quantile(k, sample->list.items[0], &own->plan.quantile);
    vec_each (setting, &sample->list)
        check_value(k, *setting);
    if (sample->builtin->measure == MEASURE_SERIES)
        return read_series(k, sample, &own->plan.series);
    if (sample->builtin->measure == MEASURE_LHIST)
        return sample->left && read_bounds(k, sample, &own->scale);
    Wide bits = 0;
    bool is_read = expect_constant(k, sample->list.items[0], 0, FINE_BITS, &bits);
    own->plan.bar_bits = (unsigned)bits;
    return is_read;
}

static bool same_settings(const Measure *left, const Measure *right) {
    const PlanSeries *a = &left->plan.series, *b = &right->plan.series;
    return a->interval == b->interval && a->length == b->length && a->kind == b->kind &&
           left->plan.quantile == right->plan.quantile &&
           left->plan.bar_bits == right->plan.bar_bits && left->scale.low == right->scale.low &&
           left->scale.high == right->scale.high && left->scale.step == right->scale.step;
}

static void check_values(Checker *k, Node *sample, Measure *measure) {
    const Type *given = check_value(k, sample->left);
    if (!expect(k, sample->left, type_is_number(given) && !type_is_text(given),
                "a number to measure"))
        return;
    Type type = *type_integer(k->arena, given->kind == TYPE_INTEGER ? given->bits : 64,
                              given->kind == TYPE_INTEGER ? given->sign : SIGN_UNSIGNED);
    type.unit = given->unit;
    type.is_loose = given->is_loose;
    learn(k, &measure->type, type_copy(k->arena, type), sample->left, measure->span,
          "this measure");
}

void check_sample(Checker *k, Node *sample, Measure *measure, bool is_query) {
    sample->type = &type_void;
    if (sample->right)
        check_condition(k, sample->right);
    if (sample->left) {
        doubt_untyped_result(k, &sample->left, false);
        check_values(k, sample, measure);
    }
    measure->has_value = sample->left != NULL;
    measure->has_condition |= sample->right != NULL;
    if (!is_query && sample->builtin->measure == MEASURE_RATE) {
        reject(k, sample, "`rate` needs a query, which knows how long it ran");
        advise(k, "write `PROBE: rate() every 1s`");
    }
    if (!is_query && sample->builtin->measure == MEASURE_HEATMAP) {
        reject(k, sample, "`heatmap` needs a query, which keeps the time of its events");
        advise(k, "write `PROBE: heatmap(VALUE)`, with `by` in place of a map's keys");
    }
    if (is_query && sample->builtin->measure == MEASURE_SERIES) {
        reject(k, sample, "`tseries` is for a block's map");
        advise(k, "a query has windows: write `PROBE: avg(VALUE) every 1s`");
    }
    Measure own = {0};
    if (!read_settings(k, sample, &own))
        return;
    if (!measure->has_settings && sample->builtin == measure->builtin) {
        measure->has_settings = true;
        measure->span = sample->span;
        measure->scale = own.scale;
        measure->plan.quantile = own.plan.quantile;
        measure->plan.bar_bits = own.plan.bar_bits;
        measure->plan.series = own.plan.series;
    } else if (sample->builtin != measure->builtin) {
        reject(k, sample, "one map cannot hold both `%s` and `%s`", measure->builtin->name,
               sample->text);
        diagnostic_also(k->last, measure->span, "it holds `%s` here", measure->builtin->name);
    } else if (!same_settings(measure, &own)) {
        reject(k, sample, "every `%s` of one map must have the same settings", sample->text);
        diagnostic_also(k->last, measure->span, "these differ");
    }
}

// Where it belongs, query/explain.c has replaced it by now.
static Node *fold_explain(Compiler *c, Node *call) {
    diagnostic_help(error_at(c, call->span, "`explain` is a query's whole measure"),
                    "write `SOURCE: explain(latency)`; it gives a table, and no number to compare");
    return node_new(c->arena, NODE_FAILED, call->span);
}

#define MEASURE(name, least, most, kind, ...)                                                      \
    {name, least, most, .is_measure = true, .measure = kind, __VA_ARGS__}
#define PERCENTILE(name, arguments, share)                                                         \
    MEASURE(name, arguments, arguments, MEASURE_QUANTILE, .quantile = share,                       \
            .needs = {.extremes = true, .buckets = true})

const Builtin measure_builtins[] = {
    MEASURE("count", 0, 1, MEASURE_COUNT, .needs = {0}),
    MEASURE("rate", 0, 1, MEASURE_RATE, .needs.sum = true),
    MEASURE("sum", 1, 1, MEASURE_SUM, .needs.sum = true),
    MEASURE("avg", 1, 1, MEASURE_AVG, .needs.sum = true),
    MEASURE("min", 1, 1, MEASURE_MIN, .needs.extremes = true),
    MEASURE("max", 1, 1, MEASURE_MAX, .needs.extremes = true),
    MEASURE("stats", 1, 1, MEASURE_STATS, .needs.sum = true),
    MEASURE("hist", 1, 2, MEASURE_HIST, .needs.buckets = true),
    MEASURE("lhist", 4, 4, MEASURE_LHIST, .needs.buckets = true),
    MEASURE("heatmap", 1, 1, MEASURE_HEATMAP, .needs = {true, true, true}),
    MEASURE("tseries", 3, 4, MEASURE_SERIES, .needs = {0}),
    PERCENTILE("p50", 1, 0.5),
    PERCENTILE("p90", 1, 0.9),
    PERCENTILE("p95", 1, 0.95),
    PERCENTILE("p99", 1, 0.99),
    PERCENTILE("p999", 1, 0.999),
    PERCENTILE("quantile", 2, 0),
    {"explain", 1, 1, .fold = fold_explain},
    {0},
};
