// useq why: from a symptom to its cause.
#include "cli/commands.h"
#include "tools/why/diagnosis.h"

#include "host/kernel/clock.h"
#include "host/kernel/machine.h"

#define USUAL_DURATION (10 * NANOSECONDS_PER_SECOND)

static bool check_options(const Options *options, Diagnostics *diagnostics) {
    if (options->operands.count || options->program)
        diagnostic_help(
            report_error(diagnostics, NO_SPAN, "`useq why` takes no %s",
                         options->program ? "program" : "arguments"),
            "name what is slow with -p PID, -c 'COMMAND', --container NAME or another target");
    else if (options->run.is_dry || options->compile.emit != EMIT_NOTHING)
        report_error(
            diagnostics, NO_SPAN,
            "--dry-run and --emit are for programs: `useq why` chooses its own as it goes");
    return !diagnostics->error_count;
}

static bool check_proc(Diagnostics *diagnostics) {
    if (!machine_proc_is_ours())
        diagnostic_help(report_error(diagnostics, NO_SPAN,
                                     "/proc is missing, or is that of another PID namespace"),
                        "mount this one's, as `unshare --mount-proc` does");
    return !diagnostics->error_count;
}

static void diagnose_and_print(const Options *options, Publisher *out, Diagnostics *diagnostics) {
    const RunOptions *run = &options->run;
    Arena *arena = diagnostics->arena;
    const char *flags = target_flags(options, arena);
    flags = *flags ? arena_printf(arena, " %s", flags) : flags;
    // With -a the target only bounds the run.
    DiagnosisOptions asked = {
        run->target.sees_all ? (Target){.command_pid = run->target.command_pid} : run->target,
        run->target.sees_all ? "" : flags,
        run->process,
        arena_printf(arena, "useq why%s", flags),
        run->duration ? run->duration : USUAL_DURATION,
        run->is_quiet,
        .is_length_free = !run->duration,
        .max_overhead = run->max_overhead};
    RunEnd end;
    RuleResults results = diagnose(&asked, out, &end);
    if (run->process) {
        process_report_end(run->process, diagnostics);
        process_close(run->process);
    }
    if (!diagnostics->error_count) {
        vec_each (finding, &results.findings)
            publish(out, (Entry){ENTRY_FINDING, .finding = finding});
        // The answer should fit on one screen.
        if (run->output.format != &text_format || run->is_verbose || run->output.save_path)
            vec_each (histogram, &results.histograms)
                publish(out, (Entry){ENTRY_RESULT, .result = histogram});
    }
    publish(out, (Entry){ENTRY_END, .end = &end});
    publisher_flush(out);
}

int command_why(Options *options, Diagnostics *diagnostics) {
    Publisher out;
    if (check_options(options, diagnostics) && find_target(options, diagnostics) &&
        check_proc(diagnostics) && publisher_open(&out, &options->run.output, diagnostics)) {
        diagnose_and_print(options, &out, diagnostics);
        publisher_close(&out);
    }
    return diagnostics->error_count > 0;
}
