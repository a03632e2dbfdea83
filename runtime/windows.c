// A query's windows: when each ends, and what becomes of its rows.
#include "results/model/explanation.h"
#include "runtime/pictures.h"
#include "runtime/read/figures.h"
#include "runtime/run_state.h"

// A last window this close to its full length lacks only the jitter of the timers.
#define NEARLY_WHOLE 0.99
// The recorder looks at the run queues on the second, and must not find this process there.
#define RECORDED_LAG (100 * MILLISECOND)

static bool has_rows(const PlanQuery *query) {
    return query->store != NONE || query->resources;
}

void windows_start_counters(Run *run) {
    vec_each (state, &run->queries)
        if (state->plan->resources)
            state->monitor = use_open(state->plan->resources, &run->options->target);
}

static uint64_t next_window_end(const Run *run, uint64_t now, uint64_t every) {
    if (!run->options->is_recorded)
        return clock_after(now - (now - run->started) % every, every);
    // The time of day is an estimate, and a change in it must not make a sliver of a window.
    uint64_t later = now + every / 100;
    return clock_after(later - (run->decoder.boot_time + later - RECORDED_LAG) % every, every);
}

void windows_open(Run *run) {
    vec_each (state, &run->queries) {
        const PlanQuery *query = state->plan;
        state->window_start = run->started;
        state->window_due = query->every && has_rows(query)
                                ? next_window_end(run, run->started, query->every)
                                : NEVER;
        state->heat.matches = &state->matches;
        state->drain_due = query->has_ticks ? run->started + HEAT_DRAIN_PERIOD : NEVER;
    }
}

uint64_t windows_next_due(const Run *run) {
    uint64_t next = NEVER;
    vec_each (state, &run->queries) {
        next = clock_earlier(next, clock_earlier(state->window_due, state->drain_due));
        if (state->monitor)
            next = clock_earlier(next, use_next_sample(state->monitor));
    }
    return next;
}

static const Unit *key_units(Arena *arena, const Shape *key) {
    size_t count = key ? key->members.count : 0;
    Unit *units = arena_array(arena, Unit, count);
    for (size_t i = 0; i < count; i++)
        units[i] = shape_unit(key->members.items[i].shape);
    return units;
}

// `arena` must be empty.
static Rows read_rows(Run *run, Arena *arena, QueryState *state, uint64_t end,
                      Afterwards afterwards) {
    const PlanQuery *query = state->plan;
    uint64_t origin = run->control->started;
    if (!query->has_ticks)
        return store_read(&run->stores, arena, query->store, afterwards);
    return heat_take(&state->heat, arena, &run->stores, query, run->decoder.boot_time + origin,
                     (Range){state->window_start - origin, end - origin});
}

static Rows select_rows(const Run *run, Arena *arena, QueryState *state, int store, Rows rows,
                        bool is_generous) {
    return stack_tests_select(&state->matches, arena, state->plan, rows,
                              run->plan->stores.items[store].accumulators.count, is_generous);
}

// `is_generous` is as for stack_tests_select().
static Result result_of(Run *run, Arena *arena, QueryState *state, uint64_t end, Rows rows,
                        bool is_generous) {
    const PlanQuery *query = state->plan;
    const PlanStore *store = &run->plan->stores.items[query->store];
    if (!query->has_ticks)
        rows = select_rows(run, arena, state, query->store, rows, is_generous);
    Result result = {.query = query->text,
                     .key_names = query->key_names,
                     .key_units = key_units(arena, store->key),
                     .columns = query->columns.items,
                     .column_count = query->columns.count,
                     .tally_count = store->accumulators.count,
                     .start = run->decoder.boot_time + state->window_start,
                     .duration = end - state->window_start,
                     .period = query->every,
                     .rows = rows,
                     .is_by_stack = store_is_by_stack(store),
                     .is_explanation = query->explains};
    vec_keep(row, &result.rows, row->updates || query->has_ticks);
    state->has_seen_events |= !is_generous && result.rows.count && result.rows.items[0].updates;
    if (!result.rows.count && !query->key_names.count)
        vec_push(arena, &result.rows, store_empty_row(arena, store));
    return result;
}

static void judge(Run *run, Arena *arena, Judge *judge, Result *result, bool is_last) {
    const PlanQuery *query = judge->query;
    bool had_failed = judge->has_failed;
    if (run->options->is_recorded) {
        judge_window(judge, result, (double)result->duration < NEARLY_WHOLE * (double)query->every,
                     is_last);
        return;
    }
    judge_window(judge, result,
                 is_last && judge->windows &&
                     (double)result->duration < NEARLY_WHOLE * (double)query->every,
                 is_last);
    if (judge->has_failed && !had_failed && !is_last)
        notices_say(run, arena_printf(arena, "a window has failed `%s`", query->text));
}

static void print(Run *run, Arena *arena, QueryState *state, Result *result) {
    const PlanQuery *query = state->plan;
    const OutputOptions *output = &run->out.options;
    result->id = (size_t)(state - run->queries.items);
    bool is_drawn = output->format && output->format->draws &&
                    format_shows_query(output->format, run->plan, query);
    // A picture has an order of its own, and sorting many stacks is slow.
    if (is_drawn && !query->top && !output->save_path)
        result_evaluate(arena, result);
    else
        result_finish(arena, result, query->explains ? 0 : query->top);
    if (query->explains)
        explanation_keep_top(arena, result, query->top);
    publish(&run->out, (Entry){ENTRY_RESULT, .result = result, .is_undrawn = !is_drawn});
}

