// The columns of trace(), and the maps of blocks, as results.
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

void results_prepare(Run *run) {
    const Plan *plan = run->plan;
    vec_each (query, &plan->queries)
        vec_push(run->arena, &run->queries, (QueryState){query, .judge.query = query});
    vec_each (action, &plan->actions) {
        if (action->kind != ACTION_TRACE || run->queries.items[action->query].trace.query)
            continue;
        Trace *trace = &run->queries.items[action->query].trace;
        *trace = (Trace){(size_t)action->query, .query = plan->queries.items[action->query].text};
        const PlanQuery *query = &plan->queries.items[action->query];
        size_t hidden = (query->stack_tests.count > 0) + query->has_places;
        for (size_t i = 1; i < action->arguments->members.count - hidden; i++) {
            const ShapeMember *member = &action->arguments->members.items[i];
            const Shape *shape = shape_present(member->shape);
            vec_push(run->arena, &trace->columns,
                     (TraceColumn){member->name, shape_unit(member->shape),
                                   shape->kind == SHAPE_INTEGER && !shape->labels,
                                   likely_width(shape)});
        }
    }
}

typedef enum { PRINT_ON_THE_WAY, PRINT_FIRST_AT_EXIT, PRINT_AT_EXIT } MapPrint;

static bool print_map(Run *run, int index, Afterwards afterwards, uint64_t top, uint64_t divisor,
                      MapPrint print) {
    const PlanStore *store = &run->plan->stores.items[index];
    bool is_last = print != PRINT_ON_THE_WAY;
    Arena arena = {0};
    uint64_t truncated = run->decoder.truncated_stacks;
    bool is_plain = store->value || store->measure.kind == MEASURE_SERIES;
    Result map = map_result(&arena, store->name, is_plain ? NULL : &store->measure);
    map.series_interval = store->measure.series.interval;
    if (publisher_takes_packed_rows(&run->out) && store_can_pack(store, afterwards))
        map.packed = store_read_packed(&run->stores, &arena, index, afterwards, true);
    else
        map.rows = store_read(&run->stores, &arena, index, afterwards);
    map.divisor = divisor ? divisor : 1;
    map.is_by_stack = store_is_by_stack(store);
    map.is_uncleared = afterwards == STORE_KEEP && !is_last;
    // What stays in the map will be counted when it goes.
    if (map.is_uncleared && store->prints_at_exit)
        run->decoder.truncated_stacks = truncated;
    result_finish(&arena, &map, top);
    const OutputFormat *format = run->out.options.format;
    if (map.rows.count)
        publish(&run->out, (Entry){ENTRY_MAP, .result = &map,
                                   .is_undrawn = format && !format_shows_map(format, store),
                                   .opens_last_maps = print == PRINT_FIRST_AT_EXIT});
    arena_free(&arena);
    return map.rows.count > 0;
}

void results_print_map(Run *run, const PlanAction *action) {
    Afterwards afterwards = action->then_clear  ? STORE_CLEAR
                            : action->then_zero ? STORE_ZERO
                                                : STORE_KEEP;
    print_map(run, action->store, afterwards, action->top, action->divisor, PRINT_ON_THE_WAY);
}

static int compare_names(const void *left, const void *right) {
    return strcmp((*(const PlanStore *const *)left)->name,
                  (*(const PlanStore *const *)right)->name);
}

void results_print_last_maps(Run *run) {
    const Plan *plan = run->plan;
    VEC(const PlanStore *) maps = {0};
    vec_each (store, &plan->stores)
        if (store->prints_at_exit)
            vec_push(run->arena, &maps, store);
    vec_sort(&maps, compare_names);
    MapPrint print = PRINT_FIRST_AT_EXIT;
    vec_each (map, &maps)
        if (print_map(run, (int)(*map - plan->stores.items), STORE_KEEP, 0, 0, print))
            print = PRINT_AT_EXIT;
}
