#include "runtime/counters/cpu.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static CpuTimes scan_times(const char *at, int number) {
    CpuTimes times = {.number = number};
    for (size_t state = 0; state < CPU_STATE_COUNT; state++)
        times.ticks[state] = scan_count(&at);
    return times;
}

// What follows "cpu" on the line of one processor, or null.
static const char *after_cpu(const char *line) {
    return starts_with(line, "cpu") && isdigit((unsigned char)line[3]) ? line + 3 : NULL;
}

ProcStat parse_proc_stat(Arena *arena, const char *text) {
    ProcStat stat = {.all = scan_times(after_label(text, "cpu"), -1),
                     .interrupts = labelled_number(text, "intr"),
                     .context_switches = labelled_number(text, "ctxt"),
                     .forks = labelled_number(text, "processes"),
                     .running = labelled_number(text, "procs_running"),
                     .blocked = labelled_number(text, "procs_blocked")};
    for (const char *line = text; line; line = next_line(line)) {
        const char *at = after_cpu(line);
        double number = scan_number(&at);
        if (number < INT_MAX)
            vec_push(arena, &stat.cpus, scan_times(at, (int)number));
    }
    return stat;
}

CpuTimes cpu_times_increase(const CpuTimes *before, const CpuTimes *after) {
    CpuTimes increase = {.number = after->number};
    for (size_t state = 0; state < CPU_STATE_COUNT; state++)
        increase.ticks[state] = estimate_increase(before->ticks[state], after->ticks[state]);
    return increase;
}

double cpu_share(const CpuTimes *times, CpuState state) {
    double total = 0;
    for (size_t i = 0; i < CPU_STATE_COUNT; i++)
        total += times->ticks[i];
    return total > 0 ? times->ticks[state] / total : NAN;
}

double cpu_busy_share(const CpuTimes *times) {
    double busy = cpu_share(times, CPU_USER) + cpu_share(times, CPU_NICE) +
                  cpu_share(times, CPU_SYSTEM) + cpu_share(times, CPU_IRQ) +
                  cpu_share(times, CPU_SOFTIRQ);
    return busy > 1 ? 1 : busy;
}

LoadAverage parse_loadavg(const char *text) {
    char line[128] = "";
    snprintf(line, sizeof line, "%.127s", text ? text : "");
    char *slash = strchr(line, '/');
    if (slash)
        *slash = ' ';
    return (LoadAverage){nth_number(line, 0), nth_number(line, 1), nth_number(line, 2),
                         nth_number(line, 3), slash ? nth_number(line, 4) : NAN};
}

static double stalled_seconds(const char *text, const char *label) {
    static const char name[] = "total=";
    const char *line = after_label(text, label);
    const char *total = line ? memmem(line, strcspn(line, "\n"), name, strlen(name)) : NULL;
    return total ? nth_number(total + strlen(name), 0) / 1e6 : NAN;
}

Pressure parse_pressure(const char *text) {
    return (Pressure){stalled_seconds(text, "some"), stalled_seconds(text, "full")};
}

double parse_machine_checks(const char *text) {
    const char *at = text ? strstr(text, "MCE:") : NULL;
    if (!at)
        return NAN;
    at += strlen("MCE:");
    double total = scan_number(&at);
    for (double count; !isnan(count = scan_number(&at));)
        total += count;
    return total;
}
