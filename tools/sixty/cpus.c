// uptime, vmstat and mpstat.
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "tools/sixty/limits.h"
#include "tools/sixty/parts.h"

enum { MAX_INTERVALS = 5, MAX_CPUS = 8 };

static double cpu_count(const Sample *sample) {
    size_t count = vec_last(&sample->readings).stat.cpus.count;
    return count ? (double)count : NAN;
}

// The mean number of threads that were running or ready to, leaving out useq.
static double mean_runnable(const QuickReading *first, const QuickReading *last) {
    double sum = 0;
    for (const QuickReading *reading = first + 1; reading <= last; reading++)
        sum += reading->stat.running < 1 ? 0 : reading->stat.running - 1;
    return sum / (double)(last - first);
}

void part_uptime(Checklist *list) {
    const Sample *sample = list->sample;
    const QuickReading *last = &vec_last(&sample->readings);
    LoadAverage load = sample->load;
    double cpus = cpu_count(sample), runnable = mean_runnable(sample->readings.items, last);
    set_columns(list, {.name = "up"}, {.name = "CPUs"}, {.name = "load 1m"}, {.name = "load 5m"},
                {.name = "load 15m"}, {.name = "runnable"}, {.name = "uninterruptible"});
    add_row(list, string_value(span_text(list, last->time)), whole_value(cpus),
            figure_value(load.minute), figure_value(load.five_minutes),
            figure_value(load.fifteen_minutes), figure_value(runnable),
            whole_value(sample->uninterruptible));
    if (isnan(load.minute))
        report_unread(list, "/proc/loadavg cannot be read");

    const char *above = arena_printf(list->arena, "A load of %s is above the %s CPUs",
                                     number_text(list, load.minute), number_text(list, cpus));
    if (load.minute > cpus && sample->uninterruptible > runnable &&
        sample->uninterruptible + runnable > cpus)
        raise_concern(list, CONCERN_UNINTERRUPTIBLE,
                      "%s, but most of it is not demand for them: %s threads are in "
                      "uninterruptible sleep, usually on storage.",
                      above, number_text(list, sample->uninterruptible));
    else if (load.minute > cpus && runnable > cpus)
        remark(list, "%s, and %s threads want one now.", above, number_text(list, runnable));
    else if (load.minute > cpus && runnable <= cpus)
        remark(list, "%s, but only %s threads wanted one during this sample.", above,
               number_text(list, runnable));
    if (load.minute > cpus / 2 && load.minute > load.fifteen_minutes * limits.load_change)
        remark(list, "The load is rising.");
    if (load.fifteen_minutes > cpus / 2 && load.fifteen_minutes > load.minute * limits.load_change)
        remark(list, "The load is falling, so the worst may be over.");
}

static double kernel_share(const CpuTimes *times) {
    return cpu_share(times, CPU_SYSTEM) + cpu_share(times, CPU_IRQ) + cpu_share(times, CPU_SOFTIRQ);
}

static double swapped(double pages_before, double pages_after) {
    return counter_increase(pages_before, pages_after) * (double)sysconf(_SC_PAGESIZE);
}

static void add_interval(Checklist *list, const QuickReading *first, const QuickReading *last) {
    double seconds = last->time - first->time, blocked = 0;
    for (const QuickReading *reading = first + 1; reading <= last; reading++)
        blocked += reading->stat.blocked / (double)(last - first);
    CpuTimes times = machine_increase(&first->stat, &last->stat);
    double until = last->time - list->sample->readings.items[0].time;
    add_row(
        list, whole_value(until * NANOSECONDS_PER_SECOND), figure_value(mean_runnable(first, last)),
        figure_value(blocked),
        figure_value(swapped(first->vm.pages_swapped_in, last->vm.pages_swapped_in) / seconds),
        figure_value(swapped(first->vm.pages_swapped_out, last->vm.pages_swapped_out) / seconds),
        figure_value(counter_increase(first->stat.context_switches, last->stat.context_switches) /
                     seconds),
        share_value(cpu_user_share(&times)), share_value(kernel_share(&times)),
        share_value(cpu_share(&times, CPU_IDLE)), share_value(cpu_share(&times, CPU_IOWAIT)),
        share_value(cpu_share(&times, CPU_STEAL)));
}

