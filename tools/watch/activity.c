#include "tools/watch/activity.h"

#include "base/numbers.h"
#include "results/model/plain.h"
#include "results/model/row_totals.h"

enum { CPU_TIME, RESIDENT, READ, WRITTEN, EXITS, TALLY_COUNT };
enum { UNPRIVILEGED_TALLIES = 2, ROWS_EACH_SECOND = 16 };

static const Scale no_scale = {.kind = SCALE_NONE};

#define MEASURED(kind, tally, words)                                                               \
    (&(const Formula){FORMULA_MEASURE, .measure = {kind, tally, NONE, .text = (words)}})

static const Formula one_second = {FORMULA_NUMBER, .number = NANOSECONDS_PER_SECOND};
static const Formula cpu_share = {
    FORMULA_DIVIDE, .left = MEASURED(MEASURE_RATE, CPU_TIME, "rate(time)"), .right = &one_second};

static const PlanColumn columns[] = {
    {"cpu", {.is_share = true}, &cpu_share, .worse = DIRECTION_HIGHER},
    {"time",
     {.nanoseconds = 1},
     MEASURED(MEASURE_SUM, CPU_TIME, "sum(time)"),
     .worse = DIRECTION_NEITHER},
    {"rss", {.bytes = 1}, MEASURED(MEASURE_MAX, RESIDENT, "max(rss)"), .worse = DIRECTION_HIGHER},
    {"read", {.bytes = 1}, MEASURED(MEASURE_SUM, READ, "sum(read)"), .worse = DIRECTION_NEITHER},
    {"written",
     {.bytes = 1},
     MEASURED(MEASURE_SUM, WRITTEN, "sum(written)"),
     .worse = DIRECTION_NEITHER},
    {"exits", {0}, MEASURED(MEASURE_COUNT, EXITS, "count()"), .worse = DIRECTION_NEITHER},
};

static const char *const process_keys[GROUP_NAMES] = {"comm", "pid", "container"};
static const char *const container_keys[GROUP_NAMES] = {"container", "pod", "unit"};
static const Unit key_units[GROUP_NAMES];

static Tally sum_of(uint64_t amount) {
    return (Tally){1, .has_sum = true, .sum = amount, .scale = &no_scale};
}

static Row row_of(Arena *arena, const Value *key, ResourceUsage usage) {
    const Tally tallies[TALLY_COUNT] = {[CPU_TIME] = sum_of(usage.cpu_time),
                                        [RESIDENT] = {usage.resident > 0, .has_max = true,
                                                      .max = usage.resident, .scale = &no_scale},
                                        [READ] = sum_of(usage.read),
                                        [WRITTEN] = sum_of(usage.written),
                                        [EXITS] = {usage.exits, .scale = &no_scale}};
    Value *items = arena_copy(arena, key, GROUP_NAMES * sizeof *key);
    return (Row){{VALUE_TUPLE, .list = {items, NULL, GROUP_NAMES}},
                 1,
                 .tallies = arena_copy(arena, tallies, sizeof tallies)};
}

static void add_usage(ResourceUsage *into, ResourceUsage more) {
    *into = (ResourceUsage){into->cpu_time + more.cpu_time, into->resident + more.resident,
                            into->read + more.read, into->written + more.written,
                            into->exits + more.exits};
}

bool result_is_activity(const Result *result) {
    return equals_one_of(result->query, PROCESSES_QUERY, CONTAINERS_QUERY) &&
           result->key_names.count == GROUP_NAMES && result->tally_count >= UNPRIVILEGED_TALLIES;
}

bool activity_has_io(const Result *result) {
    return result->tally_count >= TALLY_COUNT;
}

ResourceUsage activity_usage(const Result *result, const Row *row) {
    const Tally *tallies = row->tallies;
    ResourceUsage usage = {.cpu_time = (uint64_t)tallies[CPU_TIME].sum,
                           .resident =
                               tallies[RESIDENT].count ? (uint64_t)tallies[RESIDENT].max : 0};
    if (activity_has_io(result))
        add_usage(&usage, (ResourceUsage){.read = (uint64_t)tallies[READ].sum,
                                          (uint64_t)tallies[WRITTEN].sum,
                                          tallies[EXITS].count});
    return usage;
}

typedef enum { BY_CPU, BY_DISK, BY_MEMORY, RANKINGS } Ranking;

static uint64_t amount_of(const ResourceUsage *usage, Ranking ranking) {
    return ranking == BY_CPU    ? usage->cpu_time + usage->exits
           : ranking == BY_DISK ? usage->read + usage->written
                                : usage->resident;
}

// A flag for each. The CPU has over half of the places.
static bool *choose_busiest(Arena *arena, const ResourceUsage *usages, size_t total, size_t count) {
    bool *is_chosen = arena_array(arena, bool, total);
    for (Ranking ranking = 0; ranking < RANKINGS; ranking++) {
        bool *is_ranked = arena_array(arena, bool, total);
        for (size_t left = ranking == BY_CPU ? count * 5 / 8 : count * 3 / 16; left; left--) {
            size_t best = 0;
            uint64_t most = 0;
            for (size_t i = 0; i < total; i++) {
                if (!is_ranked[i] && amount_of(&usages[i], ranking) > most) {
                    best = i;
                    most = amount_of(&usages[i], ranking);
                }
            }
            if (!most)
                break;
            is_chosen[best] = is_ranked[best] = true;
        }
    }
    return is_chosen;
}

