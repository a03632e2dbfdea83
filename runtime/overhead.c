// What the probes cost, from their meters: a warning, a limit, and the report of -v.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "results/formats/text/text.h"
#include "results/model/table.h"
#include "runtime/load/trap_cost.h"
#include "runtime/run_state.h"

#define LOOK_PERIOD (250 * MILLISECOND)
#define SHORT_LOOK_PERIOD (50 * MILLISECOND)
#define FAR_OVER_LIMIT 3
#define WARNING_SHARE 0.05

// Below this many runs between two looks, even slow traps take under half a percent of a CPU.
enum { RUNS_WORTH_A_TRAP = 64, MAX_FDINFO_BYTES = 1 << 16 };

static Meter *meters_of(const Run *run, size_t program) {
    return (Meter *)run->maps.items[run->plan->meter_map].memory + program * run->plan->cpu_count;
}

// Each CPU then times its next run, so that a rare probe is timed too.
static Meter read_meters(const Run *run, size_t program) {
    Meter total = {0}, *meters = meters_of(run, program);
    for (Meter *meter = meters; meter < meters + run->plan->cpu_count; meter++) {
        total.runs += __atomic_load_n(&meter->runs, __ATOMIC_RELAXED);
        total.timed_runs += __atomic_load_n(&meter->timed_runs, __ATOMIC_RELAXED);
        total.time += __atomic_load_n(&meter->time, __ATOMIC_RELAXED);
        __atomic_store_n(&meter->next_timed_run, 0, __ATOMIC_RELAXED);
    }
    return total;
}

static uint64_t trap_cost(Run *run, AttachKind kind, bool may_measure) {
    if (kind != ATTACH_UPROBE && kind != ATTACH_URETPROBE)
        return 0;
    uint64_t *cost = &run->overhead.trap_costs[kind == ATTACH_URETPROBE];
    if (!*cost && may_measure)
        *cost = 1 + trap_cost_measure(kind, &run->probes, run->arena);
    // A return probe's program runs at the entry too.
    return kind == ATTACH_URETPROBE ? (*cost + trap_cost(run, ATTACH_UPROBE, may_measure)) / 2
                                    : *cost;
}

// Returns the nanoseconds that a program has taken since the last look, its traps included.
static double look_at(Run *run, size_t program) {
    ProgramCost *cost = &run->overhead.programs[program];
    Meter now = read_meters(run, program), before = cost->meter;
    cost->meter = now;
    uint64_t runs = now.runs - before.runs, timed_runs = now.timed_runs - before.timed_runs;
    double each = timed_runs ? (double)(now.time - before.time) / (double)timed_runs : 0;
    cost->time += each * (double)runs;
    AttachKind kind = run->plan->programs.items[program].attach;
    bool is_busy = runs >= RUNS_WORTH_A_TRAP && !run->stopped;
    return (each + (double)trap_cost(run, kind, is_busy)) * (double)runs;
}

static const char *name_of(Arena *arena, const PlanProgram *program) {
    return program->probe_count > 1
               ? arena_printf(arena, "%s and %zu more", program->probes.items[0].name,
                              program->probe_count - 1)
               : program->probes.items[0].name;
}

static void warn(Run *run, const char *opening, double share, size_t program, const char *help) {
    Page *page = &run->out.error_page;
    text_printf(page->text, "warning: %sprobes take ", opening);
    text_add_rounded(page->text, share, UNIT_SHARE);
    text_add(page->text, " of a CPU; the costliest is ");
    page_add_words(page, INK_PLAIN, name_of(run->arena, &run->plan->programs.items[program]));
    text_printf(page->text, "\n  = help: %s\n", help);
    sink_commit(&run->out.sink, STREAM_ERRORS, false);
}

void overhead_start(Run *run) {
    uint64_t first_look = run->options->stops_sooner ? SHORT_LOOK_PERIOD : LOOK_PERIOD;
    run->overhead =
        (Overhead){.programs = arena_array(run->arena, ProgramCost, run->plan->programs.count),
                   .looked = run->started,
                   .due = run->plan->meter_map == NONE ? NEVER : run->started + first_look};
}