void part_vmstat(Checklist *list) {
    const Sample *sample = list->sample;
    const QuickReading *first = sample->readings.items, *last = &vec_last(&sample->readings);
    double cpus = cpu_count(sample), runnable = mean_runnable(first, last);
    if (isnan(cpus)) {
        report_unread(list, "/proc/stat cannot be read");
        return;
    }
    set_columns(list, {"until", .unit = UNIT_DURATION}, {.name = "r"}, {.name = "b"},
                {"si", .unit = UNIT_THROUGHPUT}, {"so", .unit = UNIT_THROUGHPUT},
                {"switches", .unit = UNIT_RATE}, {"user", .unit = UNIT_SHARE},
                {"sys", .unit = UNIT_SHARE}, {"idle", .unit = UNIT_SHARE},
                {"iowait", .unit = UNIT_SHARE}, {"steal", .unit = UNIT_SHARE});
    size_t steps = sample->readings.count - 1;
    size_t count = (size_t)fmin(fmax(round(sample->seconds), 1), MAX_INTERVALS);
    count = count < steps ? count : steps;
    double peak = 0;
    for (size_t i = 0; i < count; i++) {
        const QuickReading *from = first + i * steps / count, *to = first + (i + 1) * steps / count;
        add_interval(list, from, to);
        peak = fmax(peak, mean_runnable(from, to));
    }

    CpuTimes times = machine_increase(&first->stat, &last->stat);
    double crowd = cpus * (1 + threshold_value(THRESHOLD_CPU_WAITING)),
           busy = cpu_busy_share(&times);
    if (runnable >= crowd)
        raise_concern(list, CONCERN_CPU, "%s threads want %s CPUs, whose utilization is %s.",
                      number_text(list, runnable), number_text(list, cpus),
                      percent_text(list, busy));
    else if (peak >= crowd)
        raise_concern(list, CONCERN_CPU, "In a burst, %s threads wanted %s CPUs; the mean is %s.",
                      number_text(list, peak), number_text(list, cpus),
                      number_text(list, runnable));
    else if (reaches(busy, THRESHOLD_BUSY))
        remark(list, "The CPUs are %s busy, but few threads wait for one.",
               percent_text(list, busy));
    if (kernel_share(&times) >= limits.system_time)
        raise_concern(list, CONCERN_SYSTEM_TIME, "The kernel takes %s of all CPU time.",
                      percent_text(list, kernel_share(&times)));
    if (reaches(cpu_share(&times, CPU_STEAL), THRESHOLD_CPU_STEAL))
        raise_concern(list, CONCERN_STEAL, "The hypervisor gave %s of the time to others.",
                      percent_text(list, cpu_share(&times, CPU_STEAL)));
    double out = per_second(list, swapped(first->vm.pages_swapped_out, last->vm.pages_swapped_out));
    if (reaches(out, THRESHOLD_SWAPPING))
        raise_concern(list, CONCERN_MEMORY, "Memory is being swapped out at %s.",
                      figure_text(list->arena, out, UNIT_THROUGHPUT));
}

static int busiest_first(const void *left, const void *right) {
    const CpuTimes *first = left, *second = right;
    int order = descending(cpu_busy_share(first), cpu_busy_share(second));
    return order ? order : first->number - second->number;
}

static void add_cpu(Checklist *list, const char *name, const CpuTimes *times) {
    add_row(list, string_value(name), share_value(cpu_busy_share(times)),
            share_value(cpu_user_share(times)), share_value(cpu_share(times, CPU_SYSTEM)),
            share_value(cpu_share(times, CPU_IRQ)), share_value(cpu_share(times, CPU_SOFTIRQ)),
            share_value(cpu_share(times, CPU_IOWAIT)), share_value(cpu_share(times, CPU_STEAL)),
            share_value(cpu_share(times, CPU_IDLE)));
}

static void remark_on_cpus(Checklist *list, const CpuList *cpus, const CpuTimes *all) {
    size_t hot = 0;
    const CpuTimes *interrupted = cpus->items;
    vec_each (cpu, cpus) {
        hot += reaches(cpu_busy_share(cpu), THRESHOLD_BUSY);
        if (descending(cpu_share(cpu, CPU_SOFTIRQ), cpu_share(interrupted, CPU_SOFTIRQ)) < 0)
            interrupted = cpu;
    }
    if (hot && hot <= cpus->count / 2 && cpu_busy_share(all) < limits.calm_mean)
        raise_concern(
            list, CONCERN_HOT_CPU,
            "CPU %d is %s busy%s while the mean is %s: suspect a single thread, or pinning.",
            cpus->items[0].number, percent_text(list, cpu_busy_share(cpus->items)),
            hot > 1 ? arena_printf(list->arena, ", one of %zu that are full,", hot) : "",
            percent_text(list, cpu_busy_share(all)));
    else if (hot)
        remark(list, "CPUs that are full: %zu of %zu.", hot, cpus->count);
    if (reaches(cpu_share(interrupted, CPU_SOFTIRQ), THRESHOLD_CPU_SOFTIRQ))
        raise_concern(list, CONCERN_SOFTIRQ,
                      "CPU %d spends %s in soft interrupts, usually for the network.",
                      interrupted->number, percent_text(list, cpu_share(interrupted, CPU_SOFTIRQ)));
}

void part_mpstat(Checklist *list) {
    const ProcStat *before = &list->sample->readings.items[0].stat;
    const ProcStat *after = &vec_last(&list->sample->readings).stat;
    CpuList cpus = cpu_increases(list->arena, before, after);
    CpuTimes all = cpu_times_sum(cpus.items, cpus.count);
    if (!cpus.count || isnan(cpu_busy_share(&all))) {
        report_unread(list, cpus.count ? "no clock tick fell in so short a sample"
                                       : "/proc/stat cannot be read");
        return;
    }
    qsort(cpus.items, cpus.count, sizeof *cpus.items, busiest_first);
    set_columns(list, {.name = "CPU"}, {"busy", .unit = UNIT_SHARE}, {"user", .unit = UNIT_SHARE},
                {"sys", .unit = UNIT_SHARE}, {"irq", .unit = UNIT_SHARE},
                {"soft", .unit = UNIT_SHARE}, {"iowait", .unit = UNIT_SHARE},
                {"steal", .unit = UNIT_SHARE}, {"idle", .unit = UNIT_SHARE});
    add_cpu(list, "all", &all);
    size_t shown = rows_to_show(list, cpus.count, MAX_CPUS);
    for (size_t i = 0; i < shown; i++)
        add_cpu(list, arena_printf(list->arena, "%d", cpus.items[i].number), &cpus.items[i]);
    CpuTimes rest = cpu_times_sum(cpus.items + shown, cpus.count - shown);
    if (shown < cpus.count)
        add_cpu(list, arena_printf(list->arena, "%zu more", cpus.count - shown), &rest);
    remark_on_cpus(list, &cpus, &all);
    if (cpus.count < before->cpus.count || cpus.count < after->cpus.count)
        remark(list, "CPUs that went offline or came online are left out.");
}
