#include "tools/watch/look_back/normal.h"

#include <math.h>

#include "results/model/table.h"
#include "tools/watch/times.h"

// The nearest days are the most alike, and a fixed number keeps the cost the same for any history.
enum { MAX_DAYS = 7 };
// An hour of which less was recorded says little.
#define SHORTEST_HOUR (5 * MINUTE)
// A figure is unusual if it is outside the other days' range by this ratio, and by its floor.
#define UNUSUAL_RATIO 1.5
#define SHARE_FLOOR 0.1
#define LATENCY_FLOOR 1e6

typedef struct {
    const char *name;
    Unit unit;
    double floor;
    bool is_always_shown;
    double value, others[MAX_DAYS];
    size_t other_count;
} ComparedFigure;

typedef struct {
    Arena *arena;
    NAMED_LIST(ComparedFigure) figures;
    bool is_other_day;
} DayComparison;

static void add_figure(DayComparison *comparison, ComparedFigure figure) {
    if (isnan(figure.value))
        return;
    ComparedFigure *known = table_get(&comparison->figures.by_name, figure.name);
    if (comparison->is_other_day && known && known->other_count < MAX_DAYS)
        known->others[known->other_count++] = figure.value;
    else if (!comparison->is_other_day)
        *named_list_item(comparison->arena, &comparison->figures, figure.name) = figure;
}

static void add_row_figures(DayComparison *comparison, const UseRow *row) {
    Arena *arena = comparison->arena;
    const char *name =
        equal(row->instance, "all")
            ? resource_name(row->resource)
            : arena_printf(arena, "%s %s", resource_name(row->resource), row->instance);
    add_figure(comparison, (ComparedFigure){arena_printf(arena, "%s utilization", name), UNIT_SHARE,
                                            SHARE_FLOOR, row->resource <= RESOURCE_MEMORY,
                                            .value = row->utilization.mean});
    add_figure(comparison,
               (ComparedFigure){arena_printf(arena, "%s time saturated", name), UNIT_SHARE,
                                SHARE_FLOOR, .value = reading_value(&row->readings, TROUBLED)});
}

static void add_percentiles(DayComparison *comparison, const Result *result) {
    Arena *arena = comparison->arena;
    vec_each (row, &result->rows) {
        if (!result->column_count || row->values->kind != VALUE_HISTOGRAM ||
            !unit_equal(result->columns->unit, UNIT_DURATION))
            return;
        Text name = {0};
        text_printf(&name, "p99 of %s%s", result->query, row->key.list.count ? ", " : "");
        text_add_items(&name, &row->key.list, ", ");
        add_figure(
            comparison,
            (ComparedFigure){text_finish(&name, arena), UNIT_DURATION, LATENCY_FLOOR,
                             !row->key.list.count,
                             .value = value_figure((Value[]){summary_figure(row->values, "p99")})});
    }
}

static void add_figures(DayComparison *comparison, WindowSummary *summary) {
    UseReport report = summary_use(summary);
    SummaryResults results = summary_results(summary);
    vec_each (row, &report.rows)
        add_row_figures(comparison, row);
    vec_each (result, &results)
        add_percentiles(comparison, result);
}

typedef struct {
    History *history;
    WindowSummary summary;
} OtherDay;

static void add_window(void *context, const HistoryWindow *window) {
    OtherDay *day = context;
    summary_add_window(&day->summary, day->history, window, line_has_no_stacks);
}

// Returns how many were found: of the days before, and then of those after.
static size_t add_other_days(DayComparison *comparison, History *history, TimeSpan span) {
    uint64_t middle = span.from + (span.until - span.from) / 2;
    size_t count = 0;
    for (int i = 1; i <= 2 * MAX_DAYS && count < MAX_DAYS; i++) {
        uint64_t from = days_after(middle, i <= MAX_DAYS ? -i : i - MAX_DAYS) / HOUR * HOUR;
        OtherDay day = {.history = history};
        if (from >= span.until || from + HOUR <= span.from)
            history_walk(history, &(WindowRequest){{from, from + HOUR}, .coarsest = WATCH_HOURS},
                         add_window, &day);
        if (day.summary.covered >= SHORTEST_HOUR) {
            add_figures(comparison, &day.summary);
            count++;
        }
        summary_free(&day.summary);
    }
    return count;
}

static int ascending(const void *left, const void *right) {
    return COMPARE(*(const double *)left, *(const double *)right);
}

static bool is_far_above(double value, double than, double floor) {
    return value > than * UNUSUAL_RATIO && value > than + floor;
}

// Returns whether it is unusual.
static bool add_row(Arena *arena, ResultTable *table, ComparedFigure *figure) {
    size_t count = figure->other_count;
    const double *others = figure->others;
    qsort(figure->others, count, sizeof *others, ascending);
    bool is_higher = is_far_above(figure->value, others[count - 1], figure->floor);
    bool is_lower = is_far_above(others[0], figure->value, figure->floor);
    if (!is_higher && !is_lower && !figure->is_always_shown)
        return false;
    table_add_cells(arena, table, string_value(figure->name), real_value(figure->value),
                    real_value((others[(count - 1) / 2] + others[count / 2]) / 2),
                    real_value(others[0]), real_value(others[count - 1]),
                    string_value(is_higher  ? "HIGHER"
                                 : is_lower ? "LOWER"
                                            : "usual"));
    vec_push(arena, &table->row_units, figure->unit);
    return is_higher || is_lower;
}

ResultTable normal_table(History *history, WindowSummary *span) {
    Arena *arena = history->arena;
    DayComparison comparison = {.arena = arena};
    add_figures(&comparison, span);
    comparison.is_other_day = true;
    size_t day_count = add_other_days(&comparison, history, span->span), unusual_count = 0;
    ResultTable table = {"watch-normal", .title = "Is this normal?"};
    table_define(arena, &table, {.name = "figure"}, {"then", .takes_row_unit = true},
                 {"median", .takes_row_unit = true}, {"lowest", .takes_row_unit = true},
                 {"highest", .takes_row_unit = true}, {.name = "verdict"});
    vec_each (figure, &comparison.figures)
        unusual_count += (*figure)->other_count && add_row(arena, &table, *figure);
    if (!day_count)
        table_remark(arena, &table,
                     "No other day within a week of it has this hour to compare with.");
    else
        table_remark(arena, &table, "Compared with the same hour on %zu other day%s: %s.",
                     day_count, day_count == 1 ? "" : "s",
                     unusual_count ? "the figures that are not shown were as usual"
                                   : "nothing stands out");
    return table;
}
