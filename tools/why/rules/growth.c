// Memory, descriptors and threads that grow at a steady pace, and so will reach a limit.
#include "runtime/use/thresholds.h"
#include "tools/why/rules.h"

// Nothing is slow yet, so whatever is comes first. Descriptors and threads take memory too.
#define SEVERITY_OF_GROWTH 0.001
#define HOUR (3600.0 * NANOSECONDS_PER_SECOND)
// A cache that is filling slows down, and a collected heap falls back.
#define STEADY_PACE 0.6
#define SHORTEST_WATCH 4

typedef struct {
    Holding holding;
    const char *noun;
    Unit unit;
    double least_rate, least_total; // less is a program settling in
} Kind;

// A collected heap takes memory in large steps, so its pace is uneven.
static bool grows_in_steps(const Growth *growth) {
    enum { FAST = 2 << 20 };
    return growth->rate >= FAST && growth->rising > 4.5 / 6 &&
           growth->late_rate >= growth->rate / 6;
}

static bool grows_steadily(const Kind *kind, const Growth *growth) {
    double early = growth->early_rate, late = growth->late_rate;
    return growth->seconds >= SHORTEST_WATCH && growth->rate >= kind->least_rate &&
           growth->rate * growth->seconds >= kind->least_total && growth->rising > 2.5 / 6 &&
           growth->fallen <= growth->rate * growth->seconds / 4 && early >= growth->rate / 3 &&
           (late >= STEADY_PACE * fmax(early, growth->rate) || grows_in_steps(growth));
}

// A collected heap grows until it is next collected, and for a while after a start, whether or not
// it holds anything.
static bool may_be_garbage(const RuleContext *context, const Process *process) {
    enum { FEWEST_COLLECTIONS = 6, LEAST_RATE = 1 << 20 };
    const Growth *growth = &process->growth[HOLDING_MEMORY];
    const ProcessLog *log =
        context->delays ? index_process(context->delays->index, process->pid) : NULL;
    ThreadLog *const *vm =
        log ? vec_find(thread, &log->threads, equal((*thread)->comm, "VM Thread")) : NULL;
    size_t collections = 0;
    for (size_t i = 0; vm && i < (*vm)->periods.count; i++)
        collections += (*vm)->periods.items[i].span->peer_tid != 0;
    bool is_collected = vm || (log && log->is_go) || starts_with(process->comm, "node");
    return is_collected &&
           ((vm && collections < FEWEST_COLLECTIONS) ||
            ((vm || !grows_in_steps(growth)) &&
             (growth->late_rate < LEAST_RATE || growth->late_rate < 0.8 * growth->early_rate)));
}

static const Process *fastest_grower(RuleContext *context, const Kind *kind) {
    const Process *fastest = NULL;
    bool was_watched = false;
    vec_each (each, &context->snapshot->processes.all) {
        const Process *process = *each;
        const Growth *growth = &process->growth[kind->holding];
        if (!process->is_present || !is_relevant(context->snapshot, process))
            continue;
        was_watched |= growth->seconds >= SHORTEST_WATCH;
        Kind half = {.least_rate = kind->least_rate / 2, .least_total = kind->least_total / 2};
        if (!grows_steadily(&half, growth))
            continue;
        if (!grows_steadily(kind, growth))
            near_miss(context, "the %s of %s grew slowly, but steadily", kind->noun,
                      name_of(context, process->pid, NULL));
        else if (kind->holding == HOLDING_MEMORY && may_be_garbage(context, process))
            near_miss(
                context,
                "the memory of %s grows at %s, which may be garbage that is not collected yet",
                name_of(context, process->pid, NULL),
                amount(context, growth->rate, UNIT_THROUGHPUT));
        else if (!fastest || growth->rate > fastest->growth[kind->holding].rate)
            fastest = process;
    }
    if (!fastest && was_watched && !context->is_near_miss)
        rule_out(context, NULL, "no process's %s grew steadily", kind->noun);
    return fastest;
}

