#include "tools/sixty/checklist.h"

#include <string.h>

#include "base/numbers.h"
#include "tools/sixty/parts.h"

static const struct {
    const char *name, *subject, *command, *guide;
    Part *fill;
} parts[] = {
    {"uptime", "Load", "uptime",
     "Load counts threads that run, wait for a CPU or sleep uninterruptibly. Compare it with the "
     "CPUs, and its three averages for a trend.",
     part_uptime},
    {"dmesg", "Kernel log", "dmesg | tail",
     "Look for OOM kills, I/O errors, hung tasks and dropped packets.", part_dmesg},
    {"vmstat", "The system over time", "vmstat",
     "Runnable threads (r) above the CPUs are queueing, and b wait for I/O. Swapping in and out "
     "(si, so) means that memory is short.",
     part_vmstat},
    {"mpstat", "Each CPU", "mpstat -P ALL",
     "One hot CPU can hide under a low mean. iowait is idle time; steal went to other guests.",
     part_mpstat},
    {"pidstat", "Who uses the CPUs", "pidstat",
     "100% is one whole CPU. Major faults are pages that had to be read.", part_pidstat},
    {"iostat", "Disks", "iostat -xz",
     "await is what a request takes. A parallel disk can be 100% busy with room to spare, so read "
     "it with the queue.",
     part_iostat},
    {"free", "Memory", "free",
     "Read available, not free: most of the cache is given back on demand.", part_free},
    {"sar-dev", "Network interfaces", "sar -n DEV",
     "link is the share of its speed in use, where the speed is known.", part_interfaces},
    {"sar-tcp", "TCP", "sar -n TCP,ETCP",
     "Connections made from here (active) and to here (passive), and segments. Retransmits mean "
     "loss, or a peer that cannot keep up.",
     part_tcp},
    {"top", "Who holds the memory", "top",
     "The largest processes. State D is uninterruptible sleep, and Z is a zombie.", part_top},
};

#define QUERY(text) "useq -d 10s -e '" text "'"

static const struct {
    const char *words, *next;
} concerns[CONCERN_COUNT] = {
    [CONCERN_OOM] = {"Processes were killed for memory", QUERY("memory.oom: trace()")},
    [CONCERN_HUNG_DISK] = {"A disk holds requests and completes none",
                           QUERY("offcpu: max(latency) by comm, state top 10")},
    [CONCERN_MEMORY] = {"Memory is short", QUERY("memory: sum(latency) by comm top 10")},
    [CONCERN_CPU] = {"Threads are queueing for the CPUs",
                     QUERY("cpu: p99(latency), count() by comm top 10")},
    [CONCERN_STEAL] = {"The hypervisor is taking CPU time",
                       QUERY("cpu: p99(latency), max(latency) by cpu top 10")},
    [CONCERN_DISK] = {"Requests are queueing for a disk",
                      QUERY("disk: count(), p99(latency) by dev, comm top 10")},
    [CONCERN_LISTEN] =
        {"A server is not accepting connections fast enough",
         QUERY("syscall: rate() by pid, comm where name == \"accept\" || name == \"accept4\"")},
    [CONCERN_LINK] = {"A link is nearly full", QUERY("net: rate(bytes) by dev, dir")},
    [CONCERN_DROPS] = {"An interface is losing packets",
                       QUERY("net.drop: count() by dev, reason top 10")},
    [CONCERN_RETRANSMITS] = {"TCP is retransmitting",
                             QUERY("tcp.retransmit: sum(segments) by raddr, rport top 10")},
    [CONCERN_UNINTERRUPTIBLE] = {"The load is threads in uninterruptible sleep",
                                 QUERY("offcpu: sum(latency) by comm, stack top 5 where state == "
                                       "\"uninterruptible\"")},
    [CONCERN_CHURN] = {"Short-lived processes are using the CPUs",
                       QUERY("process.exec: count() by path top 10")},
    [CONCERN_SOFTIRQ] = {"Interrupts are loading one CPU",
                         QUERY("irq: sum(latency) by name top 10")},
    [CONCERN_HOT_CPU] = {"Some CPUs are full while others idle",
                         QUERY("profile: count() by comm, tid top 10")},
    [CONCERN_SYSTEM_TIME] = {"Much of the CPU time is the kernel's",
                             QUERY("profile: count() by comm, stack top 5")},
    [CONCERN_LOG] = {"The kernel has logged trouble", "useq why"},
};

