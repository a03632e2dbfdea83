// A result's keys, columns and scales. Formats keep pointers into these, and take two results of
// one id and query to be alike, so each layout is kept once and has an id to itself.

#include "results/formats/json/fields.h"
#include "results/model/explanation.h"
#include "results/saved/line.h"

// For a query whose own id has been taken by another layout of the same text.
#define FIRST_SPARE_ID 1000000

static int read_tally_index(SavedLine *line, const Json *node, Layout *layout) {
    int index = (int)as_integer(line, node, 0, MAX_NAMES - 1);
    if (!layout->scales && (size_t)index >= layout->result.tally_count)
        layout->result.tally_count = (size_t)index + 1;
    if ((size_t)index < layout->result.tally_count)
        return index;
    line_refuse(line, "there is no tally %d among the \"scales\"", index);
    return NONE;
}

static bool suits(const Layout *layout, int tally, MeasureKind kind) {
    if (!layout->scales || tally == NONE)
        return tally != NONE;
    ScaleKind scale = layout->scales[tally].kind;
    if (kind == MEASURE_LHIST)
        return scale == SCALE_LINEAR;
    bool needs_buckets =
        kind == MEASURE_HIST || kind == MEASURE_QUANTILE || kind == MEASURE_HEATMAP;
    return !needs_buckets || scale == SCALE_BINARY || scale == SCALE_DURATION;
}

// False for one that only a later release can work out.
static bool read_formula(SavedLine *line, const Json *object, Layout *layout, Formula *formula) {
    PlanMeasure *measure = &formula->measure;
    if (read_measure(line, object, measure)) {
        formula->kind = FORMULA_MEASURE;
        measure->text = find_string(line, object, "text");
        measure->accumulator =
            read_tally_index(line, need(line, object, "tally", JSON_NUMBER), layout);
        if (measure->kind == MEASURE_LHIST && json_get(object, "fine_tally"))
            measure->fine_accumulator =
                read_tally_index(line, json_get(object, "fine_tally"), layout);
        return suits(layout, measure->accumulator, measure->kind);
    }
    int sign = get_choice(line, object, "operator", operator_names);
    if (sign == NONE) {
        *formula = (Formula){FORMULA_NUMBER, .number = get_real(line, object, "number")};
        return !formula_is_unknown(formula);
    }
    Formula *operands = arena_array(line->arena, Formula, 2);
    *formula =
        (Formula){(FormulaKind)(FORMULA_ADD + sign), .left = &operands[0], .right = &operands[1]};
    return read_formula(line, get_object(line, object, "left"), layout, &operands[0]) &&
           read_formula(line, get_object(line, object, "right"), layout, &operands[1]);
}

static void read_stated_layout(SavedLine *line, const Json *object, Layout *layout) {
    Result *result = &layout->result;
    const Json *scale_list = limited(line, get_array(line, object, "scales"));
    Scale *scales = arena_array(line->arena, Scale, scale_list->count);
    json_each (item, scale_list)
        scales[result->tally_count++] = read_scale(line, item);
    layout->scales = get_array(line, object, "rows")->count ? scales : NULL;
    limited(line, get_array(line, object, "keys"));
    result->key_names = get_strings(line, object, "keys");
    result->is_by_stack = get_flag(line, object, "by_stack");
    result->is_explanation = get_flag(line, object, "explains");

    const Json *list = limited(line, get_array(line, object, "columns"));
    PlanColumn *columns = arena_array(line->arena, PlanColumn, list->count);
    json_each (item, list) {
        Formula *formula = arena_new(line->arena, Formula);
        const char *name = need(line, item, "name", JSON_STRING)->text;
        columns[result->column_count++] = (PlanColumn){
            name, get_unit(line, get_object(line, object, "units"), name),
            .formula = read_formula(line, item, layout, formula) ? formula : &unknown_formula,
            .worse = direction_find(get_string(line, item, "worse"))};
        layout->has_unknown_column |= formula_is_unknown(columns[result->column_count - 1].formula);
    }
    result->columns = columns;
}

static const Formula *keep_formula(Arena *arena, const Formula *formula) {
    if (!formula)
        return NULL;
    Formula *copy = arena_copy(arena, formula, sizeof *formula);
    copy->measure.text = optional_strdup(arena, formula->measure.text);
    copy->left = keep_formula(arena, formula->left);
    copy->right = keep_formula(arena, formula->right);
    return copy;
}

