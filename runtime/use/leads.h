// What a report can lead with, and the query that takes each further.
#pragma once

#include "base/arena.h"

// Of several, the first leads, so each cause stands before its symptoms:
// - a cgroup at its own limit shows in the whole system's memory figures too;
// - a shortage of memory keeps disks and CPUs busy;
// - what is failing outright matters more than what is slow;
// - a disk holds up the devices that are stacked on it;
// - driving a disk or a link to its limit takes CPU, and a server short of CPU stops accepting;
// - every dropped packet comes back as a retransmit;
// - what lasts matters more than a burst, which may be only writeback.
typedef enum {
    LEAD_CGROUP_OOM,
    LEAD_CGROUP_MEMORY,
    LEAD_OOM,
    LEAD_MEMORY,
    LEAD_MACHINE_CHECKS,
    LEAD_DISK_STUCK,
    LEAD_DISK_ERRORS,
    LEAD_FS_STOPPED,
    LEAD_FS_ERRORS,
    LEAD_FS_SILENT,
    LEAD_FS_FULL,
    LEAD_DESCRIPTORS,
    LEAD_TASKS,
    LEAD_TASKS_REFUSED,
    LEAD_CONNTRACK,
    LEAD_THROTTLED,
    LEAD_DISK,
    LEAD_STACKED_DISK,
    LEAD_NET_ERRORS,
    LEAD_NET_DROPS,
    LEAD_LINK_FULL,
    LEAD_STEAL,
    LEAD_CPU,
    LEAD_TCP_LISTEN,
    LEAD_TCP_BACKLOG,
    LEAD_RETRANSMITS,
    LEAD_DISK_BURSTS,
    LEAD_SOFTIRQ,
    LEAD_CPU_BUSY,
    LEAD_NONE,
} Lead;

// As it would follow the instance's name: "is saturated".
const char *lead_reason(Lead lead);
// Ready for a shell. `target_flags` may be null, and is already quoted.
const char *lead_command(Arena *arena, Lead lead, const char *instance, const char *target_flags);
