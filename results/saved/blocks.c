// The lines of blocks. They are bpftrace's, and in the file of --save have "exact" beside "data".
#include "results/formats/json/fields.h"
#include "results/saved/line.h"

// What a picture keeps a pointer to. Should one name come in two forms, the second is inexact.
typedef struct {
    const char *name;
    PlanMeasure measure;
    Scale scale;
} MapForm;

static const MapForm *keep_form(SavedLine *line, MapForm form, bool *is_first) {
    SavedReader *reader = line->reader;
    Arena *arena = reader->diagnostics->arena;
    Text name = {0};
    text_printf(&name, "form %s\n{", form.name);
    json_add_measure(&name, &form.measure);
    json_add_scale(&name, &form.scale);
    MapForm *kept = table_get(&reader->layouts, name.bytes);
    if (!kept) {
        form.name = arena_strdup(arena, form.name);
        kept = arena_copy(arena, &form, sizeof form);
        table_set(arena, &reader->layouts, arena_strdup(arena, name.bytes), kept);
    }
    text_free(&name);
    const char *first = arena_printf(line->arena, "map %s", form.name);
    if (!table_get(&reader->layouts, first))
        table_set(arena, &reader->layouts, arena_strdup(arena, first), kept);
    *is_first = table_get(&reader->layouts, first) == kept;
    return kept;
}

static bool has_bars(const PlanMeasure *measure) {
    return measure && (measure->kind == MEASURE_HIST || measure->kind == MEASURE_LHIST);
}

static bool is_series(const Value *value) {
    Wide earliest = 0;
    for (size_t i = 0; value->kind == VALUE_ARRAY && i < value->list.count; i++) {
        const Value *point = &value->list.items[i];
        if (point->kind != VALUE_TUPLE || point->list.count != 2)
            return false;
        const Value *time = &point->list.items[0], *number = &point->list.items[1];
        if (time->kind != VALUE_INTEGER || time->integer < earliest || time->integer > INT64_MAX ||
            number->kind != VALUE_INTEGER)
            return false;
        earliest = time->integer + 1;
    }
    return value->kind == VALUE_ARRAY;
}

// `tally` is null in a map of plain values, and `value` in a histogram.
static void add_row(SavedLine *line, Result *map, Value key, const Tally *tally, Value value) {
    Row row = {key, .updates = tally ? tally->count : 1};
    if (tally)
        row.tallies = arena_copy(line->arena, tally, sizeof *tally);
    if (has_bars(map->measure))
        value = measure_value(map->measure, row.tallies, 0);
    if (map->series_interval && !is_series(&value))
        line_refuse(line, "a series should be pairs of a time and a number, earliest first");
    row.values = arena_dup(line->arena, &value);
    if (map->rows.count && key.list.count != map->rows.items[0].key.list.count)
        line_refuse(line, "the keys of a map should all be of one length");
    vec_push(line->arena, &map->rows, row);
}

static void read_exact_map(SavedLine *line, const Json *exact, Result *map, Entry *entry) {
    MapForm wanted = {map->query, .scale = read_scale(line, exact)};
    bool is_measured = read_measure(line, exact, &wanted.measure), is_first = false;
    if (wanted.measure.kind == MEASURE_HEATMAP ||
        (has_bars(&wanted.measure) && wanted.scale.kind == SCALE_NONE))
        line_refuse(line, "a map's measure should suit its scale");
    const MapForm *form = keep_form(line, wanted, &is_first);
    const Json *divisor = json_get(exact, "divisor");
    *map = map_result(line->arena, form->name, is_measured ? &form->measure : NULL);
    map->divisor = divisor ? (uint64_t)as_integer(line, divisor, 1, UINT64_MAX) : 1;
    map->omitted = get_count(line, exact, "omitted");
    map->series_interval = is_measured ? 0 : get_count(line, exact, "interval");
    map->is_by_stack = get_flag(line, exact, "by_stack");
    map->is_uncleared = !get_flag(line, exact, "spent");
    entry->opens_last_maps = get_flag(line, exact, "first_at_exit");
    entry->is_inexact = !is_first;
    json_each (item, need(line, exact, "rows", JSON_ARRAY)) {
        line->key_parts = 0;
        Value key = read_list(line, need(line, item, "key", JSON_ARRAY), VALUE_TUPLE, read_exact);
        Tally tally = {0};
        if (is_measured)
            tally = read_tally(line, need(line, item, "tally", JSON_OBJECT), &form->scale);
        line->key_parts = 0;
        add_row(line, map, key, is_measured ? &tally : NULL,
                read_exact(line, json_get(item, "value")));
    }
}

// Of the bars of hist(x, k), how many there are to a power of two.
static unsigned infer_bar_bits(SavedLine *line, const Json *const *lists, size_t count) {
    unsigned bits = 0;
    for (size_t i = 0; i < count; i++) {
        json_each (bar, lists[i]) {
            double min = get_real(line, bar, "min"), width = get_real(line, bar, "max") + 1 - min;
            while (bits < FINE_BITS && width * (2 << bits) <= min)
                bits++;
        }
    }
    return bits;
}

