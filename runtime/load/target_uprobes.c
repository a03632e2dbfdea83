#include "runtime/load/target_uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "base/table.h"
#include "host/kernel/features.h"
#include "host/kernel/machine.h"
#include "host/proc/processes.h"
#include "runtime/load/load_errors.h"
#include "runtime/load/uprobe_events.h"

// The kernel compares each new probe of an event with all the others, and takes a tenth of a second
// to close an event.
enum { MAX_EVENT_PROBES = 4096, MIN_HOLDS_TO_SWEEP = 256 };
enum { MAX_CLOSED_SINGLY = 500 }; // processes, which takes about a second

typedef struct {
    UprobeSet set;
    int id; // in tracefs
} UprobeEvent;

// A perf event or a link that keeps the probes in one task.
typedef struct {
    int fd;
    int owner; // once this process or thread has gone, so can the hold
    bool is_stale;
    bool was_examined; // useq saw for itself whether the task had run unprobed
} Hold;

struct TargetUprobes {
    Arena *arena;
    Diagnostics *diagnostics;
    const Target *target;
    Control *control;
    int site_map;
    UprobeEvents definitions;
    bool is_inherited, keeps_contexts, has_started;
    VEC(UprobeEvent) events;
    Descriptors links;
    VEC(Hold) holds;
    size_t sweep_due;
    Table found; // tids
    LoadError first_refusal;
    uint64_t late_count;
};

static int open_disabled(struct perf_event_attr attributes, int tid) {
    attributes.disabled = true; // the program runs all the same, and a task switch costs nothing
    return open_perf_event(attributes, tid, -1);
}

static const struct perf_event_attr EMPTY_EVENT = {.type = PERF_TYPE_SOFTWARE,
                                                   .config = PERF_COUNT_SW_DUMMY};
// When the kernel switches between tasks with the same inherited events, it swaps the events too.
// The first to exit then takes the other's probes with it. This stops that, from Linux 6.12.
static const uint64_t KEEP_CONTEXT = PERF_SAMPLE_READ | PERF_SAMPLE_TID;

