#include "results/model/explanation.h"

#include <math.h>
#include <string.h>

#include "base/explanation.h"
#include "results/model/key_table.h"
#include "results/model/table.h"

typedef enum { TYPICAL, SLOWEST, CLASS_COUNT } EventClass;

// Each is the events between two quantiles of latency.
static const struct {
    const char *name;
    double from, to;
} classes[CLASS_COUNT] = {{"typical", 0.25, 0.75}, {"slowest 1%", 0.99, 1}};

typedef struct {
    const Value *keys; // by PieceKey
    double time, events, samples;
    double weights[CLASS_COUNT], times[CLASS_COUNT]; // how much of it is each class's
} TimePiece;

typedef struct {
    ValueList key; // the user's own
    VEC(TimePiece) pieces;
    double events, class_events[CLASS_COUNT], class_times[CLASS_COUNT];
} PieceGroup;

typedef VEC(PieceGroup *) PieceGroups;

typedef struct {
    const char *name;
    double times[CLASS_COUNT];
} Share;

typedef VEC(Share *) Shares;

static const char *text_of(Arena *arena, const Value *value) {
    return value->kind == VALUE_STRING
               ? arena_strndup(arena, value->string.bytes, value->string.length)
               : "";
}

static bool is_text(const Value *value, const char *text) {
    Value other = string_value(text);
    return value_compare(value, &other) == 0;
}

bool explanation_is_well_formed(const Result *result) {
    return result->key_names.count >= PIECE_KEY_COUNT && result->column_count == PIECE_COLUMN_COUNT;
}

// ---- Classes

static int by_bucket(const void *left, const void *right) {
    return value_compare(&((const TimePiece *)left)->keys[PIECE_BUCKET],
                         &((const TimePiece *)right)->keys[PIECE_BUCKET]);
}

// A bucket that a class's bound falls in belongs to it in part. The slowest are whole events, and
// at least one.
static void weigh_pieces(PieceGroup *group) {
    vec_sort(&group->pieces, by_bucket);
    double below = 0;
    for (TimePiece *first = group->pieces.items, *end = first + group->pieces.count, *next;
         first < end; first = next) {
        double events = 0;
        for (next = first; next < end && by_bucket(first, next) == 0; next++)
            events += next->events;
        for (EventClass kind = 0; events > 0 && kind < CLASS_COUNT; kind++) {
            double to = classes[kind].to * group->events;
            double from = classes[kind].from * group->events;
            from = kind == SLOWEST ? fmin(ceil(from - 1e-6), to - 1) : from;
            double inside = fmax(0, fmin(below + events, to) - fmax(below, from));
            group->class_events[kind] += inside;
            for (TimePiece *piece = first; piece < next; piece++) {
                piece->weights[kind] = inside / events;
                group->class_times[kind] += piece->times[kind] = piece->time * inside / events;
            }
        }
        below += events;
    }
}

static Stack stack_of(const TimePiece *piece) {
    const Value *stack = &piece->keys[PIECE_STACK];
    return stack->kind == VALUE_STACK ? stack->stack : (Stack){0};
}

static bool is_running(const TimePiece *piece, const char *share) {
    return is_text(&piece->keys[PIECE_ACTIVITY], "running") &&
           is_text(&piece->keys[PIECE_SHARE], share);
}

// The time on a CPU is exact, but only its samples have stacks. Each takes an equal part of it.
static void divide_among_samples(PieceGroup *group, EventClass kind, const char *share) {
    double time = 0, samples = 0;
    vec_each (piece, &group->pieces) {
        time += is_running(piece, share) ? piece->times[kind] : 0;
        samples += is_running(piece, share) ? piece->samples * piece->weights[kind] : 0;
    }
    vec_each (piece, &group->pieces)
        if (samples > 0 && is_running(piece, share))
            piece->times[kind] = time * piece->samples * piece->weights[kind] / samples;
}

