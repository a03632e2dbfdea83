#include "tools/lab/lab.h"
#include "cli/commands.h"

int command_lab(Options *options, Diagnostics *diagnostics) {
    const Strings *operands = &options->operands;
    if (operands->count > 1 || options->compile.named.count)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "`useq lab` takes one lesson's name"),
                        "`useq lab` alone lists them");
    else if (options->program || first_target_flag(options, diagnostics->arena))
        diagnostic_help(
            report_error(diagnostics, NO_SPAN, "`useq lab` takes no program and no target"),
            "a lesson starts its own processes: trace them from another terminal");
    if (diagnostics->error_count)
        return 1;
    LabOptions lab = {operands->count ? operands->items[0] : NULL, options->run.duration,
                      options->run.is_dry, options->run.output};
    return lab_run(&lab, diagnostics);
}