static bool kernel_keeps_contexts(void) {
    struct perf_event_attr attributes = EMPTY_EVENT;
    attributes.inherit = true;
    attributes.sample_type = KEEP_CONTEXT;
    int fd = open_disabled(attributes, 0);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

TargetUprobes *target_uprobes_open(const Plan *plan, const Maps *maps, const Target *target,
                                   Diagnostics *diagnostics) {
    TargetUprobes *uprobes = arena_make(
        diagnostics->arena, TargetUprobes, .arena = diagnostics->arena, .diagnostics = diagnostics,
        .target = target, .control = maps_control(maps, plan),
        .site_map = plan->site_map == NONE ? -1 : maps->items[plan->site_map].fd,
        .sweep_due = MIN_HOLDS_TO_SWEEP);
    uprobes->is_inherited = !machine_lacks_sys_admin() && uprobe_events_open(&uprobes->definitions);
    uprobes->keeps_contexts = uprobes->is_inherited && kernel_keeps_contexts();
    // With a hold on every process, those of a cgroup's former members can go.
    uprobes->control->wants_forks = !uprobes->keeps_contexts || target_has_groups(target);
    return uprobes;
}

bool target_uprobes_are_inherited(const TargetUprobes *uprobes) {
    return uprobes->is_inherited;
}

size_t target_uprobes_largest_set(const TargetUprobes *uprobes) {
    return !uprobes->is_inherited ? SIZE_MAX : uprobes->site_map < 0 ? 1 : MAX_EVENT_PROBES;
}

// ---- Events

uint64_t target_uprobes_cookie(const TargetUprobes *uprobes, UprobeSet set) {
    return set.count == 1 ? probe_cookie(set.probes)
                          : COOKIE_IS_SHARED | uprobes->events.count << OFFSET_BITS;
}

// With `enable_on_exec` the kernel notes the task, and leaves its present mappings alone. To visit
// those once for all tasks is far quicker.
static struct perf_event_attr event_attributes(const UprobeEvent *event) {
    return (struct perf_event_attr){
        .type = PERF_TYPE_TRACEPOINT, .config = (uint64_t)event->id, .enable_on_exec = true};
}

// The link needs a task, and the cleaner is one that does nothing until the link is closed.
static int add_event(TargetUprobes *uprobes, UprobeSet set) {
    UprobeEvent event = {set, uprobe_events_define(&uprobes->definitions, set.probes, set.count)};
    if (event.id < 0)
        return -event.id;
    uint64_t cookie = target_uprobes_cookie(uprobes, set);
    for (size_t i = 0; set.count > 1 && i < set.count; i++) {
        uint64_t key = cookie + set.probes[i].offset, own = probe_cookie(&set.probes[i]);
        if (bpf_map_update_elem(uprobes->site_map, &key, &own, BPF_ANY) != 0)
            return errno;
    }
    int fd = open_disabled(event_attributes(&event), uprobes->definitions.cleaner);
    int link = link_to_event(set.program, fd, cookie);
    if (link < 0)
        return -link;
    vec_push(uprobes->arena, &uprobes->links, link);
    vec_push(uprobes->arena, &uprobes->events, event);
    return 0;
}

int target_uprobes_add(TargetUprobes *uprobes, UprobeSet set) {
    if (probed_file_has_changed(set.probes))
        return ESTALE;
    if (uprobes->is_inherited)
        return add_event(uprobes, set);
    vec_push(uprobes->arena, &uprobes->events, (UprobeEvent){set, 0});
    return 0;
}

// ---- Holds

// `fd` may be a negative errno.
static void keep_hold(TargetUprobes *uprobes, const UprobeEvent *event, int fd, int owner) {
    if (fd >= 0)
        vec_push(uprobes->arena, &uprobes->holds, (Hold){fd, .owner = owner});
    else if (fd != -ESRCH && !uprobes->first_refusal.probe)
        uprobes->first_refusal = (LoadError){ATTACH_UPROBE, event->set.probes, -fd, NULL};
}

static bool reaches(const TargetUprobes *uprobes, const UprobeEvent *event, int pid) {
    return event->set.probes->reach == REACH_TARGET || pid == uprobes->target->pid;
}

static void hold_thread(TargetUprobes *uprobes, int pid, int tid, int owner) {
    vec_each (event, &uprobes->events) {
        if (!reaches(uprobes, event, pid))
            continue;
        struct perf_event_attr attributes = event_attributes(event);
        attributes.inherit = true;
        attributes.inherit_thread =
            event->set.probes->reach == REACH_PROCESS && kernel_has(FEATURE_THREAD_EVENTS);
        attributes.sample_type = uprobes->keeps_contexts ? KEEP_CONTEXT : 0;
        keep_hold(uprobes, event, open_disabled(attributes, tid), owner);
    }
    // An event that is not inherited makes this task's differ from its children's.
    if (!uprobes->keeps_contexts)
        keep_hold(uprobes, uprobes->events.items, open_disabled(EMPTY_EVENT, tid), owner);
}

static void link_process(TargetUprobes *uprobes, int pid) {
    Arena scratch = {0};
    vec_each (event, &uprobes->events) {
        const UprobeSet *set = &event->set;
        size_t step = set->is_bulk ? set->count : 1;
        PlanProbe *probes = arena_copy(&scratch, set->probes, set->count * sizeof *probes);
        for (size_t i = 0; i < set->count && reaches(uprobes, event, pid); i += step) {
            probes[i].pid = pid;
            keep_hold(uprobes, event,
                      set->is_bulk ? attach_in_bulk(set->kind, set->program, probes, step)
                                   : attach_probe(set->kind, set->program, &probes[i], 0),
                      pid);
        }
    }
    arena_free(&scratch);
}

// An ordinary event on any new address space makes the kernel visit them all.
static void set_breakpoints(TargetUprobes *uprobes) {
    vec_each (event, &uprobes->events) {
        struct perf_event_attr attributes = event_attributes(event);
        attributes.enable_on_exec = false;
        int fd = open_disabled(attributes, 0);
        if (fd >= 0)
            close(fd);
        else
            keep_hold(uprobes, event, fd, 0);
    }
}

// A hold goes at the second sweep after its owner, by when the owner's children have their own.
static void sweep_holds(TargetUprobes *uprobes) {
    size_t kept = 0;
    vec_each (hold, &uprobes->holds) {
        if (hold->is_stale) {
            close(hold->fd);
            continue;
        }
        hold->is_stale = kill(hold->owner, 0) != 0 && errno == ESRCH;
        uprobes->holds.items[kept++] = *hold;
    }
    uprobes->holds.count = kept;
    uprobes->sweep_due = kept + kept / 2 + MIN_HOLDS_TO_SWEEP;
}

// ---- Following

static bool has_original_code(int memory, uint64_t address, const PlanProbe *probe) {
    uint8_t found = 0, original = 0;
    int file = open(probe->path, O_RDONLY | O_CLOEXEC);
    bool is_same = pread(file, &original, 1, (off_t)probe->offset) == 1 &&
                   pread(memory, &found, 1, (off_t)address) == 1 && found == original;
    close(file);
    return is_same;
}

typedef enum { TASK_PROBED, TASK_UNPROBED, TASK_GONE } TaskState;

// Unprobed means that it has the probed code mapped, and no probe in it.
static TaskState examine(const TargetUprobes *uprobes, int pid, int tid) {
    Arena scratch = {0};
    Regions regions = {0};
    int memory = open(arena_printf(&scratch, "/proc/%d/mem", tid), O_RDONLY | O_CLOEXEC);
    bool is_known = memory >= 0 && machine_proc_is_ours() && regions_read(&scratch, tid, &regions);
    bool found = false;
    vec_each (event, &uprobes->events) {
        const PlanProbe *probe = event->set.probes;
        struct stat file;
        if (!reaches(uprobes, event, pid) || stat(probe->path, &file) != 0)
            continue;
        vec_each (region, &regions) {
            uint64_t within = probe->offset - region->offset;
            found |= region->inode == file.st_ino && within < region->end - region->start &&
                     (!uprobes->is_inherited ||
                      has_original_code(memory, region->start + within, probe));
        }
    }
    if (memory >= 0)
        close(memory);
    arena_free(&scratch);
    return !is_known ? TASK_GONE : found ? TASK_UNPROBED : TASK_PROBED;
}

// Returns whether the task ran unprobed. A link, unlike an event, would run its program twice.
static bool follow_with_links(TargetUprobes *uprobes, int pid, int tid) {
    if (vec_any(hold, &uprobes->holds, hold->owner == pid && !hold->is_stale))
        return false;
    link_process(uprobes, pid);
    return uprobes->has_started && examine(uprobes, pid, tid) != TASK_PROBED;
}

static bool follow_with_events(TargetUprobes *uprobes, int pid, int tid, FollowReason reason) {
    if (reason == FOLLOW_FOUND && !table_add(uprobes->arena, &uprobes->found, &tid, sizeof tid))
        return false;
    size_t first_hold = uprobes->holds.count;
    hold_thread(uprobes, pid, tid, reason == FOLLOW_BORN ? tid : pid);
    Arena scratch = {0};
    Pids others = {0};
    if (reason == FOLLOW_JOINED && machine_proc_is_ours())
        others = procfs_threads(&scratch, pid);
    vec_each (other, &others)
        if (*other != tid)
            hold_thread(uprobes, pid, *other, pid);
    arena_free(&scratch);
    TaskState state = uprobes->has_started ? examine(uprobes, pid, tid) : TASK_PROBED;
    for (size_t i = first_hold; i < uprobes->holds.count; i++)
        uprobes->holds.items[i].was_examined = state != TASK_GONE;
    if (state == TASK_UNPROBED)
        set_breakpoints(uprobes);
    return state == TASK_UNPROBED || (state == TASK_GONE && reason == FOLLOW_JOINED);
}

void target_uprobes_follow(TargetUprobes *uprobes, int pid, int tid, FollowReason reason) {
    if (!uprobes || !vec_any(event, &uprobes->events, reaches(uprobes, event, pid)))
        return;
    if (reason == FOLLOW_STRANDED) {
        uprobes->late_count +=
            uprobes->is_inherited &&
            !vec_any(hold, &uprobes->holds, hold->owner == tid && hold->was_examined);
        return;
    }
    uprobes->first_refusal.probe = uprobes->has_started ? NULL : uprobes->first_refusal.probe;
    // A task outside useq's PID namespace has no number by which to name it.
    bool is_late = !pid || (uprobes->is_inherited ? follow_with_events(uprobes, pid, tid, reason)
                                                  : follow_with_links(uprobes, pid, tid));
    uprobes->late_count += is_late || (uprobes->has_started && uprobes->first_refusal.probe);
    if (uprobes->control->wants_forks && uprobes->holds.count >= uprobes->sweep_due)
        sweep_holds(uprobes);
}

static bool report_any_refusal(const TargetUprobes *uprobes) {
    if (uprobes->first_refusal.probe)
        report_attach_error(uprobes->diagnostics, SEVERITY_ERROR, &uprobes->first_refusal, 0);
    return uprobes->first_refusal.probe != NULL;
}

bool target_uprobes_hold_root(TargetUprobes *uprobes) {
    if (uprobes && uprobes->target->pid)
        target_uprobes_follow(uprobes, uprobes->target->pid, uprobes->target->pid, FOLLOW_FOUND);
    return !uprobes || !report_any_refusal(uprobes);
}

bool target_uprobes_start(TargetUprobes *uprobes) {
    if (!uprobes)
        return true;
    // A command has yet to map its program.
    if (uprobes->is_inherited && uprobes->target->kind != TARGET_COMMAND)
        set_breakpoints(uprobes);
    uprobes->has_started = true;
    return !report_any_refusal(uprobes);
}

uint64_t target_uprobes_late_count(const TargetUprobes *uprobes) {
    return uprobes ? uprobes->late_count : 0;
}

// Inherited events are in processes of which useq has not heard.
static size_t count_processes(const TargetUprobes *uprobes, Arena *arena) {
    Table owners = {0};
    vec_each (hold, &uprobes->holds)
        table_add(arena, &owners, &hold->owner, sizeof hold->owner);
    int root = machine_proc_is_ours() ? uprobes->target->pid : 0;
    size_t family = root ? procfs_family(arena, root).count : 0;
    return owners.count > family ? owners.count : family;
}

// As each process loses its event, the kernel locks every process that maps the file, and searches
// all the events for each: minutes, for two thousand. It does none of that while an event for the
// whole machine is open. That one has no program, but the kernel's own return probe would still
// change others' stacks.
static Descriptors open_for_whole_machine(const TargetUprobes *uprobes, Arena *arena) {
    Descriptors opened = {0};
    vec_each (event, &uprobes->events) {
        struct perf_event_attr attributes = {
            .type = PERF_TYPE_TRACEPOINT, .config = (uint64_t)event->id, .disabled = true};
        int fd =
            event->set.kind == ATTACH_UPROBE ? open_perf_event(attributes, -1, sched_getcpu()) : -1;
        if (fd >= 0)
            vec_push(arena, &opened, fd);
    }
    return opened;
}

void target_uprobes_close(TargetUprobes *uprobes) {
    if (!uprobes)
        return;
    Arena arena = {0};
    Descriptors everywhere = {0};
    if (uprobes->is_inherited && count_processes(uprobes, &arena) > MAX_CLOSED_SINGLY) {
        close_together(&uprobes->links);
        uprobes->links.count = 0;
        everywhere = open_for_whole_machine(uprobes, &arena);
    }
    vec_each (hold, &uprobes->holds)
        vec_push(uprobes->arena, &uprobes->links, hold->fd);
    close_together(&uprobes->links);
    close_together(&everywhere);
    arena_free(&arena);
    if (uprobes->is_inherited)
        uprobe_events_close(&uprobes->definitions);
}
