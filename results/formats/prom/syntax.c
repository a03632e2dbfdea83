// Prometheus's text format, version 0.0.4: names, labels, numbers and families.
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "results/formats/prom/prom.h"
#include "results/model/plain.h"

static void add_word(Text *text, const char *word, size_t length) {
    text_separate(text, "_");
    for (size_t i = 0; i < length; i++)
        text_add_char(text, (char)tolower((unsigned char)word[i]));
}

const char *prom_words(Arena *arena, const char *text) {
    static const char *const operators[][2] = {
        {"->", ""},    {"<<", "shl"},  {">>", "shr"},  {"==", "eq"}, {"!=", "ne"},  {"<=", "le"},
        {">=", "ge"},  {"&&", "and"},  {"||", "or"},   {"<", "lt"},  {">", "gt"},   {"!", "not"},
        {"+", "plus"}, {"-", "minus"}, {"*", "times"}, {"/", "per"}, {"args.", ""}, {"args->", ""}};
    Text words = {0};
    while (*text) {
        size_t length = 0, found = 0;
        while (found < COUNT_OF(operators) && !starts_with(text, operators[found][0]))
            found++;
        while (isalnum((unsigned char)text[length]))
            length++;
        if (found < COUNT_OF(operators)) {
            if (*operators[found][1])
                add_word(&words, operators[found][1], strlen(operators[found][1]));
            length = strlen(operators[found][0]);
        } else if (length) {
            add_word(&words, text, length);
        }
        text += length ? length : 1;
    }
    return text_finish(&words, arena);
}

static const char *unit_words(Arena *arena, Unit unit) {
    if (unit.is_share)
        return "_ratio";
    Text words = {0};
    const int powers[] = {unit.bytes, unit.nanoseconds, unit.seconds};
    for (size_t i = 0; i < COUNT_OF(powers); i++)
        text_repeat(&words, i ? "_seconds" : "_bytes", powers[i] > 0 ? (size_t)powers[i] : 0);
    for (size_t i = 0; i < COUNT_OF(powers); i++)
        text_repeat(&words, i ? "_per_second" : "_per_byte",
                    powers[i] < 0 ? (size_t)-powers[i] : 0);
    return text_finish(&words, arena);
}

const char *prom_name(Arena *arena, const char *words, Unit unit, MetricType type) {
    static const char *const reserved[] = {"_total", "_count", "_sum", "_bucket"};
    Text name = {0};
    text_printf(&name, "useq_%s", words);
    if (type == METRIC_COUNTER && ends_with(name.bytes, "_total"))
        name.bytes[name.length -= strlen("_total")] = '\0';
    const char *unit_name = unit_words(arena, unit);
    text_add(&name, ends_with(name.bytes, unit_name) ? "" : unit_name);
    for (size_t i = 0; type != METRIC_COUNTER && i < COUNT_OF(reserved); i++)
        text_add(&name, ends_with(name.bytes, reserved[i]) ? "_value" : "");
    text_add(&name, type == METRIC_COUNTER ? "_total" : "");
    return text_finish(&name, arena);
}

const char *prom_number(Arena *arena, const Value *number, Unit unit) {
    if (!value_is_number(number))
        return "NaN";
    Text text = {0};
    if (unit.nanoseconds)
        text_add_real(&text,
                      value_as_real(number) / powl(NANOSECONDS_PER_SECOND, unit.nanoseconds));
    else
        text_add_value(&text, number);
    return text_finish(&text, arena);
}

// `value` is plain text.
static void add_label(Text *text, const char *name, const char *value) {
    text_printf(text, ",%s=\"", name);
    for (; *value; value++) {
        text_add(text, *value == '\\' || *value == '"' ? "\\" : "");
        text_add_char(text, *value);
    }
    text_add_char(text, '"');
}

const char *prom_label(Arena *arena, const char *labels, const char *name, const char *value) {
    Text text = {0};
    text_add(&text, labels);
    add_label(&text, name, plain_words(arena, value));
    return text_finish(&text, arena);
}

// Prometheus gives the first four a meaning, and useq the others.
static const char *key_name(Arena *arena, const char *words) {
    static const char *const reserved[] = {"instance", "job",     "le",    "quantile", "query",
                                           "run",      "outcome", "sheet", "title",    "row"};
    bool is_free = isalpha((unsigned char)*words) && !equals_any(words, reserved);
    return is_free ? words : arena_printf(arena, "key_%s", words);
}

