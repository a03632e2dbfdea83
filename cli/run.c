// useq -e PROGRAM, useq FILE: compile, then run or show what was compiled.
#include <unistd.h>

#include "cli/commands.h"

static int compile_and_run(const SourceFile *file, Options *options, Diagnostics *diagnostics) {
    Text emitted = {0};
    const OutputOptions *output = &options->run.output;
    options->compile.places_events = output->save_path || output->format->needs == NEEDS_LATENCIES;
    const Plan *plan = compile(file, &options->compile, diagnostics, &emitted);
    if (plan && asks_for_help(&options->compile))
        return print_text(&emitted, NULL, diagnostics);
    if (plan && options->compile.emit != EMIT_NOTHING)
        return print_text(&emitted, options->run.output.path, diagnostics);
    text_free(&emitted);
    if (plan)
        options->run.output.settings.params = plan->params;
    return plan ? run_plan(plan, &options->run, diagnostics) : 1;
}

int command_run(Options *options, Diagnostics *diagnostics) {
    if (options->compile.emit == EMIT_OBJECT && !options->run.output.path &&
        isatty(STDOUT_FILENO)) {
        diagnostic_help(
            report_error(diagnostics, NO_SPAN, "an ELF object cannot be printed to a terminal"),
            "name a file with -o");
        return 1;
    }
    const SourceFile *file = read_program(options, diagnostics);
    return file && find_target(options, diagnostics) ? compile_and_run(file, options, diagnostics)
                                                     : 1;
}
