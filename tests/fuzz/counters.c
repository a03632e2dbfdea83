// Every parser of /proc and /sys, on two samples that a form feed parts.
#include <string.h>
#include <unistd.h>

#include "host/kernel/tracepoint_format.h"
#include "host/proc/cgroup.h"
#include "host/proc/cpu.h"
#include "host/proc/disks.h"
#include "host/proc/kernel_log.h"
#include "host/proc/memory.h"
#include "host/proc/network.h"
#include "host/proc/task.h"
#include "tests/fuzz/fuzz.h"

// A figure is a number or unknown, and no counter goes backwards.
static void check_figure(double figure) {
    EXPECT(!isinf(figure));
}

static void check_increase(double increase) {
    EXPECT(!isinf(increase) && !(increase < 0));
}

static void read_cpus(Arena *arena, const char *before, const char *after) {
    ProcStat first = parse_proc_stat(arena, before), second = parse_proc_stat(arena, after);
    CpuTimes increase = machine_increase(&first, &second);
    double busy = cpu_busy_share(&increase);
    EXPECT(isnan(busy) || (busy >= 0 && busy <= 1));
    vec_each (cpu, &second.cpus)
        EXPECT(cpu->number >= 0);
    check_figure(parse_loadavg(after).tasks);
    check_figure(parse_stalled_seconds(after));
    check_figure(parse_machine_checks(after));
}

static void read_disks(Arena *arena, const char *before, const char *after) {
    DiskStats first = parse_diskstats(arena, before), second = parse_diskstats(arena, after);
    for (size_t i = 0; i < first.count && i < second.count; i++) {
        DiskCounters increase = disk_increase(&first.items[i], &second.items[i]);
        for (size_t field = 0; field < DISK_FIELD_COUNT; field++)
            (field == DISK_IN_FLIGHT ? check_figure : check_increase)(increase.fields[field]);
    }
}

static void read_network(Arena *arena, const char *before, const char *after) {
    NetDev first = parse_net_dev(arena, before), second = parse_net_dev(arena, after);
    for (size_t i = 0; i < first.count && i < second.count; i++) {
        InterfaceCounters increase = interface_increase(&first.items[i], &second.items[i]);
        for (size_t field = 0; field < NET_FIELD_COUNT; field++)
            check_increase(increase.fields[field]);
    }
    check_figure(parse_protocol_counter(after, "Tcp", "RetransSegs"));
    check_figure(parse_sockstat(after, "TCP", "mem"));
    check_figure(parse_per_cpu_counter(after, "drop"));
}

static void read_listings(Arena *arena, const char *text) {
    Mounts mounts = mounts_parse(arena, text);
    vec_each (mount, &mounts)
        EXPECT(mount->root && mount->path && mount->type && mount->source && mount->options);
    cgroup_unified_mount(mounts);
    cgroup_contains(cgroup_path_in(arena, text, NULL), text);
    cgroup_path_in(arena, text, "cpu");
    tracepoint_format_parse(arena, NULL, text, strlen(text) % 2);
    int fd = file_holding(text, strlen(text));
    KernelLog log = read_new_kernel_log(arena, fd);
    vec_each (line, &log.lines)
        check_increase(line->age);
    close(fd);
}

void fuzz_counters(const char *bytes, size_t size) {
    (void)size;
    Arena arena = {0};
    size_t length = strcspn(bytes, "\f");
    const char *before = arena_strndup(&arena, bytes, length);
    const char *after = bytes[length] ? bytes + length + 1 : bytes;
    read_cpus(&arena, before, after);
    read_disks(&arena, before, after);
    read_network(&arena, before, after);
    read_listings(&arena, after);
    check_figure(parse_meminfo(after).available);
    check_figure(parse_vmstat(after).pages_scanned_directly);
    check_figure(parse_task_stat(&arena, after).resident);
    check_figure(parse_task_schedule(after).queued);
    arena_free(&arena);
}