// The lines of hist() and lhist() look alike, and a linear bar may lie inside a power of two.
static bool are_power_bars(SavedLine *line, const Json *const *lists, size_t count, unsigned bits) {
    const Scale powers = {SCALE_BINARY, .is_signed = true};
    for (size_t i = 0; i < count; i++) {
        json_each (bar, lists[i]) {
            Range edges = bucket_edges(line, bar);
            Range wanted =
                edges.min < 0 ? (Range){INT64_MIN, -1} : band_of(&powers, edges.min, bits);
            if (edges.min != wanted.min || edges.max != wanted.max)
                return false;
        }
    }
    return true;
}

static Value plain_key(SavedLine *line, const Json *item, bool is_keyed) {
    Value text = string_value(is_keyed ? item->name : "");
    return (Value){VALUE_TUPLE, .list = {arena_dup(line->arena, &text), NULL, is_keyed}};
}

static void read_plain_bars(SavedLine *line, const Json *first, bool is_keyed, Result *map) {
    VEC(const Json *) lists = {0};
    for (const Json *item = first; item; item = is_keyed ? item->next : NULL)
        vec_push(line->arena, &lists, as_kind(line, item, JSON_ARRAY));
    unsigned bits = infer_bar_bits(line, lists.items, lists.count);
    bool is_linear = !are_power_bars(line, lists.items, lists.count, bits);
    MapForm wanted = {map->query,
                      {MEASURE_HIST, .fine_accumulator = NONE, .bar_bits = bits},
                      infer_scale(line, lists.items, lists.count, UNIT_NONE, is_linear)};
    bool is_first = false;
    const MapForm *form = keep_form(line, wanted, &is_first);
    *map = map_result(line->arena, map->query, &form->measure);
    for (size_t i = 0; i < lists.count && !line->problem; i++) {
        Tally tally = {.scale = &form->scale};
        read_buckets(line, lists.items[i], &tally);
        vec_each (bucket, &tally.buckets)
            tally.count += bucket->count;
        add_row(line, map, plain_key(line, lists.items[i], is_keyed), &tally, NULL_VALUE);
    }
}

// The parts of a key have been joined, and a record with no key looks like keys.
static void read_plain_map(SavedLine *line, const char *type, const Json *data, Result *map) {
    const Json *count = equal(type, "stats") ? json_get(data, "count") : NULL;
    bool is_keyed = data->kind == JSON_OBJECT &&
                    !(count && count->kind == JSON_NUMBER && json_get(data, "total"));
    const Json *first = is_keyed ? data->first : data;
    if (equal(type, "hist")) {
        read_plain_bars(line, first, is_keyed, map);
        return;
    }
    for (const Json *item = first; item; item = is_keyed ? item->next : NULL) {
        line->key_parts = 0;
        add_row(line, map, plain_key(line, item, is_keyed), NULL, read_plain(line, item));
    }
}

Entry read_block_map(SavedLine *line, const Json *object) {
    const Json *data = need(line, object, "data", JSON_OBJECT)->first;
    if (!data)
        return (Entry){.kind = ENTRY_MAP};
    Result *map = arena_new(line->arena, Result);
    *map = map_result(line->arena, data->name, NULL);
    Entry entry = {ENTRY_MAP, .result = map, .is_inexact = true};
    if (json_get(object, "exact"))
        read_exact_map(line, get_object(line, object, "exact"), map, &entry);
    else
        read_plain_map(line, get_string(line, object, "type"), data, map);
    map->is_uncleared |= !json_get(object, "exact");
    return map->rows.count ? entry : (Entry){.kind = ENTRY_MAP};
}

Entry read_value(SavedLine *line, const Json *object) {
    const Json *exact = json_get(object, "exact");
    Value value = exact ? read_exact(line, exact) : read_plain(line, json_get(object, "data"));
    return (Entry){ENTRY_VALUE, .value = arena_dup(line->arena, &value), .is_droppable = true};
}

static Bytes read_words(SavedLine *line, const Json *object, const char *name) {
    const Json *plain = need(line, object, name, JSON_STRING);
    Value exact = read_exact(line, json_get(object, "exact"));
    return exact.kind == VALUE_STRING ? exact.string : (Bytes){plain->text, plain->count};
}

Entry read_message(SavedLine *line, const Json *object) {
    Message message = {(MessageKind)get_choice(line, object, "type", message_types),
                       read_words(line, object, "data")};
    return (Entry){ENTRY_MESSAGE, .message = arena_dup(line->arena, &message),
                   .is_droppable = true};
}

Entry read_complaint(SavedLine *line, const Json *object) {
    Complaint complaint = {equal(get_string(line, object, "type"), "errorf"),
                           read_words(line, object, "msg"), get_string(line, object, "filename"),
                           (unsigned)get_integer(line, object, "line", 0, UINT32_MAX),
                           (unsigned)get_integer(line, object, "col", 0, UINT32_MAX)};
    return (Entry){ENTRY_COMPLAINT, .complaint = arena_dup(line->arena, &complaint),
                   .is_droppable = true};
}
