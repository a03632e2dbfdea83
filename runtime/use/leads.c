#include "runtime/use/leads.h"

#include <string.h>

#include "base/text.h"

#define INSTANCE "{}"
#define WHO_STALLS "memory: sum(latency), count() by comm, kind top 10"
#define WHO_QUEUES "disk: count(), p99(latency) by comm, op where dev == " INSTANCE " top 10"
#define WHO_SLEEPS "offcpu: sum(latency) by comm, stack where state == \"uninterruptible\" top 5"
#define WHO_IS_KILLED "memory.oom: trace(comm, rss, cgroup, trigger)"
#define WHO_WAITS "cpu: sum(latency), p99(latency) by comm top 10"
#define WHO_FORKS "tracepoint:task:task_newtask: count() by comm top 10"
#define WHY_DROPPED "net.drop: count() by reason, dev top 10"

static const struct {
    const char *reason, *query;
} leads[LEAD_NONE] = {
    // The group may have gone with its last process, so this is not confined to it.
    [LEAD_CGROUP_OOM] = {"is killing processes at its memory limit", WHO_IS_KILLED},
    [LEAD_CGROUP_MEMORY] = {"is stalling at its memory limit", WHO_STALLS},
    [LEAD_OOM] = {"ran out, and processes were killed", WHO_IS_KILLED},
    [LEAD_MEMORY] = {"is saturated", WHO_STALLS},
    [LEAD_MACHINE_CHECKS] = {"is reporting hardware errors",
                             "tracepoint:mce:mce_record: count() by args.cpu, args.bank"},
    [LEAD_DISK_STUCK] = {"has stopped completing requests", WHO_SLEEPS},
    [LEAD_DISK_ERRORS] = {"is failing requests",
                          "disk: count() by error, op, comm where error != 0 && dev == " INSTANCE},
    [LEAD_FS_STOPPED] = {"has stopped taking writes",
                         "syscall: count() by comm, name where error == EROFS || error == EIO"},
    [LEAD_FS_ERRORS] = {"is reporting errors",
                        "fs: count() by error, file where error != 0 top 10"},
    [LEAD_FS_SILENT] = {"is not answering", WHO_SLEEPS},
    [LEAD_FS_FULL] =
        {"is full", "fs: sum(bytes), count(error != 0) by comm, file where op == \"write\" top 10"},
    [LEAD_DESCRIPTORS] =
        {"is at its limit",
         "syscall: count() by comm, name where error == EMFILE || error == ENFILE"},
    [LEAD_TASKS] = {"is at its limit", WHO_FORKS},
    [LEAD_TASKS_REFUSED] = {"had new tasks refused", WHO_FORKS},
    [LEAD_CONNTRACK] = {"is at its limit", WHY_DROPPED},
    [LEAD_THROTTLED] = {"is throttled by its CPU quota",
                        "cpu: sum(latency), max(latency) by comm where throttled top 10"},
    [LEAD_DISK] = {"is saturated", WHO_QUEUES},
    [LEAD_STACKED_DISK] = {"is saturated", WHO_QUEUES},
    [LEAD_NET_ERRORS] = {"is reporting errors", WHY_DROPPED},
    [LEAD_NET_DROPS] = {"is dropping packets", WHY_DROPPED},
    [LEAD_LINK_FULL] = {"is saturated",
                        "net: rate(bytes), rate() by dir, comm where dev == " INSTANCE " top 10"},
    [LEAD_STEAL] = {"is being taken by the hypervisor",
                    "cpu: p99(latency), max(latency) by cpu top 10"},
    [LEAD_CPU] = {"is saturated", WHO_WAITS},
    [LEAD_TCP_LISTEN] =
        {"is turning connections away",
         "syscall: rate() by pid, comm where name == \"accept\" || name == \"accept4\""},
    [LEAD_TCP_BACKLOG] = {"is dropping packets because readers are too slow", WHY_DROPPED},
    [LEAD_RETRANSMITS] = {"is losing segments",
                          "tcp.retransmit: sum(segments) by raddr, rport top 10"},
    [LEAD_DISK_BURSTS] = {"makes requests queue in bursts", WHO_QUEUES},
    [LEAD_SOFTIRQ] = {"has one CPU busy with softirqs", "irq: sum(latency) by name, cpu top 10"},
    [LEAD_CPU_BUSY] = {"is busy, but not saturated", "oncpu: sum(latency) by comm, tid top 10"},
};

const char *lead_reason(Lead lead) {
    return leads[lead].reason;
}

const char *lead_command(Arena *arena, Lead lead, const char *instance, const char *target_flags) {
    const char *query = leads[lead].query, *place = strstr(query, INSTANCE);
    if (place)
        query = arena_printf(arena, "%.*s%s%s", (int)(place - query), query,
                             program_quote(arena, instance), place + strlen(INSTANCE));
    return arena_printf(arena, "useq -e %s -d 10s%s%s", shell_quote(arena, query),
                        target_flags ? " " : "", target_flags ? target_flags : "");
}