static Layout *keep_layout(Arena *arena, const Layout *layout) {
    const Result *from = &layout->result;
    Layout *copy = arena_copy(arena, layout, sizeof *layout);
    Result *result = &copy->result;
    result->query = arena_strdup(arena, from->query);
    result->key_names = strings_copy(arena, &from->key_names);
    result->key_units = arena_copy(arena, from->key_units, from->key_names.count * sizeof(Unit));
    PlanColumn *columns = arena_array(arena, PlanColumn, from->column_count);
    for (size_t i = 0; i < from->column_count; i++)
        columns[i] = (PlanColumn){arena_strdup(arena, from->columns[i].name), from->columns[i].unit,
                                  .formula = keep_formula(arena, from->columns[i].formula),
                                  .worse = from->columns[i].worse};
    result->columns = columns;
    if (layout->scales)
        copy->scales = arena_copy(arena, layout->scales, from->tally_count * sizeof(Scale));
    return copy;
}

// A result with no rows does not give its scales, so they are told apart separately.
typedef struct {
    const char *columns, *scales;
} Signature;

static Signature signature_of(SavedLine *line, const Layout *layout) {
    Text columns = {0}, scales = {0};
    text_printf(&columns, "%zu %d %d", layout->result.tally_count, layout->result.is_inferred,
                layout->result.is_difference);
    json_add_layout(&(Page){.text = &columns, .scratch = line->arena}, &layout->result, NULL);
    for (size_t i = 0; layout->scales && i < layout->result.tally_count; i++) {
        text_add_char(&scales, '{');
        json_add_scale(&scales, &layout->scales[i]);
    }
    return (Signature){text_finish(&columns, line->arena), text_finish(&scales, line->arena)};
}

static bool claim_id(SavedReader *reader, const char *name, Signature signature) {
    Arena *arena = reader->diagnostics->arena;
    Signature *owner = table_get(&reader->layouts, name);
    if (!owner) {
        owner = arena_make(arena, Signature, arena_strdup(arena, signature.columns), "");
        table_set(arena, &reader->layouts, arena_strdup(arena, name), owner);
    }
    if (!equal(owner->columns, signature.columns))
        return false;
    if (!*owner->scales)
        owner->scales = arena_strdup(arena, signature.scales);
    return !*signature.scales || equal(owner->scales, signature.scales);
}

static const char *id_name(Arena *arena, const Result *result) {
    return arena_printf(arena, "id %zu %s", result->id, result->query);
}

const Layout *read_layout(SavedLine *line, const Json *object) {
    SavedReader *reader = line->reader;
    Arena *arena = reader->diagnostics->arena;
    Layout layout = {.result = {.id = get_count(line, object, "id"),
                                .query = need(line, object, "query", JSON_STRING)->text,
                                .is_difference = get_flag(line, object, "difference"),
                                .is_inferred = !json_get(object, "keys")}};
    Result *result = &layout.result;
    (result->is_inferred ? infer_layout : read_stated_layout)(line, object, &layout);
    result->key_units = get_units(line, object, &result->key_names);
    if (!result->column_count && layout.scales)
        line_refuse(line, "a result should have a column");
    if (result->is_explanation && !explanation_is_well_formed(result))
        line_refuse(line, "an explanation lacks its keys or its columns");
    if (result->is_difference && (result->column_count != 2 || !result->is_by_stack))
        line_refuse(line, "a difference should be by stack, and have two columns");
    if (line->problem)
        return NULL;

    Signature signature = signature_of(line, &layout);
    const char *name =
        arena_printf(line->arena, "%s\n%s\n%d%s", signature.columns, signature.scales,
                     layout.scales != NULL, id_name(line->arena, result));
    const Layout *known = table_get(&reader->layouts, name);
    if (known)
        return known;
    while (result->column_count && !claim_id(reader, id_name(line->arena, result), signature))
        result->id = FIRST_SPARE_ID + reader->spare_ids++;
    known = keep_layout(arena, &layout);
    table_set(arena, &reader->layouts, arena_strdup(arena, name), known);
    return known;
}
