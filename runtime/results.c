// Turns stores into results: the windows of queries, and the maps of blocks.
#include <stdlib.h>
#include <string.h>

#include "runtime/pictures.h"
#include "runtime/run_state.h"

// Guesses at how wide an event's values are, which spare most rows from shifting a column.
enum { NUMBER_WIDTH = 7, AMOUNT_WIDTH = 9, TEXT_WIDTH = 15, ADDRESS_WIDTH = 18 };

static size_t likely_width(const Shape *shape) {
    size_t longest = 0;
    if (shape->labels) {
        vec_each (label, &shape->labels->names)
            longest = strlen(label->name) > longest ? strlen(label->name) : longest;
        return longest < TEXT_WIDTH ? longest : TEXT_WIDTH;
    }
    switch (shape->kind) {
    case SHAPE_BOOL:
        return strlen("false");
    case SHAPE_INTEGER:
        return unit_is_none(shape->unit) ? NUMBER_WIDTH : AMOUNT_WIDTH;
    case SHAPE_ADDRESS:
        return ADDRESS_WIDTH;
    default:
        return shape->kind == SHAPE_STRING && shape->size < TEXT_WIDTH ? shape->size : TEXT_WIDTH;
    }
}

static Unit unit_of(const Shape *shape) {
    return unit_is_none(shape->unit) ? shape_present(shape)->unit : shape->unit;
}

void results_prepare(Run *run) {
    const Plan *plan = run->plan;
    run->queries = arena_array(run->arena, QueryState, plan->queries.count);
    vec_each (action, &plan->actions) {
        if (action->kind != ACTION_TRACE || run->queries[action->query].trace.query)
            continue;
        Trace *trace = &run->queries[action->query].trace;
        *trace = (Trace){(size_t)action->query, .query = plan->queries.items[action->query].text};
        for (size_t i = 1; i < action->arguments->members.count; i++) {
            const ShapeMember *member = &action->arguments->members.items[i];
            const Shape *shape = shape_present(member->shape);
            vec_push(run->arena, &trace->columns,
                     (TraceColumn){member->name, unit_of(member->shape),
                                   shape->kind == SHAPE_INTEGER && !shape->labels,
                                   likely_width(shape)});
        }
    }
}

void results_open_windows(Run *run) {
    for (size_t i = 0; i < run->plan->queries.count; i++) {
        const PlanQuery *query = &run->plan->queries.items[i];
        bool has_windows = query->every && query->store != NONE;
        run->queries[i].window_start = run->started;
        run->queries[i].window_due = has_windows ? clock_after(run->started, query->every) : NEVER;
        run->queries[i].drain_due = query->has_ticks ? run->started + HEAT_DRAIN_PERIOD : NEVER;
    }
}

uint64_t results_next_window(const Run *run) {
    uint64_t next = NEVER;
    for (size_t i = 0; i < run->plan->queries.count; i++) {
        next = run->queries[i].window_due < next ? run->queries[i].window_due : next;
        next = run->queries[i].drain_due < next ? run->queries[i].drain_due : next;
    }
    return next;
}

static const Unit *key_units(Arena *arena, const Shape *key) {
    size_t count = key ? key->members.count : 0;
    Unit *units = arena_array(arena, Unit, count);
    for (size_t i = 0; i < count; i++)
        units[i] = unit_of(key->members.items[i].shape);
    return units;
}

// `arena` must be empty.
static Rows read_window(Run *run, Arena *arena, size_t index, uint64_t end, Afterwards afterwards) {
    const PlanQuery *query = &run->plan->queries.items[index];
    QueryState *state = &run->queries[index];
    uint64_t origin = run->control->started;
    if (!query->has_ticks)
        return store_read(&run->stores, arena, query->store, afterwards);
    return heat_take(&state->heat, arena, &run->stores, query, run->decoder.boot_time + origin,
                     (Range){state->window_start - origin, end - origin});
}

