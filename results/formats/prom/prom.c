// The Prometheus format. It keeps the present state of a run, and writes all of it each time.
#include "results/formats/prom/prom.h"

#include <string.h>

#include "base/numbers.h"
#include "results/model/plain.h"

// A run may last for months, with keys such as `pid` that never come again.
enum { MAX_KEYS = 10000 };

// Gauges that the next entry of their kind replaces.
typedef struct {
    Arena arena;
    Samples samples;
} Shelf;

typedef struct {
    Account *account;
    bool *has_fallen; // for each column
} Tracked;

typedef struct {
    RunTotals totals_so_far;
    VEC(Tracked) tracked;
    Table shelves_by_name;
    VEC(Shelf *) shelves;
} State;

static State *state_of(Page *page) {
    if (!page->memory) {
        State state = {.totals_so_far = {page->lasting, .has_plain_keys = true}};
        page->memory = arena_copy(page->lasting, &state, sizeof state);
    }
    return page->memory;
}

static void free_shelf(void *shelf) {
    arena_free(&((Shelf *)shelf)->arena);
}

static Samples *find_shelf(Page *page, const char *kind, const char *name, bool empties) {
    State *state = state_of(page);
    name = arena_printf(page->scratch, "%s %s", kind, name);
    Shelf *shelf = table_get(&state->shelves_by_name, name);
    if (!shelf) {
        shelf = arena_new(page->lasting, Shelf);
        arena_on_free(page->lasting, free_shelf, shelf);
        table_set(page->lasting, &state->shelves_by_name, arena_strdup(page->lasting, name), shelf);
        vec_push(page->lasting, &state->shelves, shelf);
        empties = true;
    }
    if (empties) {
        arena_free(&shelf->arena);
        shelf->samples = (Samples){.arena = &shelf->arena};
    }
    return &shelf->samples;
}

// A counter must never fall, so a sum that has done so is a gauge from then on.
static void track(Page *page, Account *account, const Rows *rows, const Rows *left_out) {
    State *state = state_of(page);
    const Result *shape = &account->shape;
    bool *has_fallen = NULL;
    vec_each (tracked, &state->tracked)
        has_fallen = tracked->account == account ? tracked->has_fallen : has_fallen;
    if (!has_fallen && rows->count) {
        has_fallen = arena_array(page->lasting, bool, shape->column_count);
        vec_push(page->lasting, &state->tracked, (Tracked){account, has_fallen});
    }
    for (size_t i = 0; has_fallen && i < rows->count + left_out->count; i++) {
        const Row *row = i < rows->count ? &rows->items[i] : &left_out->items[i - rows->count];
        for (size_t column = 0; column < shape->column_count; column++)
            has_fallen[column] |=
                value_is_number(&row->values[column]) && value_as_real(&row->values[column]) < 0;
    }
    account_forget_idle_keys(account, MAX_KEYS);
}

static void add_result(Page *page, const Result *result) {
    track(page, run_totals_add_result(&state_of(page)->totals_so_far, result), &result->rows,
          &result->left_out);
    prom_add_window(find_shelf(page, "query", result->query, true), result);
}

static void add_map(Page *page, const MapResult *map) {
    if (map_adds_up(map))
        track(page, run_totals_add_map(&state_of(page)->totals_so_far, map), &map->rows,
              &map->left_out);
    else
        prom_add_map(find_shelf(page, "map", map->name, true), map);
}

// A report replaces only the resources that it covers.
static void add_use(Page *page, const UseReport *report) {
    bool is_emptied[RESOURCE_COUNT] = {0};
    vec_each (row, &report->rows) {
        prom_add_use_row(
            find_shelf(page, "use", resource_name(row->resource), !is_emptied[row->resource]), row);
        is_emptied[row->resource] = true;
    }
}

static void add_check(Page *page, const CheckResult *check) {
    prom_add_check(find_shelf(page, "check", check->query, !check->row), check);
}

static void add_finding(Page *page, const Finding *finding) {
    prom_add_finding(find_shelf(page, "findings", "", false), finding);
}

static void add_table(Page *page, const ResultTable *table) {
    prom_add_table(find_shelf(page, "sheet", table_full_name(page->scratch, table), true), table);
}

static void add_losses(Page *page, const Losses *lost) {
    static const Metric metric = {"useq_lost_total", METRIC_COUNTER,
                                  "What useq could not keep, since it started."};
    Samples *samples = find_shelf(page, "lost", "", true);
    Figure figures[LOSS_KINDS];
    losses_figures(lost, figures);
    for (size_t i = 0; i < LOSS_KINDS; i++)
        prom_add_number(samples, metric, prom_label(samples->arena, "", "kind", figures[i].name),
                        figures[i].value, UNIT_NONE);
}

static void add_start(Page *page, const RunStart *start) {
    Samples *samples = find_shelf(page, "run", "", true);
    const char *labels = prom_label(samples->arena, "", "host", start->host);
    labels = prom_label(samples->arena, labels, "kernel", start->kernel);
    prom_add_gauge(samples, "run_info", "Where useq ran.", labels, integer_value(1), UNIT_NONE);
    prom_add_gauge(samples, "run_start_time", "When useq started, since the Unix epoch.", "",
                   integer_value(start->start - start->start % NANOSECONDS_PER_SECOND),
                   UNIT_DURATION);
}

static void add_end(Page *page, const RunEnd *end) {
    add_losses(page, &end->lost);
}

// node_exporter joins all the files of a folder, so each one's series bear its name.
static const char *run_label(Page *page) {
    if (!page->path)
        return "";
    const char *slash = strrchr(page->path, '/'), *name = slash ? slash + 1 : page->path;
    size_t length = strlen(name) - (ends_with(name, ".prom") ? strlen(".prom") : 0);
    return prom_label(page->scratch, "", "run", arena_strndup(page->scratch, name, length));
}

static void add_snapshot(Page *page) {
    State *state = state_of(page);
    Samples all = {.arena = page->scratch};
    vec_each (tracked, &state->tracked)
        prom_add_account(&all, tracked->account, tracked->has_fallen);
    vec_each (shelf, &state->shelves)
        vec_each (sample, &(*shelf)->samples.samples)
            vec_push(page->scratch, &all.samples, *sample);
    prom_write(page->text, &all, run_label(page));
}

const OutputFormat prom_format = {
    .name = "prom",
    .endings = {".prom"},
    .frames_every_run = true,
    .start = add_start,
    .end = add_end,
    .result = add_result,
    .map = add_map,
    .use = add_use,
    .check = add_check,
    .finding = add_finding,
    .table = add_table,
    .losses = add_losses,
    .snapshot = add_snapshot,
};