// The worst instance may be one whose figure cannot be read.
static void doubt_unknown_figures(Arena *arena, Judge *judge, const UseReport *report,
                                  const Result *result) {
    const char *unknown = figures_unknown_instance(judge->query, report);
    vec_each (row, &result->rows) {
        if (!row->key.list.count && unknown)
            judge_doubt(
                judge, &row->key,
                arena_printf(arena, "not known for %s, which `where` can leave out", unknown));
        else if (row->values->kind == VALUE_NULL)
            judge_doubt(judge, &row->key, row->key.list.count ? "not known" : "no such instance");
    }
}

static void close_counters(Run *run, Arena *arena, QueryState *state, bool is_last) {
    const PlanQuery *query = state->plan;
    UseReport report = use_close_window(state->monitor, arena);
    if (query->is_sweep) {
        publish(&run->out, (Entry){ENTRY_USE, .use = &report});
        return;
    }
    // The counters move in ticks, so a very short window would be all rounding.
    if (query->goal && is_last && state->judge.windows && report.duration < query->every / 2)
        return;
    Result result = figures_result(arena, query, &report);
    if (!query->goal) {
        print(run, arena, state, &result);
        return;
    }
    result_evaluate(arena, &result);
    doubt_unknown_figures(arena, &state->judge, &report, &result);
    judge(run, arena, &state->judge, &result, is_last);
}

static bool can_pack(const Run *run, const PlanQuery *query, Afterwards afterwards) {
    return publisher_takes_packed_rows(&run->out) && !query->goal && !query->explains &&
           !query->has_ticks && !query->stack_tests.count &&
           store_can_pack(&run->plan->stores.items[query->store], afterwards);
}

static void close_events(Run *run, Arena *arena, QueryState *state, uint64_t end, bool is_last) {
    const PlanGoal *goal = state->plan->goal;
    Afterwards afterwards = is_last ? STORE_KEEP : STORE_CLEAR;
    if (can_pack(run, state->plan, afterwards)) {
        Result result = result_of(run, arena, state, end, (Rows){0}, false);
        result.packed =
            store_read_packed(&run->stores, arena, state->plan->store, afterwards, false);
        state->has_seen_events |= result.packed.count > 0;
        print(run, arena, state, &result);
        return;
    }
    Rows rows = read_rows(run, arena, state, end, afterwards), unfinished = {0};
    Result results[2] = {result_of(run, arena, state, end, rows, false)};
    if (!goal) {
        print(run, arena, state, results);
        return;
    }
    if (goal->unfinished_store != NONE)
        unfinished = store_read(&run->stores, arena, goal->unfinished_store, afterwards);
    // A check that tests stacks is also worked out as if each incomplete one had passed.
    size_t count = state->plan->stack_tests.count ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        results[i] = i ? result_of(run, arena, state, end, rows, true) : results[0];
        result_evaluate(arena, &results[i]);
        if (unfinished.count)
            judge_unfinished(
                &state->judge, arena, &results[i],
                (Rows[]){select_rows(run, arena, state, goal->unfinished_store, unfinished, i)});
    }
    if (count > 1)
        judge_both_ways(&state->judge, results, &results[1]);
    judge(run, arena, &state->judge, results, is_last);
}

static void give_window_verdicts(Run *run, QueryState *state) {
    const PlanQuery *query = state->plan;
    losses_read_missed_runs(run);
    uint64_t lost = losses_of_check(run, query);
    const char *doubt = lost > state->lost_before ? "it lost events" : query->goal->probe_doubt;
    state->lost_before = lost;
    judge_publish(&state->judge, (Doubt){doubt ? DOUBT_MISSED_EVENTS : DOUBT_NONE, doubt},
                  &run->out, &run->score);
    arena_free(&state->judge.arena);
    state->judge = (Judge){.query = query};
}

static void close_window(Run *run, QueryState *state, uint64_t end, bool is_last) {
    Arena arena = {0};
    if (state->monitor)
        close_counters(run, &arena, state, is_last);
    else if (state->plan->store != NONE)
        close_events(run, &arena, state, end, is_last);
    if (run->options->is_recorded && state->plan->goal && run->missed_runs)
        give_window_verdicts(run, state);
    state->window_start = end;
    arena_free(&arena);
    arena_free(&run->scratch);
}

// A window that ends late is longer and says so, and the next still ends on the schedule.
void windows_close_due(Run *run) {
    vec_each (state, &run->queries) {
        uint64_t now = clock_now(), every = state->plan->every;
        if (state->drain_due <= now) {
            heat_drain(&state->heat, &run->stores, state->plan);
            state->drain_due = now + HEAT_DRAIN_PERIOD;
        }
        if (state->window_due <= now) {
            state->window_due = next_window_end(run, now, every);
            close_window(run, state, now, false);
        } else if (state->monitor) {
            use_sample(state->monitor);
        }
    }
}

void windows_close_last(Run *run) {
    vec_each (state, &run->queries)
        close_window(run, state, run->stopped, true);
}

void windows_give_verdicts(Run *run) {
    vec_each (state, &run->queries)
        if (state->plan->goal && !run->options->is_recorded)
            judge_publish(&state->judge, doubts_about(run, state), &run->out, &run->score);
}

void windows_free(Run *run) {
    vec_each (state, &run->queries) {
        arena_free(&state->heat.arena);
        arena_free(&state->judge.arena);
        use_close(state->monitor);
    }
}
