// useq stat: counts what a command or a process does on the CPUs, and says what bounds it.
#include <unistd.h>

#include "cli/commands.h"
#include "host/kernel/clock.h"
#include "host/kernel/machine.h"
#include "host/kernel/stop_signals.h"
#include "tools/stat/tables.h"

typedef VEC(StatRun) StatRuns;

static bool check_options(const Options *options, Diagnostics *diagnostics) {
    if (options->operands.count || !first_target_flag(options, diagnostics->arena))
        diagnostic_help(report_error(diagnostics, NO_SPAN,
                                     "`useq stat` needs a target, and takes no arguments"),
                        "write `useq stat -c 'CMD ARGS'`, `useq stat -p PID -d 5s` or `useq stat "
                        "--unit NAME -d 5s`");
    else if (options->program || options->compile.target.sees_all || options->run.is_dry)
        report_error(diagnostics, NO_SPAN, "`useq stat` takes none of -e, -a and --dry-run");
    else if (!options->target_command && options->repeat > 1 && !options->run.duration)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "--repeat without -c needs a duration"),
                        "add -d 1s for the length of each run");
    return !diagnostics->error_count;
}

// False when the command failed. A run that was cut short is kept only if there is no other.
static bool measure_all(Options *options, TargetProcess *process, StatRuns *runs,
                        Diagnostics *diagnostics) {
    Arena *arena = diagnostics->arena;
    const char *subject = options->run.target.description;
    unsigned wanted = options->repeat ? options->repeat : 1;
    // A command's own output would run into the bar.
    Progress progress = progress_open(options->run.is_quiet || process->is_child);
    int signals = stop_signals_open();
    StatEnding ending = RUN_ENDED;
    for (unsigned i = 0; i < wanted; i++) {
        if (i && process->is_child) {
            process_close(process);
            if (!find_target(options, diagnostics))
                break;
        }
        const char *label =
            wanted > 1 ? arena_printf(arena, "Counting %s, run %u of %u", subject, i + 1, wanted)
                       : arena_printf(arena, "Counting %s. Press Ctrl-C to stop.", subject);
        StatRun run = stat_measure(&options->run.target, process, options->run.duration, signals,
                                   &progress, label);
        ending = run.ending;
        bool is_last = ending == RUN_FAILED || ending == RUN_INTERRUPTED ||
                       (ending == RUN_ENDED && !process->is_child);
        if (!is_last || !runs->count)
            vec_push(arena, runs, run);
        if (is_last && wanted > 1)
            report_warning(diagnostics, NO_SPAN, "stopped in run %u of %u%s", i + 1, wanted,
                           i ? ", which is left out" : "");
        if (is_last)
            break;
    }
    progress_erase(&progress);
    close(signals);
    if (ending == RUN_FAILED)
        process_report_end(process, diagnostics);
    return ending != RUN_FAILED;
}

int command_stat(Options *options, Diagnostics *diagnostics) {
    if (!check_options(options, diagnostics) || !find_target(options, diagnostics))
        return 1;
    TargetProcess *process = &options->process;
    Arena *arena = diagnostics->arena;
    const char *target = options->run.output.settings.target;
    Publisher out;
    if (!publisher_open(&out, &options->run.output, diagnostics))
        return 1;
    uint64_t start = clock_now();
    publish_start(&out, arena_printf(arena, "useq stat %s", target));
    if (options->run.target.kind != TARGET_COMMAND)
        machine_raise_file_limit();
    StatRuns runs = {0};
    bool has_succeeded = measure_all(options, process, &runs, diagnostics);
    JobEnd job = {process->is_child, has_succeeded ? 0 : process_exit_status(process)};
    vec_each (run, &runs)
        job.has_ended &=
            job.exit_status >= 0 && (run->ending == RUN_ENDED || run->ending == RUN_FAILED);
    process_close(process);
    if (!diagnostics->error_count) {
        ResultTable counters =
            stat_counters_table(arena, runs.items, runs.count, options->run.target.description);
        ResultTable reading = stat_reading_table(
            arena, runs.items, runs.count,
            options->target_command ? target : arena_printf(arena, "%s -d 10s", target));
        publish(&out, (Entry){ENTRY_TABLE, .table = &counters});
        publish(&out, (Entry){ENTRY_TABLE, .table = &reading});
    }
    publisher_finish(&out, (RunEnd){.duration = clock_now() - start, .job = job});
    return !has_succeeded || diagnostics->error_count;
}
