#include "tools/stat/tables.h"

#include <errno.h>
#include <string.h>

#include "host/proc/counter_files.h"
#include "results/model/table.h"
#include "tools/stat/reading.h"

// Runs that differ by more than this hide the size of change that people usually look for.
#define NOISY_SPREAD 0.1

static const StatFigures *figures_of(Arena *arena, const StatRun *runs, size_t count) {
    StatFigures *figures = arena_array(arena, StatFigures, count);
    for (size_t i = 0; i < count; i++)
        figures[i] = runs[i].figures;
    return figures;
}

static const char *note_on(Arena *arena, Amount amount) {
    if (isnan(amount.value))
        return amount.counted > 0 ? "" : "never had a counter";
    Text note = {0};
    if (amount.is_lower_bound)
        text_add(&note, "at least");
    if (amount.is_inner_cache)
        text_add(text_separate(&note, ", "), "inner cache");
    if (amount.is_user_only)
        text_add(text_separate(&note, ", "), "user mode");
    if (amount.counted < 0.995)
        text_printf(text_separate(&note, ", "), "scaled from %s",
                    figure_text(arena, amount.counted, UNIT_SHARE));
    return text_finish(&note, arena);
}

static Value cell_for(StatFigure figure, double value) {
    // A mean of one migration in three runs is not 0.
    return stat_is_ratio(figure) || value < 1000 ? figure_value(value) : whole_value(value);
}

static const char *describe_paranoia(Arena *arena) {
    CounterFiles files = {0};
    double level = nth_number(counter_file(&files, "/proc/sys/kernel/perf_event_paranoid"), 0);
    counter_files_close(&files);
    return arena_printf(arena, "kernel.perf_event_paranoid is %s",
                        figure_text(arena, level, UNIT_NONE));
}

static void explain_limits(Arena *arena, ResultTable *table, const StatRun *run) {
    EventLimits limits = run->limits;
    bool is_refused = limits.software == EACCES || limits.software == EPERM;
    if (is_refused)
        table_remark(arena, table,
                     "perf's counters were refused: %s, and another user's process or a container "
                     "can need CAP_PERFMON and CAP_SYS_PTRACE. Migrations and the processor's "
                     "counters are left out; the rest is the kernel's own accounting.",
                     describe_paranoia(arena));
    else if (limits.software)
        table_remark(arena, table,
                     "Not all of perf's counters could be opened: %s. The kernel's own accounting "
                     "stands in where it can.",
                     strerror(limits.software));
    else if (limits.is_user_only)
        table_remark(arena, table,
                     "Migrations are left out, and so are the processor's counts while in the "
                     "kernel: %s. They need root, CAP_PERFMON or a setting of 1.",
                     describe_paranoia(arena));
    if (run->was_cut_off)
        table_remark(arena, table,
                     "perf stopped counting partway, as it does when a set-user-ID program starts, "
                     "so its counts are left out.");
    int error = limits.hardware;
    if (error == ENOENT || error == EOPNOTSUPP || error == ENODEV || error == EINVAL)
        table_remark(arena, table, "%s",
                     isnan(run->figures.of[STAT_CYCLES].value)
                         ? "There is no PMU here, as in most virtual machines, so cycles, "
                           "instructions, caches and branches cannot be counted."
                         : "This processor's PMU lacks some of the counters.");
    else if (error && !limits.software)
        table_remark(arena, table, "Not all of the processor's counters could be opened: %s.",
                     strerror(error));
}

ResultTable stat_counters_table(Arena *arena, const StatRun *runs, size_t count,
                                const char *subject) {
    const TableColumn columns[] = {{.name = "figure"},
                                   {"value", .takes_row_unit = true},
                                   {"spread", .unit = UNIT_SHARE},
                                   {"min", .takes_row_unit = true},
                                   {"max", .takes_row_unit = true}};
    ResultTable table = {
        "counters",
        count > 1 ? arena_printf(arena, "Counters of %s, mean of %zu runs", subject, count)
                  : arena_printf(arena, "Counters of %s", subject),
        .guide = "Times are summed over threads. On CPU is user and system; off CPU is "
                 "run queue, waiting for a CPU, and blocked, waiting for anything else."};
    size_t width = count > 1 ? COUNT_OF(columns) : 2;
    table_add_columns(arena, &table, columns, width);
    vec_push(arena, &table.columns, (TableColumn){.name = "note"});

    const StatFigures *figures = figures_of(arena, runs, count);
    StatFigures mean = stat_mean(figures, count);
    bool has_lower_bound = false;
    for (StatFigure i = 0; i < STAT_COUNT; i++) {
        StatSpread spread = stat_spread(figures, count, i);
        Value cells[COUNT_OF(columns) + 1] = {
            string_value(stat_kind(i)->name), cell_for(i, mean.of[i].value),
            figure_value(spread.deviation), cell_for(i, spread.least), cell_for(i, spread.most)};
        cells[width] = string_value(note_on(arena, mean.of[i]));
        table_add_row(arena, &table, cells);
        vec_push(arena, &table.row_units, stat_kind(i)->unit);
        has_lower_bound |= mean.of[i].is_lower_bound && !isnan(mean.of[i].value);
    }

    explain_limits(arena, &table, &runs[count - 1]);
    if (has_lower_bound)
        table_remark(arena, &table,
                     "\"At least\" marks figures that may miss threads that came or went.");
    if (isnan(mean.of[STAT_QUEUED].value))
        table_remark(arena, &table,
                     "Its schedstat in /proc cannot be read, so time on the run queue cannot be "
                     "told from time blocked.");
    double noise = stat_spread(figures, count, STAT_ELAPSED).deviation;
    if (noise > NOISY_SPREAD)
        table_remark(arena, &table, "The runs' times vary by %s: a smaller change will not show.",
                     figure_text(arena, noise, UNIT_SHARE));
    return table;
}

ResultTable stat_reading_table(Arena *arena, const StatRun *runs, size_t count,
                               const char *target) {
    StatFigures mean = stat_mean(figures_of(arena, runs, count), count);
    StatReading reading = stat_reading(arena, &mean);
    ResultTable table = {"reading", .title = "Reading"};
    table_define(arena, &table, {.name = "reading"}, {.name = "CPUs used"}, {.name = "IPC"});
    table_add_cells(arena, &table, string_value(reading.name),
                    figure_value(mean.of[STAT_CPUS_USED].value),
                    figure_value(mean.of[STAT_IPC].value));
    table_remark(arena, &table, "%s", reading.evidence);
    if (reading.query)
        table.next = arena_printf(arena, "useq -e '%s' %s", reading.query, target);
    return table;
}
