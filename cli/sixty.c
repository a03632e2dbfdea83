// useq sixty: the first minute's checklist, from one short sample.
#include <unistd.h>

#include "cli/commands.h"
#include "host/kernel/clock.h"
#include "host/kernel/stop_signals.h"
#include "tools/sixty/checklist.h"

#define USUAL_DURATION (5 * NANOSECONDS_PER_SECOND)

int command_sixty(Options *options, Diagnostics *diagnostics) {
    const RunOptions *run = &options->run;
    if (options->operands.count || options->program ||
        first_target_flag(options, diagnostics->arena) || run->is_dry) {
        diagnostic_help(report_error(diagnostics, NO_SPAN,
                                     "`useq sixty` looks at the whole machine, and runs nothing"),
                        "write `useq sixty` or `useq sixty -d 10s`; `useq stat` takes a target");
        return 1;
    }
    Publisher out;
    if (!publisher_open(&out, &run->output, diagnostics))
        return 1;
    int signals = stop_signals_open();
    uint64_t start = clock_now();
    publish_start(&out, "useq sixty");
    Progress progress = progress_open(run->is_quiet);
    Sample sample = sample_take(diagnostics->arena, run->duration ? run->duration : USUAL_DURATION,
                                signals, &progress);
    close(signals);
    ResultTables tables = checklist_tables(diagnostics->arena, &sample, run->is_verbose);
    vec_each (table, &tables)
        publish(&out, (Entry){ENTRY_TABLE, .table = table});
    publisher_finish(&out, (RunEnd){.duration = clock_now() - start});
    return diagnostics->error_count > 0;
}
