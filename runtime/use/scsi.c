#include "runtime/use/scsi.h"

#include <string.h>

#include "host/proc/kernel_log.h"

// The kernel logs only the first few failures of each such period.
enum { LOG_PERIOD_SECONDS = 5 };

// As in "critical medium error, dev sda, sector 8 op 0x0:(READ)".
static bool has_logged_failure(Arena *scratch, CounterFiles *files, const ScsiActivity *activity) {
    const char *words = arena_printf(scratch, " error, dev %s, sector ", activity->name);
    KernelLog log = read_kernel_log(scratch, files);
    vec_each (line, &log.lines)
        if (line->is_kernels && line->age <= activity->seconds + LOG_PERIOD_SECONDS &&
            strstr(line->text, words))
            return true;
    return false;
}

// A request that succeeds ends in a command that does, so any requests beyond those commands
// failed. Other commands that succeed can hide them, and then only the log knows.
double scsi_failed_requests(Arena *scratch, CounterFiles *files, const ScsiActivity *activity) {
    if (!(activity->unsuccessful > 0) || isnan(activity->commands))
        return activity->unsuccessful;
    const double *done = activity->requests.fields;
    double flushes = or_zero(done[DISK_FLUSHES]);
    // A request for a flush counts as a write, and many can share one command.
    double requests = done[DISK_READS] + or_zero(done[DISK_DISCARDS]) +
                      (flushes > 0 ? flushes : done[DISK_WRITES]) - activity->uncertain;
    double failed = requests - fmax(activity->commands - activity->unsuccessful, 0);
    if (failed <= 0)
        failed =
            has_logged_failure(scratch, files, activity) ? disk_requests(&activity->requests) : 0;
    return fmin(failed, activity->unsuccessful);
}
