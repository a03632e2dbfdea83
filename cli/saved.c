// useq report, useq diff and useq merge: the commands that read saved runs.
#include "cli/commands.h"
#include "runtime/saved/reader.h"
#include "runtime/saved/replay.h"

// Finds the files, which then cannot be written to.
static bool prepare(Options *options, const char *usage, Diagnostics *diagnostics) {
    const char *stray = options->program               ? "-e"
                        : options->run.duration        ? "-d"
                        : options->target_command      ? "-c"
                        : options->target_pid          ? "-p"
                        : options->target_cgroup       ? "--cgroup"
                        : options->compile.named.count ? options->compile.named.items[0]
                                                       : NULL;
    if (stray)
        report_error(diagnostics, NO_SPAN, "%s is for tracing, and this command only reads files",
                     stray);
    else if (!options->operands.count)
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