static double mean(const PieceGroup *group, EventClass kind, double time) {
    return group->class_events[kind] > 0 ? time / group->class_events[kind] : NAN;
}

static int slowest_first(const void *left, const void *right) {
    const PieceGroup *one = *(PieceGroup *const *)left, *other = *(PieceGroup *const *)right;
    double own = mean(one, SLOWEST, one->class_times[SLOWEST]),
           its = mean(other, SLOWEST, other->class_times[SLOWEST]);
    return COMPARE(its, own);
}

static Value own_key(const Row *row) {
    Value key = row->key;
    key.list.count -= PIECE_KEY_COUNT;
    return key;
}

static PieceGroups groups_of(Arena *arena, const Result *result) {
    PieceGroups groups = {0};
    KeyTable by_key = {0};
    vec_each (row, &result->rows) {
        const Value *key = arena_dup(arena, (Value[]){own_key(row)});
        KeyEntry *entry = key_table_entry(arena, &by_key, key);
        if (!entry->value)
            vec_push(arena, &groups,
                     entry->value = arena_make(arena, PieceGroup, .key = key->list));
        PieceGroup *group = entry->value;
        TimePiece piece = {row->key.list.items + key->list.count,
                           fmax(0, value_figure(&row->values[PIECE_TIME])),
                           .events = fmax(0, value_figure(&row->values[PIECE_EVENTS]))};
        piece.samples = stack_of(&piece).count ? (double)row->updates : 0;
        vec_push(arena, &group->pieces, piece);
        group->events += piece.events;
    }
    vec_keep(group, &groups, (*group)->events > 0);
    vec_each (group, &groups) {
        weigh_pieces(*group);
        for (EventClass kind = 0; kind < CLASS_COUNT; kind++) {
            divide_among_samples(*group, kind, "own");
            divide_among_samples(*group, kind, "queue");
            divide_among_samples(*group, kind, "meanwhile");
        }
    }
    vec_sort(&groups, slowest_first);
    return groups;
}

void explanation_keep_top(Arena *arena, Result *result, uint64_t top) {
    PieceGroups groups = top ? groups_of(arena, result) : (PieceGroups){0};
    if (groups.count <= top)
        return;
    KeyTable kept = {0};
    for (size_t i = 0; i < top; i++)
        key_table_entry(arena, &kept,
                        arena_make(arena, Value, VALUE_TUPLE, .list = groups.items[i]->key))
            ->value = result;
    vec_keep(row, &result->rows, key_table_find(&kept, (Value[]){own_key(row)}));
    result->omitted += groups.count - top;
}

// ---- Parts and places

static const char *activity_of(Arena *arena, const TimePiece *piece) {
    const Value *activity = &piece->keys[PIECE_ACTIVITY];
    return text_of(arena, is_text(activity, "blocked") ? &piece->keys[PIECE_ON] : activity);
}

static const char *part_of(Arena *arena, const TimePiece *piece) {
    const Value *share = &piece->keys[PIECE_SHARE];
    return is_text(share, "queue") ? "queue"
           : is_text(share, "own") ? activity_of(arena, piece)
                                   : arena_printf(arena, "meanwhile %s", activity_of(arena, piece));
}

// Empty if there is nothing to say.
static const char *place_of(Arena *arena, const TimePiece *piece) {
    const char *object = text_of(arena, &piece->keys[PIECE_OBJECT]),
               *function = text_of(arena, &piece->keys[PIECE_FUNCTION]);
    const char *holder = text_of(arena, &piece->keys[PIECE_HOLDER]),
               *activity = activity_of(arena, piece);
    double pid = value_figure(&piece->keys[PIECE_HOLDER_PID]);
    Text text = {0};
    if (is_text(&piece->keys[PIECE_SHARE], "queue"))
        text_printf(&text, "meanwhile %s%s", activity, *object ? " " : "");
    text_add(&text, object);
    if (*function)
        text_printf(&text, "%s%s", text.length ? ", in " : "", function);
    if (*holder)
        text_printf(&text, "%s%s %s", text.length ? "; " : "",
                    equal(activity, "file-lock")  ? "held by"
                    : equal(activity, "futex")    ? "released by"
                    : equal(activity, "runnable") ? "behind"
                                                  : "ended by",
                    holder);
    if (*holder && pid > 0)
        text_printf(&text, " (PID %.0f)", pid);
    return text_finish(&text, arena);
}

