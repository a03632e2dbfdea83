// Histograms, tallies and formulas as JSON.
#include "results/formats/json/fields.h"

const char *const measure_names[] = {
    [MEASURE_COUNT] = "count",       [MEASURE_RATE] = "rate",       [MEASURE_SUM] = "sum",
    [MEASURE_AVG] = "avg",           [MEASURE_MIN] = "min",         [MEASURE_MAX] = "max",
    [MEASURE_STATS] = "stats",       [MEASURE_HIST] = "hist",       [MEASURE_LHIST] = "lhist",
    [MEASURE_QUANTILE] = "quantile", [MEASURE_HEATMAP] = "heatmap", NULL};

const char *const operator_names[] = {"+", "-", "*", "/", NULL};
_Static_assert(FORMULA_SUBTRACT == FORMULA_ADD + 1 && FORMULA_DIVIDE == FORMULA_ADD + 3,
               "in order");

const char *const scale_names[] = {[SCALE_NONE] = "none",
                                   [SCALE_BINARY] = "binary",
                                   [SCALE_DURATION] = "duration",
                                   [SCALE_LINEAR] = "linear",
                                   NULL};

static void end_bucket(Text *text, Range range, uint64_t count) {
    json_integer_field(text, "min", range.min);
    json_integer_field(text, "max", range.max);
    json_integer_field(text, "count", count);
    text_add_char(text, '}');
}

// The outer buckets of a linear scale have no edge of their own, so they end at the extremes.
static void add_buckets(Text *text, const Tally *tally, const Tally *extremes) {
    const Scale *scale = tally->scale;
    json_open_field(text, "buckets", '[');
    vec_each (bucket, &tally->buckets) {
        Range range = scale_bucket_range(scale, bucket->index);
        if (scale->kind == SCALE_LINEAR && range.max < scale->low && extremes->has_min)
            range.min = extremes->min;
        if (scale->kind == SCALE_LINEAR && range.min >= scale->high && extremes->has_max)
            range.max = extremes->max;
        json_open_item(text);
        end_bucket(text, range, bucket->count);
    }
    text_add_char(text, ']');
}

// `stats` has the names that it has in a block.
static const char *figure_name(const Value *summary, const char *name) {
    if (summary->kind == VALUE_STATS)
        return equal(name, "sum") ? "total" : equal(name, "avg") ? "average" : name;
    return equal(name, "p99.9") ? "p999" : name;
}

static void add_cells(Page *page, const Tally *tally) {
    Text *text = page->text;
    const Timeline *timeline = tally->timeline;
    TimeColumns columns = timeline_columns(timeline);
    json_time_field(page, "start", timeline->origin + columns.first * HEAT_TICK, TIME_DECIMALS);
    json_integer_field(text, "step", (Wide)columns.width * HEAT_TICK);
    json_integer_field(text, "columns", columns.count);
    json_integer_field(text, "first_tick", timeline->first);
    json_integer_field(text, "end_tick", timeline->end);
    json_open_field(text, "cells", '[');
    vec_each (cell, &timeline->cells) {
        Wide value = scale_bucket_range(tally->scale, cell->bucket).min;
        json_open_item(text);
        json_integer_field(text, "column", (cell->tick - columns.first) / columns.width);
        end_bucket(text, band_of(tally->scale, value, BAND_BITS), cell->count);
    }
    text_add_char(text, ']');
}

void json_summary_field(Page *page, const char *name, const Value *summary) {
    Text *text = page->text;
    Figures figures = summary_figures(summary, UNIT_NONE);
    const Tally *tally = summary->histogram.tally;
    json_open_field(text, name, '{');
    vec_each (figure, &figures)
        json_value_field(text, figure_name(summary, figure->name), figure->value);
    if (summary->kind == VALUE_HISTOGRAM)
        add_buckets(text, tally, tally->has_min ? tally : summary->histogram.fine);
    if (summary->histogram.is_heat_map)
        add_cells(page, tally);
    text_add_char(text, '}');
}

void json_add_tally(Text *text, const Tally *tally) {
    json_integer_field(text, "count", tally->count);
    if (tally->has_sum)
        json_integer_field(text, "sum", tally->sum);
    if (tally->has_min)
        json_value_field(text, "min", tally->count ? integer_value(tally->min) : NULL_VALUE);
    if (tally->has_max)
        json_value_field(text, "max", tally->count ? integer_value(tally->max) : NULL_VALUE);
    if (tally->has_rate)
        json_value_field(text, "rate", real_value(tally->rate));
    if (tally->scale->kind != SCALE_NONE)
        add_buckets(text, tally, tally);
}

void json_add_scale(Text *text, const Scale *scale) {
    json_string_field(text, "scale", scale_names[scale->kind]);
    if (scale->kind != SCALE_LINEAR)
        return;
    json_integer_field(text, "low", scale->low);
    json_integer_field(text, "high", scale->high);
    json_integer_field(text, "step", scale->step);
    json_flag_field(text, "signed", scale->is_signed);
}

void json_add_measure(Text *text, const PlanMeasure *measure) {
    json_string_field(text, "measure", measure_names[measure->kind]);
    if (measure->kind == MEASURE_QUANTILE)
        json_value_field(text, "quantile", real_value(measure->quantile));
    if (measure->bar_bits)
        json_integer_field(text, "bits", measure->bar_bits);
}

static void add_formula(Text *text, const Formula *formula) {
    const PlanMeasure *measure = &formula->measure;
    if (formula->kind == FORMULA_MEASURE) {
        json_add_measure(text, measure);
        if (measure->text)
            json_string_field(text, "text", measure->text);
        json_integer_field(text, "tally", measure->accumulator);
        if (measure->kind == MEASURE_LHIST && measure->fine_accumulator != NONE)
            json_integer_field(text, "fine_tally", measure->fine_accumulator);
    } else if (formula->kind != FORMULA_NUMBER) {
        json_string_field(text, "operator", operator_names[formula->kind - FORMULA_ADD]);
        json_open_field(text, "left", '{');
        add_formula(text, formula->left);
        text_add(text, "},\"right\":{");
        add_formula(text, formula->right);
        text_add_char(text, '}');
    } else if (!formula_is_unknown(formula)) {
        json_value_field(text, "number", real_value(formula->number));
    }
}

void json_add_layout(Page *page, const Result *result, const Tally *tallies) {
    Text *text = page->text;
    json_open_field(text, "units", '{');
    for (size_t i = 0; i < result->key_names.count; i++)
        json_unit_field(page, result->key_names.items[i], result->key_units[i]);
    for (size_t i = 0; i < result->column_count; i++)
        json_unit_field(page, result->columns[i].name, result->columns[i].unit);
    text_add_char(text, '}');
    json_strings_field(text, "keys", &result->key_names);
    json_flag_field(text, "by_stack", result->is_by_stack);
    json_flag_field(text, "explains", result->is_explanation);
    json_open_field(text, "columns", '[');
    for (size_t i = 0; i < result->column_count; i++) {
        json_open_item(text);
        json_string_field(text, "name", result->columns[i].name);
        add_formula(text, result->columns[i].formula);
        json_optional_field(text, "worse", direction_name(result->columns[i].worse));
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
    if (!tallies)
        return;
    json_open_field(text, "scales", '[');
    for (size_t i = 0; i < result->tally_count; i++) {
        json_open_item(text);
        json_add_scale(text, tallies[i].scale);
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
}