void note_concern(Checklist *list, Concern concern) {
    if (!list->raised_in[concern])
        list->raised_in[concern] = list->part;
}

void report_unread(Checklist *list, const char *why) {
    remark(list, "Unknown: %s.", why);
    vec_push(list->arena, &list->unread, arena_printf(list->arena, "%zu", list->part));
}

size_t rows_to_show(const Checklist *list, size_t count, size_t most) {
    return list->shows_all || count < most ? count : most;
}

double per_second(const Checklist *list, double increase) {
    return list->sample->seconds > 0 ? increase / list->sample->seconds : NAN;
}

Value rate_value(const Checklist *list, double increase) {
    return figure_value(per_second(list, increase));
}

const char *and_others(const Checklist *list, size_t count) {
    return count > 1 ? arena_printf(list->arena, " Others like it: %zu.", count - 1) : "";
}

Value share_value(double share) {
    return figure_value(round(share * 1000) / 1000);
}

const char *percent_text(const Checklist *list, double share) {
    return figure_text(list->arena, round(share * 1000) / 1000, UNIT_SHARE);
}

const char *number_text(const Checklist *list, double number) {
    return figure_text(list->arena, number, UNIT_NONE);
}

const char *span_text(const Checklist *list, double seconds) {
    static const struct {
        char letter;
        double size;
    } steps[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};
    for (size_t i = 0; i + 1 < COUNT_OF(steps); i++)
        if (seconds >= steps[i].size)
            return arena_printf(
                list->arena, "%.0f%c %.0f%c", floor(seconds / steps[i].size), steps[i].letter,
                floor(fmod(seconds, steps[i].size) / steps[i + 1].size), steps[i + 1].letter);
    return arena_printf(list->arena, "%.0fs", floor(seconds));
}

int descending(double left, double right) {
    left = isnan(left) ? -INFINITY : left;
    right = isnan(right) ? -INFINITY : right;
    return (left < right) - (left > right);
}

static void summarize(Checklist *list) {
    ResultTable *table = list->table;
    *table = (ResultTable){
        "summary", .title = arena_printf(list->arena, "Summary of %s",
                                         figure_text(list->arena,
                                                     list->sample->seconds * NANOSECONDS_PER_SECOND,
                                                     UNIT_DURATION))};
    set_columns(list, {.name = "part"}, {.name = "stands out"});
    for (size_t i = 0; i < CONCERN_COUNT; i++) {
        if (!list->raised_in[i])
            continue;
        add_row(list, integer_value(list->raised_in[i]), string_value(concerns[i].words));
        table->next = table->next ? table->next : concerns[i].next;
    }
    if (!table->next) {
        remark(list, "Nothing stands out%s. Cgroups, file systems and limits are not on this list.",
               list->unread.count ? " in what could be read" : "");
        table->next = "useq use";
    }
    Text unread = {0};
    vec_each (part, &list->unread)
        text_printf(&unread, "%s%s", unread.length ? ", " : "", *part);
    if (unread.length)
        remark(list, "Part%s %s could not be read.", list->unread.count > 1 ? "s" : "",
               unread.bytes);
    text_free(&unread);
    if (list->sample->is_contained)
        remark(list, "This is a container: the processes are its own, but the load, CPUs, disks "
                     "and memory are usually the machine's. `useq use` shows its limits.");
}

ResultTables checklist_tables(Arena *arena, const Sample *sample, bool shows_all) {
    ResultTables tables = {0};
    ResultTable table;
    Checklist list = {arena, sample, shows_all, .table = &table};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        list.part = i + 1;
        table = (ResultTable){
            parts[i].name,
            arena_printf(arena, "%zu. %s (%s)", list.part, parts[i].subject, parts[i].command),
            .guide = parts[i].guide};
        parts[i].fill(&list);
        if (!table.remarks.count)
            remark(&list, "Nothing stands out.");
        vec_push(arena, &tables, table);
    }
    summarize(&list);
    vec_push(arena, &tables, table);
    return tables;
}