static void add_share(Arena *arena, Shares *shares, Table *by_name, const char *name,
                      const TimePiece *piece) {
    Share *share = table_get(by_name, name);
    if (!share) {
        table_set(arena, by_name, name, share = arena_make(arena, Share, .name = name));
        vec_push(arena, shares, share);
    }
    for (EventClass kind = 0; kind < CLASS_COUNT; kind++)
        share->times[kind] += piece->times[kind];
}

static int largest_first(const void *left, const void *right) {
    const Share *one = *(Share *const *)left, *other = *(Share *const *)right;
    int order = COMPARE(other->times[SLOWEST], one->times[SLOWEST]);
    return order ? order : strcmp(one->name, other->name);
}

// Where most of a part's time went in the slowest events.
static const char *main_place(Arena *arena, const PieceGroup *group, const char *part) {
    Shares places = {0};
    Table by_name = {0};
    double total = 0;
    vec_each (piece, &group->pieces) {
        if (piece->times[SLOWEST] > 0 && equal(part_of(arena, piece), part)) {
            add_share(arena, &places, &by_name, place_of(arena, piece), piece);
            total += piece->times[SLOWEST];
        }
    }
    vec_sort(&places, largest_first);
    if (!places.count || !*places.items[0]->name)
        return "";
    double share = places.items[0]->times[SLOWEST] / total;
    return share >= 0.9 ? places.items[0]->name
                        : arena_printf(arena, "%.0f%%: %s", 100 * share, places.items[0]->name);
}

// ---- The table

static void add_row(Arena *arena, ResultTable *table, const PieceGroup *group, const Share *part,
                    const char *place) {
    Value *cells = arena_array(arena, Value, table->columns.count), *cell = cells;
    vec_each (key, &group->key) {
        Text text = {0};
        text_add_value(&text, key);
        *cell++ = value_is_number(key) || key->kind == VALUE_NULL
                      ? *key
                      : string_value(text_finish(&text, arena));
    }
    *cell++ = string_value(part->name);
    for (EventClass kind = 0; kind < CLASS_COUNT; kind++)
        *cell++ = whole_value(mean(group, kind, part->times[kind]));
    *cell = string_value(place);
    table_add_row(arena, table, cells);
}

static void add_group(Arena *arena, ResultTable *table, const PieceGroup *group) {
    Share whole = {"latency", {group->class_times[TYPICAL], group->class_times[SLOWEST]}};
    add_row(arena, table, group, &whole,
            arena_printf(arena, "the slowest %.0f of %.0f", group->class_events[SLOWEST],
                         group->events));
    Shares parts = {0};
    Table by_name = {0};
    vec_each (piece, &group->pieces)
        if (piece->times[TYPICAL] > 0 || piece->times[SLOWEST] > 0)
            add_share(arena, &parts, &by_name, part_of(arena, piece), piece);
    vec_sort(&parts, largest_first);
    vec_each (part, &parts)
        add_row(arena, table, group, *part, main_place(arena, group, (*part)->name));
}

static bool has_part(const ResultTable *table, const char *prefix) {
    size_t column = table->columns.count - CLASS_COUNT - 2;
    return vec_any(row, &table->rows, starts_with((*row)[column].string.bytes, prefix));
}

