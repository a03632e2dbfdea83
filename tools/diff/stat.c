// The counters of `useq stat` against their baseline.
#include <math.h>

#include "base/numbers.h"
#include "tools/diff/comparison.h"

// The figures of which more is worse. The rest are ratios and parts of these, and are only shown.
typedef struct {
    const char *name;
    // What one typically takes, in nanoseconds, so that the floor applies to counts too.
    double cost;
    bool is_only_of_jobs; // a service that is idle for longer is none the worse
    bool is_incidental;   // it varies with the machine's load, and matters only beside `elapsed`
} JudgedFigure;

static const JudgedFigure judged_figures[] = {
    {"elapsed", 1, true, false},         {"on CPU", 1, false, false},
    {"off CPU", 1, true, true},          {"run queue", 1, false, true},
    {"blocked", 1, true, true},          {"context switches", 5e3, false, true},
    {"migrations", 1e4, false, true},    {"page faults", 1e3, false, false},
    {"major faults", 1e5, false, true},  {"cycles", 0.3, false, false},
    {"instructions", 0.3, false, false}, {"cache misses", 30, false, true},
    {"branch misses", 5, false, true},
};

static const JudgedFigure *find_judged(const char *name) {
    for (size_t i = 0; i < COUNT_OF(judged_figures); i++)
        if (equal(judged_figures[i].name, name))
            return &judged_figures[i];
    return NULL;
}

static Estimate estimate_of(const StatSeries *figure, double divisor) {
    if (!figure || !figure->spread.count)
        return (Estimate){.value = NAN};
    Spread spread = {figure->spread.count, figure->spread.sum / divisor,
                     figure->spread.squares / divisor / divisor};
    return (Estimate){(double)(spread.sum / spread.count), INFINITY, .spread = spread};
}

static double elapsed_of(const DiffInput *side) {
    return estimate_of(table_get(&side->stat.by_name, "elapsed"), 1).value;
}

// With no target on record, the command line says whether a command was counted.
static bool counted_job(const DiffInput *side) {
    return side->start.settings.target ? diff_input_is_job(side)
                                       : starts_with(side->start.program, "useq stat -c ");
}

static Change judge_figure(Diff *diff, const JudgedFigure *judged, const Estimate *from,
                           const Estimate *to, double length) {
    Margins margins = diff_margins(diff, UNIT_DURATION);
    double least_time = margins.noise_floor;
    if (judged->is_incidental)
        least_time = fmax(least_time, length * margins.tolerance);
    margins.floor = margins.noise_floor = least_time / judged->cost;
    return judge(&(Gauge){.worse = DIRECTION_HIGHER}, from, to, margins, COUNT_OF(judged_figures));
}

static void compare_figure(Diff *diff, ResultTable *table, const StatSeries *after, bool are_jobs) {
    const StatSeries *before = table_get(&diff->before.stat.by_name, after->name);
    const JudgedFigure *judged = find_judged(after->name);
    // A process that was counted for a while is compared by what it does in a second.
    bool is_divided = !are_jobs && !after->unit.is_share &&
                      !equals_one_of(after->name, "elapsed", "IPC", "CPUs used");
    double lengths[] = {elapsed_of(&diff->before), elapsed_of(&diff->after)};
    Estimate from = estimate_of(before, is_divided ? lengths[0] / NANOSECONDS_PER_SECOND : 1);
    Estimate to = estimate_of(after, is_divided ? lengths[1] / NANOSECONDS_PER_SECOND : 1);
    if (!isfinite(from.value) && !isfinite(to.value))
        return;
    Unit unit = after->unit;
    unit.seconds = (int8_t)(unit.seconds - is_divided);
    Change change =
        judge(&(Gauge){.worse = DIRECTION_NEITHER}, &from, &to, diff_margins(diff, unit), 1);
    if (!isfinite(from.value) || !isfinite(to.value) ||
        before->is_user_only != after->is_user_only) {
        change = isnan(to.value)     ? CHANGE_ONLY_BEFORE
                 : isnan(from.value) ? CHANGE_ONLY_AFTER
                                     : change;
        if (judged)
            diff_doubt(diff, "the two sides did not count `%s` alike", after->name);
    } else if (judged && (are_jobs || !judged->is_only_of_jobs) &&
               !(judged->is_incidental && (before->is_lower_bound || after->is_lower_bound))) {
        change =
            judge_figure(diff, judged, &from, &to, are_jobs ? lengths[0] : NANOSECONDS_PER_SECOND);
        // The machine's load always makes some of them noisy.
        diff_conclude(diff, arena_printf(diff->arena, "`%s`", after->name), unit, from.value,
                      to.value,
                      judged->is_incidental && change != CHANGE_WORSE ? CHANGE_SAME : change);
    }
    Value cells[1 + CHANGE_CELLS] = {string_value(after->name)};
    diff_add_row(diff, table, cells, unit, from.value, to.value, change);
}

void diff_stat(Diff *diff) {
    if (!diff->before.stat.count != !diff->after.stat.count)
        diff_doubt(diff, "only one side has the counters of `useq stat`");
    if (!diff->before.stat.count || !diff->after.stat.count)
        return;
    bool are_jobs = counted_job(&diff->before) && counted_job(&diff->after);
    ResultTable table = {"diff-counters", .title = "Counters"};
    vec_push(diff->arena, &table.columns, (TableColumn){.name = "figure"});
    diff_add_change_columns(diff, &table);
    vec_each (figure, &diff->after.stat)
        compare_figure(diff, &table, *figure, are_jobs);
    diff_print(diff, &table);
}
