#include "host/proc/cpu.h"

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
    ProcStat stat = {.context_switches = labelled_number(text, "ctxt"),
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

static CpuTimes times_increase(const CpuTimes *before, const CpuTimes *after) {
    CpuTimes increase = {.number = after->number};
    for (size_t state = 0; state < CPU_STATE_COUNT; state++)
        increase.ticks[state] = estimate_increase(before->ticks[state], after->ticks[state]);
    return increase;
}

CpuList cpu_increases(Arena *arena, const ProcStat *before, const ProcStat *after) {
    CpuList cpus = {0};
    size_t old = 0;
    vec_each (cpu, &after->cpus) {
        while (old < before->cpus.count && before->cpus.items[old].number < cpu->number)
            old++;
        if (old < before->cpus.count && before->cpus.items[old].number == cpu->number)
            vec_push(arena, &cpus, times_increase(&before->cpus.items[old], cpu));
    }
    return cpus;
}

CpuTimes machine_increase(const ProcStat *before, const ProcStat *after) {
    Arena arena = {0};
    CpuList cpus = cpu_increases(&arena, before, after);
    CpuTimes sum = cpu_times_sum(cpus.items, cpus.count);
    arena_free(&arena);
    return sum;
}

CpuTimes cpu_times_sum(const CpuTimes *cpus, size_t count) {
    CpuTimes sum = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t state = 0; state < CPU_STATE_COUNT; state++)
            sum.ticks[state] += cpus[i].ticks[state];
    return sum;
}

double cpu_share(const CpuTimes *times, CpuState state) {
    double total = 0;
    for (size_t i = 0; i < CPU_STATE_COUNT; i++)
        total += times->ticks[i];
    return total > 0 ? times->ticks[state] / total : NAN;
}

double cpu_user_share(const CpuTimes *times) {
    return cpu_share(times, CPU_USER) + cpu_share(times, CPU_NICE);
}

double cpu_busy_share(const CpuTimes *times) {
    double busy = cpu_user_share(times) + cpu_share(times, CPU_SYSTEM) + cpu_share(times, CPU_IRQ) +
                  cpu_share(times, CPU_SOFTIRQ);
    return at_most_all(busy);
}

LoadAverage parse_loadavg(const char *text) {
    char line[128] = "";
    snprintf(line, sizeof line, "%.127s", text ? text : "");
    char *slash = strchr(line, '/');
    if (slash)
        *slash = ' ';
    return (LoadAverage){nth_number(line, 0), nth_number(line, 1), nth_number(line, 2),
                         slash ? nth_number(line, 4) : NAN};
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