static void report_growth(RuleContext *context, const Kind *kind, const Process *process,
                          double room, const char *query) {
    const Growth *growth = &process->growth[kind->holding];
    Unit rate = kind->holding == HOLDING_MEMORY ? UNIT_THROUGHPUT : UNIT_RATE;
    double left = round(room / growth->rate) * NANOSECONDS_PER_SECOND;
    report_cause(context, SEVERITY_OF_GROWTH * (1 + (kind->holding != HOLDING_MEMORY)),
                 process->pid, NULL, "the %s of %s grow%s at %s%s", kind->noun,
                 name_of(context, process->pid, NULL), kind->holding == HOLDING_MEMORY ? "s" : "",
                 amount(context, growth->rate, rate),
                 left > 0 && left < 24 * HOUR
                     ? arena_printf(context->arena, ", which reaches the limit in %s",
                                    amount(context, left, UNIT_DURATION))
                     : "");
    add_evidence(context, command_on_process(context, process, query),
                 "it grew at %s in the first third of the run and %s in the last, and is now at %s",
                 figure(context, "early", growth->early_rate, rate),
                 figure(context, "late", growth->late_rate, rate),
                 figure(context, "now", growth->latest, kind->unit));
}

static double memory_left_for(const RuleContext *context, const Process *process) {
    const UseRow *machine = snapshot_usage(context->snapshot, RESOURCE_MEMORY);
    double room = machine ? usage_reading(machine, "available") : NAN;
    vec_each (usage, &context->snapshot->counters)
        if (usage->resource == RESOURCE_CGROUPS && process_is_in_cgroup(process, usage->instance))
            room = fmin(room,
                        usage_reading(usage, "memory_limit") - usage_reading(usage, "memory_used"));
    return room;
}

void check_memory_leak(RuleContext *context) {
    static const Kind memory = {HOLDING_MEMORY, "memory", {.bytes = 1}, 200 << 10, 2 << 20};
    const Process *process = fastest_grower(context, &memory);
    if (process)
        report_growth(context, &memory, process, memory_left_for(context, process),
                      "software:page-faults:1: count() by stack top 3");
}

// "socket", or the path that is open most often.
static const char *commonest_descriptor(const RuleContext *context, int pid) {
    StepRows rows = {0};
    vec_each (file, descriptors_held_by(context, pid)) {
        StepRow row = empty_row();
        row.place = file->socket ? "sockets" : file->pipe ? "pipes" : file->path;
        row.count = 1;
        vec_push(context->arena, &rows, row);
    }
    StepRows kinds = rows_group(context->arena, &rows, BY_PLACE);
    return kinds.count && 2 * kinds.items[0].count > (double)rows.count ? kinds.items[0].place
                                                                        : NULL;
}

void check_descriptor_leak(RuleContext *context) {
    static const Kind descriptors = {HOLDING_DESCRIPTORS, "open descriptors", {0}, 1, 8};
    const Process *process = fastest_grower(context, &descriptors);
    if (!process)
        return;
    report_growth(context, &descriptors, process,
                  look_up(context, LOOKUP_FILE_LIMIT, process->pid)->number -
                      process->growth[HOLDING_DESCRIPTORS].latest,
                  "syscall: count() by name, stack where name == \"openat\" || name == \"socket\" "
                  "|| name == \"accept4\" || name == \"close\" top 5");
    add_culprit(context, "file", commonest_descriptor(context, process->pid));
}

// A pool may start one for each task until it is full.
void check_thread_leak(RuleContext *context) {
    static const Kind threads = {HOLDING_THREADS, "threads", {0}, 4, 36};
    const Process *process = fastest_grower(context, &threads);
    if (process)
        report_growth(context, &threads, process, NAN,
                      "tracepoint:sched:sched_process_fork: count() by stack top 3");
}