bool overhead_watch(Run *run) {
    Overhead *overhead = &run->overhead;
    uint64_t now = clock_now();
    if (now < overhead->due)
        return true;
    double total = 0, most = 0;
    size_t costliest = 0;
    for (size_t i = 0; i < run->plan->programs.count; i++) {
        double time = look_at(run, i);
        total += time;
        costliest = time > most ? i : costliest;
        most = time > most ? time : most;
    }
    // One timed run that was held up can spoil a look, so it takes two in a row.
    double latest = total / (double)(now - overhead->looked);
    double share = latest < overhead->share ? latest : overhead->share;
    overhead->share = latest;
    overhead->looked = now;
    double limit = run->options->max_overhead;
    bool looks_sooner = run->options->stops_sooner && latest > FAR_OVER_LIMIT * limit;
    overhead->due = now + (looks_sooner ? SHORT_LOOK_PERIOD : LOOK_PERIOD);
    if (limit > 0 && share > limit && now - run->started >= run->options->grace) {
        warn(run, "stopped early for --max-overhead: ", share, costliest,
             "the results cover the time until now");
        overhead->has_stopped_run = true;
    } else if (limit <= 0 && share > WARNING_SHARE && !overhead->has_warned &&
               !run->diagnostics->hide_warnings) {
        warn(run, "", share, costliest,
             target_confines(&run->options->target)
                 ? "choose a rarer probe, since a kernel probe runs for other processes too; "
                   "--max-overhead sets a limit"
                 : "choose a rarer probe or a target; --max-overhead sets a limit");
        overhead->has_warned = true;
    }
    return !overhead->has_stopped_run;
}

// The kernel's own account. Before Linux 6.4 that is what a map would take if it were full.
static uint64_t map_memory(Run *run) {
    static const char LABEL[] = "memlock:";
    uint64_t total = 0;
    vec_each (map, &run->maps) {
        const char *path = arena_printf(&run->scratch, "/proc/self/fdinfo/%d", map->fd);
        const char *line = strstr(file_contents(&run->scratch, path, MAX_FDINFO_BYTES), LABEL);
        total += line ? strtoull(line + strlen(LABEL), NULL, 10) : 0;
    }
    return total;
}

static void add_probe_row(Run *run, ResultTable *table, size_t index, double *total) {
    const PlanProgram *program = &run->plan->programs.items[index];
    const ProgramCost *cost = &run->overhead.programs[index];
    look_at(run, index);
    double runs = (double)cost->meter.runs;
    if (!cost->meter.runs)
        return;
    double trap = (double)trap_cost(run, program->attach, true);
    double share = (cost->time + trap * runs) / (double)(run->stopped - run->started);
    Value row[] = {string_value(name_of(run->arena, program)), integer_value(cost->meter.runs),
                   real_value(cost->time / runs + trap), real_value(cost->time + trap * runs),
                   real_value(share)};
    vec_push(run->arena, &table->rows, arena_copy(run->arena, row, sizeof row));
    *total += share;
}

static double nanoseconds(struct timeval time) {
    return (double)time.tv_sec * 1e9 + (double)time.tv_usec * 1e3;
}

static const char *sum_up(Run *run, double share) {
    struct rusage own;
    getrusage(RUSAGE_SELF, &own);
    Text text = {0};
    text_add(&text, "Probes took ");
    text_add_rounded(&text, share, UNIT_SHARE);
    text_add(&text, " of a CPU, and useq itself ");
    text_add_rounded(&text, nanoseconds(own.ru_utime) + nanoseconds(own.ru_stime), UNIT_DURATION);
    text_add(&text, ". Maps hold ");
    text_add_rounded(&text, map_memory(run), UNIT_SIZE);
    text_add(&text, ".");
    return text_finish(&text, run->arena);
}

void overhead_report(Run *run) {
    if (!run->options->is_verbose || run->plan->only_counters)
        return;
    ResultTable table = {.name = "cost", .title = "useq's own cost"};
    table_define(run->arena, &table, {.name = "probe"}, {.name = "runs"},
                 {.name = "each", .unit = UNIT_DURATION}, {.name = "time", .unit = UNIT_DURATION},
                 {.name = "of a CPU", .unit = UNIT_SHARE});
    double total = 0;
    bool has_meters = run->plan->meter_map != NONE && run->stopped > run->started;
    for (size_t i = 0; has_meters && i < run->plan->programs.count; i++)
        add_probe_row(run, &table, i, &total);
    vec_push(run->arena, &table.remarks, sum_up(run, total));
    Page page = run->out.error_page;
    page.scratch = run->arena;
    text_add_table(&page, &table);
    sink_commit(&run->out.sink, STREAM_ERRORS, false);
}