static void print_window(Run *run, size_t index, uint64_t end, Afterwards afterwards) {
    const PlanQuery *query = &run->plan->queries.items[index];
    const PlanStore *store = &run->plan->stores.items[query->store];
    QueryState *state = &run->queries[index];
    Arena arena = {0};
    Rows rows = read_window(run, &arena, index, end, afterwards);
    Result result = {.id = index,
                     .query = query->text,
                     .key_names = query->key_names,
                     .key_units = key_units(&arena, store->key),
                     .columns = query->columns.items,
                     .column_count = query->columns.count,
                     .tally_count = store->accumulators.count,
                     .start = run->decoder.boot_time + state->window_start,
                     .duration = end - state->window_start,
                     .period = query->every,
                     .rows = rows,
                     .is_by_stack = store_is_by_stack(store)};
    size_t kept = 0;
    vec_each (row, &result.rows)
        if (row->updates || query->has_ticks)
            result.rows.items[kept++] = *row;
    result.rows.count = kept;
    state->has_seen_events |= kept && result.rows.items[0].updates;
    state->window_start = end;
    if (!kept && !store->key)
        vec_push(&arena, &result.rows, store_empty_row(&arena, store));

    const OutputOptions *output = &run->out.options;
    bool is_drawn = output->format && output->format->draws &&
                    format_shows_query(output->format, run->plan, query);
    // A picture has an order of its own, and sorting many stacks is slow.
    if (is_drawn && !query->top && !output->save_path)
        result_evaluate(&arena, &result);
    else
        result_finish(&arena, &result, query->top);
    publish(&run->out, (Entry){ENTRY_RESULT, .result = &result, .is_undrawn = !is_drawn});
    arena_free(&arena);
    arena_free(&run->scratch);
}

// A window that ends late is longer and says so, and the next still ends on the schedule.
void results_print_due_windows(Run *run) {
    for (size_t i = 0; i < run->plan->queries.count; i++) {
        uint64_t now = clock_now(), every = run->plan->queries.items[i].every;
        if (run->queries[i].drain_due <= now) {
            heat_drain(&run->queries[i].heat, &run->stores, &run->plan->queries.items[i]);
            run->queries[i].drain_due = now + HEAT_DRAIN_PERIOD;
        }
        if (run->queries[i].window_due > now)
            continue;
        run->queries[i].window_due = clock_after(now - (now - run->started) % every, every);
        print_window(run, i, now, STORE_CLEAR);
    }
}

typedef enum { PRINT_ON_THE_WAY, PRINT_FIRST_AT_EXIT, PRINT_AT_EXIT } MapPrint;

static bool print_map(Run *run, int index, Afterwards afterwards, uint64_t top, uint64_t divisor,
                      MapPrint print) {
    const PlanStore *store = &run->plan->stores.items[index];
    bool is_last = print != PRINT_ON_THE_WAY;
    Arena arena = {0};
    MapResult map = {.name = store->name,
                     .measure = store->value ? NULL : &store->measure,
                     .rows = store_read(&run->stores, &arena, index, afterwards),
                     .divisor = divisor ? divisor : 1,
                     .is_by_stack = store_is_by_stack(store),
                     .is_spent = afterwards != STORE_KEEP || is_last};
    map_result_finish(&arena, &map, top);
    const OutputFormat *format = run->out.options.format;
    if (map.rows.count)
        publish(&run->out, (Entry){ENTRY_MAP, .map = &map,
                                   .is_undrawn = format && !format_shows_map(format, store),
                                   .opens_last_maps = print == PRINT_FIRST_AT_EXIT});
    arena_free(&arena);
    return map.rows.count > 0;
}

void results_print_map(Run *run, int store, Afterwards afterwards, uint64_t top, uint64_t divisor) {
    print_map(run, store, afterwards, top, divisor, PRINT_ON_THE_WAY);
}

static int compare_names(const void *left, const void *right) {
    return strcmp((*(const PlanStore *const *)left)->name,
                  (*(const PlanStore *const *)right)->name);
}

void results_print_last(Run *run) {
    const Plan *plan = run->plan;
    for (size_t i = 0; i < plan->queries.count; i++)
        if (plan->queries.items[i].store != NONE)
            print_window(run, i, run->stopped, STORE_KEEP);

    VEC(const PlanStore *) maps = {0};
    vec_each (store, &plan->stores)
        if (store->prints_at_exit)
            vec_push(run->arena, &maps, store);
    if (maps.count)
        qsort(maps.items, maps.count, sizeof *maps.items, compare_names);
    MapPrint print = PRINT_FIRST_AT_EXIT;
    vec_each (map, &maps)
        if (print_map(run, (int)(*map - plan->stores.items), STORE_KEEP, 0, 0, print))
            print = PRINT_AT_EXIT;
}