ResultTable explanation_table(Arena *arena, const Result *result) {
    ResultTable table = {"explain", .title = result->query};
    for (size_t i = 0; i < result->key_names.count - PIECE_KEY_COUNT; i++)
        table_define(arena, &table, {result->key_names.items[i], .unit = result->key_units[i]});
    table_define(arena, &table, {.name = "part"}, {classes[TYPICAL].name, .unit = UNIT_DURATION},
                 {classes[SLOWEST].name, .unit = UNIT_DURATION}, {.name = "where"});
    PieceGroups groups = groups_of(arena, result);
    vec_each (group, &groups)
        add_group(arena, &table, *group);
    if (!groups.count)
        table_remark(arena, &table, "no events");
    if (has_part(&table, "meanwhile"))
        table_remark(arena, &table,
                     "Some events shared their thread with others. `meanwhile` is what the thread "
                     "did while they were in progress, which need not have been for them.");
    if (has_part(&table, "unknown"))
        table_remark(arena, &table,
                     "`unknown` is time on another thread, or beyond the history that useq keeps.");
    if (result->omitted)
        table_remark(arena, &table, "%llu more left out by top",
                     (unsigned long long)result->omitted);
    return table;
}

// ---- Flame graphs

static void add_stack_row(Arena *arena, Result *drawn, const PieceGroup *group,
                          const TimePiece *piece) {
    static const Scale no_scale = {0};
    size_t count = group->key.count;
    Value *key = arena_array(arena, Value, count + 2);
    for (size_t i = 0; i < count; i++)
        key[i] = group->key.items[i];
    key[count] = string_value(part_of(arena, piece));
    key[count + 1] = (Value){VALUE_STACK, .stack = stack_of(piece)};
    Tally *tallies = arena_array(arena, Tally, CLASS_COUNT);
    for (EventClass kind = 0; kind < CLASS_COUNT; kind++)
        tallies[kind] = (Tally){.scale = &no_scale,
                                .count = 1,
                                .has_sum = true,
                                .sum = (Wide)fmin(round(piece->times[kind]), 0x1p100)};
    vec_push(arena, &drawn->rows,
             (Row){{VALUE_TUPLE, .list = {key, .count = count + 2}}, 1, .tallies = tallies});
}

Result explanation_by_stack(Arena *arena, const Result *result) {
    size_t count = result->key_names.count - PIECE_KEY_COUNT;
    Result drawn = *result;
    drawn.is_explanation = false;
    drawn.rows = drawn.left_out = (Rows){0};
    drawn.key_names = (Strings){0};
    Unit *units = arena_array(arena, Unit, count + 2);
    for (size_t i = 0; i < count; i++) {
        vec_push(arena, &drawn.key_names, result->key_names.items[i]);
        units[i] = result->key_units[i];
    }
    vec_push(arena, &drawn.key_names, "part");
    vec_push(arena, &drawn.key_names, "stack");
    PlanColumn *columns = arena_array(arena, PlanColumn, CLASS_COUNT);
    static const Formula sums[CLASS_COUNT] = {
        {FORMULA_MEASURE, .measure = {.kind = MEASURE_SUM, .accumulator = TYPICAL}},
        {FORMULA_MEASURE, .measure = {.kind = MEASURE_SUM, .accumulator = SLOWEST}}};
    for (EventClass kind = 0; kind < CLASS_COUNT; kind++)
        columns[kind] = (PlanColumn){classes[kind].name, UNIT_DURATION, .formula = &sums[kind],
                                     .worse = DIRECTION_NEITHER};
    drawn.key_units = units;
    drawn.columns = columns;
    drawn.tally_count = CLASS_COUNT;
    PieceGroups groups = groups_of(arena, result);
    vec_each (group, &groups) {
        vec_each (piece, &(*group)->pieces)
            if (piece->times[TYPICAL] > 0 || piece->times[SLOWEST] > 0)
                add_stack_row(arena, &drawn, *group, piece);
    }
    result_evaluate(arena, &drawn);
    return drawn;
}
