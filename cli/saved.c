// useq report, useq diff and useq merge: the commands that read saved runs.
#include "cli/commands.h"
#include "results/saved/reader.h"
#include "runtime/output/replay.h"
#include "tools/diff/diff.h"
#include "tools/merge/merge.h"

bool refuse_tracing_flags(const Options *options, Diagnostics *diagnostics) {
    const char *target = first_target_flag(options, diagnostics->arena);
    const char *stray = options->program               ? "-e"
                        : options->run.duration        ? "-d"
                        : target                       ? target
                        : options->compile.named.count ? options->compile.named.items[0]
                                                       : NULL;
    if (stray)
        report_error(diagnostics, NO_SPAN, "%s is for tracing, and this command only reads files",
                     stray);
    return stray != NULL;
}

// Finds the files, which then cannot be written to.
static bool prepare(Options *options, const char *usage, Diagnostics *diagnostics) {
    if (!refuse_tracing_flags(options, diagnostics) && !options->operands.count)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "name a file that --save wrote"), "%s",
                        usage);
    options->run.output.inputs = saved_paths(&options->operands, diagnostics);
    return !diagnostics->error_count;
}

int command_report(Options *options, Diagnostics *diagnostics) {
    const OutputOptions *output = &options->run.output;
    return !prepare(options, "useq report FILE... [-f FORMAT] [-o FILE]", diagnostics) ||
           !saved_report(&output->inputs, output, diagnostics);
}

int command_merge(Options *options, Diagnostics *diagnostics) {
    const OutputOptions *output = &options->run.output;
    return !prepare(options, "useq merge FILE... [--by host]", diagnostics) ||
           !saved_merge(&output->inputs, options->is_by_host, output, diagnostics);
}

int compare_runs(DiffOptions diff, const Options *options, Diagnostics *diagnostics) {
    // Without --tolerance, this much still decides which changes are pointed out.
    const double usual_tolerance = 0.1;
    diff.tolerance = diff.has_tolerance ? diff.tolerance : usual_tolerance;
    diff.find_direction = compile_direction;
    return saved_diff(&diff, &options->run.output, diagnostics);
}

int command_diff(Options *options, Diagnostics *diagnostics) {
    const Strings *operands = &options->operands;
    if (!prepare(options, "useq diff BEFORE AFTER [--tolerance 10%]", diagnostics))
        return 1;
    if (operands->count != 2) {
        diagnostic_help(
            report_error(diagnostics, NO_SPAN,
                         "`useq diff` takes two saved runs, BEFORE and AFTER"),
            "to compare groups of runs, put each group in a folder and name the two folders");
        return 1;
    }
    DiffOptions diff = options->diff;
    diff.before = operands->items[0];
    diff.after = operands->items[1];
    return compare_runs(diff, options, diagnostics);
}