const char *prom_key_labels(Arena *arena, const char *labels, const Strings *names,
                            const Unit *units, const Value *key) {
    Text text = {0};
    text_add(&text, labels);
    Table taken = {0};
    for (size_t i = 0; i < key->list.count; i++) {
        const Value *item = &key->list.items[i];
        bool is_named = i < names->count;
        const char *name = is_named ? key_name(arena, prom_words(arena, names->items[i]))
                                    : arena_printf(arena, "key%zu", i + 1);
        while (!table_add_name(arena, &taken, name))
            name = arena_printf(arena, "%s_%zu", name, i + 1);
        add_label(&text, name,
                  is_named && value_is_number(item) ? prom_number(arena, item, units[i])
                                                    : plain_text(arena, item));
    }
    return text_finish(&text, arena);
}

void prom_add_number(Samples *samples, Metric metric, const char *labels, Value value, Unit unit) {
    Arena *arena = samples->arena;
    value.kind = value.kind == VALUE_BOOL ? VALUE_INTEGER : value.kind;
    if (!value_is_number(&value))
        return;
    MetricSample sample = {metric, .labels = labels};
    vec_push(arena, &sample.lines, arena_printf(arena, "} %s", prom_number(arena, &value, unit)));
    vec_push(arena, &samples->samples, sample);
}

void prom_add_gauge(Samples *samples, const char *words, const char *help, const char *labels,
                    Value value, Unit unit) {
    Metric metric = {prom_name(samples->arena, words, unit, METRIC_GAUGE), METRIC_GAUGE, help};
    prom_add_number(samples, metric, labels, value, unit);
}

typedef struct {
    Metric metric;
    Table by_labels;
    VEC(const MetricSample *) samples;
} MetricFamily;

typedef VEC(MetricFamily *) Families;

// A name that something else has taken gets a number, before any `_total`.
static MetricFamily *find_family(Arena *arena, Families *families, Table *by_name, Metric metric) {
    const char *suffix = metric.type == METRIC_COUNTER ? "_total" : "", *stem = metric.name;
    int stem_length = (int)(strlen(stem) - strlen(suffix));
    MetricFamily *family = table_get(by_name, metric.name);
    for (int number = 2; family && !equal(family->metric.help, metric.help); number++) {
        metric.name = arena_printf(arena, "%.*s_%d%s", stem_length, stem, number, suffix);
        family = table_get(by_name, metric.name);
    }
    if (!family) {
        family = arena_make(arena, MetricFamily, .metric = metric);
        table_set(arena, by_name, metric.name, family);
        vec_push(arena, families, family);
    }
    return family;
}

static void write_sample(Text *text, const char *name, const MetricSample *sample,
                         const char *labels) {
    vec_each (line, &sample->lines) {
        int suffix_length = (int)strcspn(*line, ",}");
        text_printf(text, "%s%.*s", name, suffix_length, *line);
        size_t start = text->length;
        text_printf(text, "%s%s%s\n", labels, sample->labels, *line + suffix_length);
        if (text->bytes[start] == ',')
            text->bytes[start] = '{';
        else
            memmove(text->bytes + start, text->bytes + start + 1, text->length-- - start);
    }
}

void prom_write(Text *text, const Samples *samples, const char *labels) {
    static const char *const types[] = {[METRIC_COUNTER] = "counter",
                                        [METRIC_GAUGE] = "gauge",
                                        [METRIC_SUMMARY] = "summary",
                                        [METRIC_HISTOGRAM] = "histogram"};
    Arena *arena = samples->arena;
    Families families = {0};
    Table by_name = {0};
    vec_each (sample, &samples->samples) {
        MetricFamily *family = find_family(arena, &families, &by_name, sample->metric);
        if (table_add_name(arena, &family->by_labels, sample->labels))
            vec_push(arena, &family->samples, sample);
    }
    vec_each (family, &families) {
        const Metric *metric = &(*family)->metric;
        text_printf(text, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                    types[metric->type]);
        vec_each (sample, &(*family)->samples)
            write_sample(text, metric->name, *sample, labels);
    }
}
