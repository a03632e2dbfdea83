// pidstat and top.
#include <stdlib.h>
#include <unistd.h>

#include "base/table.h"
#include "tools/sixty/limits.h"
#include "tools/sixty/parts.h"

enum { MAX_BUSY = 8, MAX_LARGE = 5, MAX_NAMED = 3 };

#define NO_PROCESSES "no process can be seen in /proc"

typedef struct {
    int pid;
    const TaskStat *stat;
    double user, system, major_faults; // a second
} Activity;

typedef VEC(Activity) Activities;

static Activities find_activities(Checklist *list) {
    const Sample *sample = list->sample;
    Table by_pid = {0};
    vec_each (process, &sample->before.processes)
        *table_slot(list->arena, &by_pid, &process->pid, sizeof process->pid) = process;
    // A new process has done all its work since the first survey.
    ProcessCounters unborn = {.time = sample->readings.items[0].time};
    double survey_start =
        sample->before.processes.count ? sample->before.processes.items[0].time : unborn.time;
    Activities activities = {0};
    vec_each (process, &sample->after.processes) {
        const ProcessCounters *old = table_find(&by_pid, &process->pid, sizeof process->pid);
        const TaskStat *now = &process->stat;
        if (!old || old->stat.start != now->start)
            old = now->start >= survey_start - 1 ? &unborn : NULL;
        Activity activity = {process->pid, now, NAN, NAN, NAN};
        if (old && process->time > old->time) {
            double seconds = process->time - old->time;
            activity.user = estimate_increase(old->stat.user, now->user) / seconds;
            activity.system = estimate_increase(old->stat.system, now->system) / seconds;
            activity.major_faults =
                estimate_increase(old->stat.major_faults, now->major_faults) / seconds;
        }
        vec_push(list->arena, &activities, activity);
    }
    return activities;
}

static double cpus_used(const Activity *activity) {
    return activity->user + activity->system;
}

static int busiest_first(const void *left, const void *right) {
    const Activity *first = left, *second = right;
    int order = descending(cpus_used(first), cpus_used(second));
    order = order ? order : descending(first->major_faults, second->major_faults);
    return order ? order : first->pid - second->pid;
}

static int largest_first(const void *left, const void *right) {
    const Activity *first = left, *second = right;
    int order = descending(first->stat->resident, second->stat->resident);
    return order ? order : first->pid - second->pid;
}

// Interrupts are left out: on an idle CPU they belong to no process.
static void remark_on_unlisted(Checklist *list, double listed) {
    const ProcStat *before = &list->sample->readings.items[0].stat;
    const ProcStat *after = &vec_last(&list->sample->readings).stat;
    CpuTimes times = machine_increase(before, after);
    double ticks = times.ticks[CPU_USER] + times.ticks[CPU_NICE] + times.ticks[CPU_SYSTEM];
    double used = per_second(list, ticks / (double)sysconf(_SC_CLK_TCK)), unlisted = used - listed;
    if (!(unlisted >= limits.unlisted_share * fmax(used, 1)))
        return;
    double forks = per_second(list, counter_increase(before->forks, after->forks));
    remark(list, "%s of a CPU went to processes that ended or cannot be seen; tasks started at %s.",
           percent_text(list, unlisted), figure_text(list->arena, forks, UNIT_RATE));
    if (forks >= limits.forks && list->sample->sees_all_processes)
        note_concern(list, CONCERN_CHURN);
}

void part_pidstat(Checklist *list) {
    Activities all = find_activities(list);
    if (!all.count) {
        report_unread(list, NO_PROCESSES);
        return;
    }
    qsort(all.items, all.count, sizeof *all.items, busiest_first);
    size_t active = 0;
    while (active < all.count &&
           (cpus_used(&all.items[active]) > 0 || all.items[active].major_faults > 0))
        active++;
    set_columns(list, {.name = "pid"}, {.name = "name"}, {"CPU", .unit = UNIT_SHARE},
                {"user", .unit = UNIT_SHARE}, {"sys", .unit = UNIT_SHARE},
                {"major faults", .unit = UNIT_RATE});
    size_t shown = rows_to_show(list, active, MAX_BUSY);
    double total = 0, rest = 0;
    for (size_t i = 0; i < active; i++) {
        const Activity *one = &all.items[i];
        total += cpus_used(one);
        if (i < shown)
            add_row(list, integer_value(one->pid), string_value(one->stat->name),
                    share_value(cpus_used(one)), share_value(one->user), share_value(one->system),
                    figure_value(one->major_faults));
        else
            rest += cpus_used(one);
    }
    if (shown < active)
        add_row(list, NULL_VALUE,
                string_value(arena_printf(list->arena, "%zu more", active - shown)),
                share_value(rest), NULL_VALUE, NULL_VALUE, NULL_VALUE);
    const Activity *top = all.items;
    if (reaches(cpus_used(top), THRESHOLD_BUSY))
        remark(list, "%s (pid %d) uses %s%s.", top->stat->name, top->pid,
               percent_text(list, cpus_used(top)),
               top->stat->threads == 1 ? ", which is all that its one thread can" : "");
    remark_on_unlisted(list, total);
    if (!active && !list->table->remarks.count)
        remark(list, "No process used a measurable amount.");
}

// A process whose first thread has left shows as ended, though its other threads run on.
static char state_of(const TaskStat *stat) {
    if (stat->state == 'Z' && stat->threads > 1)
        return '?';
    return stat->state;
}

static void remark_on_state(Checklist *list, const Activities *all, char state, const char *words) {
    Text names = {0};
    size_t count = 0;
    vec_each (one, all)
        if (state_of(one->stat) == state && count++ < MAX_NAMED)
            text_printf(&names, "%s%s (pid %d)", count > 1 ? ", " : "", one->stat->name, one->pid);
    if (count > MAX_NAMED)
        text_printf(&names, " and %zu more", count - MAX_NAMED);
    if (count)
        remark(list, "%s: %s.", words, names.bytes);
    text_free(&names);
}

void part_top(Checklist *list) {
    Activities all = find_activities(list);
    if (!all.count) {
        report_unread(list, NO_PROCESSES);
        return;
    }
    qsort(all.items, all.count, sizeof *all.items, largest_first);
    set_columns(list, {.name = "pid"}, {.name = "name"}, {.name = "state"}, {.name = "threads"},
                {"resident", .unit = UNIT_SIZE}, {"memory", .unit = UNIT_SHARE},
                {"CPU", .unit = UNIT_SHARE});
    for (size_t i = 0; i < rows_to_show(list, all.count, MAX_LARGE); i++) {
        const Activity *one = &all.items[i];
        add_row(list, integer_value(one->pid), string_value(one->stat->name),
                string_value(arena_printf(list->arena, "%c", state_of(one->stat))),
                whole_value(one->stat->threads), whole_value(one->stat->resident),
                share_value(one->stat->resident / list->sample->memory.total),
                share_value(cpus_used(one)));
    }
    double threads = 0;
    vec_each (one, &all)
        threads += one->stat->threads;
    remark(list, "Visible processes: %zu. Their threads: %s.", all.count,
           number_text(list, threads));
    remark_on_state(list, &all, 'D', "In uninterruptible sleep");
    remark_on_state(list, &all, 'T', "Stopped");
    remark_on_state(list, &all, 'Z', "Ended and not reaped");
}
