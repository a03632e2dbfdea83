// useq watch, and the forms of report, why and diff that read its folder.
#include <sys/stat.h>

#include "cli/commands.h"
#include "host/kernel/machine.h"
#include "tools/watch/look_back/look_back.h"

#define USUAL_KEEP (7 * DAY)
#define USUAL_MAX_SIZE (1ULL << 30)

static bool check_options(const Options *options, Diagnostics *diagnostics) {
    const OutputOptions *output = &options->run.output;
    struct stat status;
    if (!options->watch.path)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "name a folder to record to"),
                        "useq watch DIR [SCRIPT] [--keep 7d] [--max-size 1GiB]");
    else if (output->save_path ||
             (output->path ? output->format != &prom_format : output->format != &text_format))
        diagnostic_help(report_error(diagnostics, NO_SPAN,
                                     "`useq watch` writes only its folder, and with -o FILE.prom "
                                     "a file of Prometheus metrics"),
                        "`useq report DIR` prints a recording in any format");
    else if (output->path && stat(output->path, &status) == 0 && !S_ISREG(status.st_mode))
        report_error(diagnostics, NO_SPAN, "%s is not a plain file, so it cannot be replaced",
                     output->path);
    else if (options->run.is_dry || options->compile.emit != EMIT_NOTHING)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "--dry-run and --emit are for programs"),
                        "try the script by itself: useq --dry-run SCRIPT");
    return !diagnostics->error_count;
}

// A command is running by the time that there is anything to ask about it.
static Strings target_words(const Options *options, Arena *arena) {
    const Target *target = &options->run.target;
    Strings words = {0};
    if (target->sees_all)
        return words;
    if (target->command_pid)
        vec_push(arena, &words, arena_printf(arena, "-p%d", target->command_pid));
    vec_each (pid, &options->target_pids)
        vec_push(arena, &words, arena_printf(arena, "-p%d", *pid));
    vec_each (group, &options->target_groups)
        vec_push(arena, &words,
                 arena_printf(arena, "--%s=%s", group_kind_names[group->kind], group->text));
    return words;
}

int command_watch(Options *options, Diagnostics *diagnostics) {
    RecorderOptions asked = options->watch;
    if (!check_options(options, diagnostics))
        return 1;
    if (options->program || options->operands.count)
        asked.script = read_program(options, diagnostics);
    if (diagnostics->error_count || !find_target(options, diagnostics))
        return 1;
    if (!machine_proc_is_ours()) {
        report_error(diagnostics, NO_SPAN, "/proc is missing, or is that of another PID namespace");
        return 1;
    }
    asked.retention.keep = asked.retention.keep ? asked.retention.keep : USUAL_KEEP;
    asked.retention.max_size = asked.retention.max_size ? asked.retention.max_size : USUAL_MAX_SIZE;
    asked.compile = &options->compile;
    asked.run = &options->run;
    asked.target_words = target_words(options, diagnostics->arena);
    return record(&asked, diagnostics);
}

bool asks_for_recording(const Options *options) {
    Command *command = options->command;
    return (command == command_report || command == command_why || command == command_diff) &&
           (options->at || options->against || options->span_length ||
            vec_any(operand, &options->operands, folder_is_recording(*operand)));
}

static int compare_spans(const Options *options, LookBackOptions asked, Diagnostics *diagnostics) {
    ExportedSpan before, after;
    if (!look_back_export(&asked, "--at", &after, diagnostics))
        return 1;
    asked.at = options->against;
    if (!look_back_export(&asked, "--against", &before, diagnostics))
        return 1;
    DiffOptions diff = options->diff;
    diff.before = before.path;
    diff.before_name = before.name;
    diff.after = after.path;
    diff.after_name = after.name;
    return compare_runs(diff, options, diagnostics);
}

int look_back(Options *options, Diagnostics *diagnostics) {
    Command *command = options->command;
    const char *usage = command == command_diff
                            ? "useq diff DIR --at TIME --against TIME [--for 1m]"
                        : command == command_why ? "useq why DIR --at TIME"
                                                 : "useq report DIR [--at TIME] [--for 1m]";
    const char *problem = options->operands.count != 1 ? "name one folder that `useq watch` wrote"
                          : command != command_report && !options->at ? "give a time with --at"
                          : command == command_diff && !options->against
                              ? "give the time to compare it with, with --against"
                              : NULL;
    if (refuse_tracing_flags(options, diagnostics))
        return 1;
    if (problem) {
        diagnostic_help(report_error(diagnostics, NO_SPAN, "%s", problem), "%s", usage);
        return 1;
    }
    LookBackOptions asked = {options->operands.items[0], options->at, options->span_length};
    if (command == command_diff)
        return compare_spans(options, asked, diagnostics);
    return !(command == command_why ? look_back_why
                                    : look_back_report)(&asked, &options->run.output, diagnostics);
}