static bool is_others(const Row *row) {
    return value_compare(row->key.list.items, (Value[]){string_value(OTHERS)}) == 0 &&
           row->key.list.items[1].kind == VALUE_NULL;
}

// Memory does not add up across windows, so the row has none.
static void add_others(Arena *arena, Result *result, ResourceUsage usage) {
    usage.resident = 0;
    if (usage.cpu_time || usage.read || usage.written || usage.exits)
        vec_push(arena, &result->rows,
                 row_of(arena, (Value[GROUP_NAMES]){string_value(OTHERS)}, usage));
}

void activity_keep_busiest(Arena *arena, Result *result, size_t count) {
    Rows rows = result->rows;
    if (rows.count <= count)
        return;
    ResourceUsage *usages = arena_array(arena, ResourceUsage, rows.count), others = {0};
    for (size_t i = 0; i < rows.count; i++)
        if (!is_others(&rows.items[i]))
            usages[i] = activity_usage(result, &rows.items[i]);
    const bool *is_chosen = choose_busiest(arena, usages, rows.count, count);
    result->rows = (Rows){0};
    for (size_t i = 0; i < rows.count; i++)
        if (is_chosen[i])
            vec_push(arena, &result->rows, rows.items[i]);
        else
            add_usage(&others, activity_usage(result, &rows.items[i]));
    add_others(arena, result, others);
    result_finish(arena, result, 0);
}

static void key_of(const ProcessActivity *activity, bool is_process, Value *key) {
    for (size_t i = 0; i < GROUP_NAMES; i++)
        key[i] = optional_string_value(activity->groups[i]);
    if (!is_process)
        return;
    key[2] = key[0];
    key[0] = string_value(activity->comm);
    key[1] = activity->pid ? integer_value(activity->pid) : NULL_VALUE;
}

static ProcessActivities containers_of(Arena *arena, const ProcessActivities *all) {
    ProcessActivities containers = {.items = arena_array(arena, ProcessActivity, all->count)};
    Table by_name = {0};
    vec_each (process, all) {
        const char *const *names = process->groups;
        if (!names[0] && !names[2])
            continue;
        const char *name = arena_printf(arena, "%s\n%s\n%s", names[0] ? names[0] : "",
                                        names[1] ? names[1] : "", names[2] ? names[2] : "");
        ProcessActivity *known = table_get(&by_name, name);
        if (known) {
            add_usage(&known->usage, process->usage);
        } else {
            table_set(arena, &by_name, name, &containers.items[containers.count]);
            containers.items[containers.count++] = *process;
        }
    }
    return containers;
}

static void fill(Arena *arena, Result *result, const ProcessActivities *all, bool is_process) {
    ResourceUsage *usages = arena_array(arena, ResourceUsage, all->count), others = {0};
    for (size_t i = 0; i < all->count; i++)
        usages[i] = all->items[i].usage;
    const bool *is_chosen = choose_busiest(arena, usages, all->count, ROWS_EACH_SECOND);
    for (size_t i = 0; i < all->count; i++) {
        Value key[GROUP_NAMES];
        if (is_chosen[i]) {
            key_of(&all->items[i], is_process, key);
            vec_push(arena, &result->rows, row_of(arena, key, usages[i]));
        } else {
            add_usage(&others, usages[i]);
        }
    }
    add_others(arena, result, others);
    result_evaluate(arena, result);
}

void activity_results(Arena *arena, const ProcessActivities *all, bool is_privileged,
                      Result results[2]) {
    ProcessActivities containers = containers_of(arena, all);
    for (size_t i = 0; i < 2; i++) {
        Result *result = &results[i];
        result->query = i ? CONTAINERS_QUERY : PROCESSES_QUERY;
        result->key_names =
            (Strings){(const char **)(i ? container_keys : process_keys), .count = GROUP_NAMES};
        result->key_units = key_units;
        result->columns = columns;
        result->tally_count = is_privileged ? TALLY_COUNT : UNPRIVILEGED_TALLIES;
        result->column_count = result->tally_count + 1;
        fill(arena, result, i ? &containers : all, !i);
    }
}

const char *activity_name(Arena *arena, const Result *result, const Row *row) {
    const Value *key = row->key.list.items;
    const char *first = plain_text(arena, key), *second = plain_text(arena, key + 1);
    if (is_others(row))
        return OTHERS;
    if (equal(result->query, CONTAINERS_QUERY))
        return *second  ? arena_printf(arena, "%s (%s)", first, second)
               : *first ? first
                        : plain_text(arena, key + 2);
    return *second ? arena_printf(arena, "%s (PID %s)", first, second)
                   : arena_printf(arena, "%s (short-lived)", first);
}
