#include "tools/why/process_table.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/proc/cpu.h"
#include "host/proc/disks.h"

// One scan of /proc.
typedef struct {
    ProcessTable *processes;
    Arena scratch;
    double seconds; // since the last, or 0 if they do not count
} ProcessScan;

Process *process_table_find(const ProcessTable *processes, int pid) {
    return table_find(&processes->by_pid, &pid, sizeof pid);
}

Process *process_table_add(ProcessTable *processes, int pid, const char *comm) {
    Process *process = arena_new(processes->arena, Process);
    *process = (Process){.pid = pid, .comm = comm, .cgroups = ""};
    *table_slot(processes->arena, &processes->by_pid, &process->pid, sizeof pid) = process;
    vec_push(processes->arena, &processes->all, process);
    return process;
}

void process_table_add_dependency(ProcessTable *processes, int pid) {
    Process *process = process_table_find(processes, pid);
    process = process ? process : process_table_add(processes, pid, "");
    process->is_dependency = !process->is_target && !process->is_ours;
}

static double advance(const ProcessScan *pass, double *last, double now) {
    double increase = pass->seconds > 0 && now > *last ? now - *last : 0;
    *last = isnan(now) ? *last : now;
    return increase;
}

static void count_thread(ProcessScan *pass, Process *process, int tid) {
    ProcessTable *processes = pass->processes;
    TaskSchedule schedule = parse_task_schedule(
        counter_file(&processes->files, "/proc/%d/task/%d/schedstat", process->pid, tid));
    double running = schedule.running / NANOSECONDS_PER_SECOND;
    double waiting = schedule.queued / NANOSECONDS_PER_SECOND;
    // Not every kernel is built with that file.
    if (isnan(running)) {
        TaskStat stat =
            parse_task_stat(&pass->scratch, counter_file(&processes->files, "/proc/%d/task/%d/stat",
                                                         process->pid, tid));
        running = stat.user + stat.system;
    }
    Thread *thread = table_find(&process->threads, &tid, sizeof tid);
    if (!thread) {
        thread = arena_new(processes->arena, Thread);
        thread->tid = tid;
        *table_slot(processes->arena, &process->threads, &thread->tid, sizeof tid) = thread;
    }
    waiting = advance(pass, &thread->last_waiting, waiting);
    process->done[WORK_WAITING] += waiting;
    thread->waiting += waiting;
    thread->running += advance(pass, &thread->last_running, running);
    thread->seconds += pass->seconds;
    if (thread->running > (process->hottest ? process->hottest->running : 0))
        process->hottest = thread;
}

static void count_work(const ProcessScan *pass, Process *process, Work work, double now) {
    process->done[work] += advance(pass, &process->last[work], now);
}

static const char *kept(ProcessTable *processes, const char *old, const char *text) {
    return equal(old, text) ? old : arena_strdup(processes->arena, text);
}

static void count_user_process(ProcessScan *pass, Process *process) {
    static const char *const labels[WORK_COUNT] = {
        [WORK_READS] = "syscr",          [WORK_WRITES] = "syscw",
        [WORK_BYTES_READ] = "rchar",     [WORK_BYTES_WRITTEN] = "wchar",
        [WORK_DISK_READ] = "read_bytes", [WORK_DISK_WRITTEN] = "write_bytes"};
    ProcessTable *processes = pass->processes;
    const char *text = counter_file(&processes->files, "/proc/%d/io", process->pid);
    for (Work work = WORK_READS; work < WORK_COUNT; work++)
        count_work(pass, process, work, labelled_number(text, labels[work]));
    if (process->is_zombie)
        return;
    text = cgroup_memberships(&pass->scratch, &processes->files, &processes->cgroup_roots,
                              process->pid);
    if (*text)
        process->cgroups = kept(processes, process->cgroups, text);
    // Unlike the namespace's own link, anyone may look at this.
    struct stat status;
    if (stat(arena_printf(&pass->scratch, "/proc/%d/net/snmp", process->pid), &status) == 0)
        process->network = status.st_ino;
}

// Linux 6.2 gives their number as the folder's size. Listing it costs too much to do for all.
static double count_descriptors(ProcessScan *pass, const Process *process) {
    struct stat status;
    if (stat(arena_printf(&pass->scratch, "/proc/%d/fd", process->pid), &status) == 0 &&
        status.st_size)
        return (double)status.st_size;
    if (!process->is_target && !process->is_dependency)
        return NAN;
    Pids numbers = list_tasks(&pass->scratch,
                              counter_folder(&pass->processes->files, "/proc/%d/fd", process->pid));
    return numbers.count ? (double)numbers.count : NAN;
}

// Files and shared memory are resident too, but are not the process's to free.
static void count_holdings(ProcessScan *pass, Process *process, const TaskStat *stat) {
    enum { RESIDENT = 1, SHARED = 2 };
    ProcessTable *processes = pass->processes;
    const char *pages = counter_file(&processes->files, "/proc/%d/statm", process->pid);
    double memory = (nth_number(pages, RESIDENT) - nth_number(pages, SHARED)) * getpagesize();
    const double values[HOLDING_COUNT] = {memory, count_descriptors(pass, process), stat->threads};
    for (Holding holding = 0; holding < HOLDING_COUNT; holding++)
        growth_add(&process->growth[holding], processes->arena,
                   (double)processes->scanned_at / NANOSECONDS_PER_SECOND, values[holding]);
}

// The recorder that starts a diagnosis is useq too, and so are its tracers. A child with another
// name is the command of -c, or was started by the shell that useq replaced.
static bool is_ours(const ProcessTable *processes, const Process *process) {
    const Process *parent = process_table_find(processes, process->parent);
    return process->pid != processes->target->command_pid &&
           equal(process->comm, processes->own_name) &&
           (process->pid == processes->own_pid || process->pid == getppid() ||
            process->parent == processes->own_pid || (parent && parent->is_ours));
}

static void count_process(ProcessScan *pass, int pid) {
    ProcessTable *processes = pass->processes;
    TaskStat stat =
        parse_task_stat(&pass->scratch, counter_file(&processes->files, "/proc/%d/stat", pid));
    if (!stat.name || isnan(stat.parent))
        return;
    Process *process = process_table_find(processes, pid);
    if (!process || (process->born > 0 && process->born != stat.start))
        process = process_table_add(processes, pid, "");
    process->comm = kept(processes, process->comm, stat.name);
    process->born = stat.start;
    process->parent = (int)stat.parent;
    process->is_kernel = stat.is_kernel;
    process->is_ours = is_ours(processes, process);
    process->is_present = true;
    process->is_zombie = stat.state == 'Z' && stat.threads <= 1;
    process->is_stopped = stat.state == 'T' || stat.state == 't';
    process->nice = stat.nice;
    process->thread_count = fmax(process->thread_count, stat.threads);
    process->rss = fmax(process->rss, stat.resident);
    count_work(pass, process, WORK_USER, stat.user);
    count_work(pass, process, WORK_SYSTEM, stat.system);
    count_work(pass, process, WORK_OF_CHILDREN, stat.children);
    count_work(pass, process, WORK_OF_CHILDREN_SYSTEM, stat.children_system);
    count_work(pass, process, WORK_MAJOR_FAULTS, stat.major_faults);
    if (!process->is_kernel)
        count_user_process(pass, process);
    if (!process->is_kernel && !process->is_zombie)
        count_holdings(pass, process, &stat);
    // Most of a machine's processes are the kernel's, and idle.
    if (process->is_kernel && stat.system == 0)
        return;
    if (stat.threads <= 1) {
        count_thread(pass, process, pid);
        return;
    }
    Pids tids = procfs_threads(&pass->scratch, pid);
    vec_each (tid, &tids)
        count_thread(pass, process, *tid);
}

// Naming it now keeps the name of a container that ends before the run does.
static bool is_in_target_group(ProcessScan *pass, const Process *process) {
    const ProcessTable *processes = pass->processes;
    const Target *target = processes->target;
    const char *path = cgroup_path_in(&pass->scratch, process->cgroups, NULL);
    const NamedGroup *group = directory_at(processes->directory, path);
    if (!group && *path)
        group = directory_add(processes->directory, path, 0);
    if (target->kind == TARGET_CGROUP)
        return process_is_in_cgroup(process, target->cgroup_path);
    return group &&
           vec_any(name, &target->groups, directory_matches(processes->directory, group, name));
}

// A process stays the target's when its parent has gone.
static void mark_targets(ProcessScan *pass) {
    ProcessTable *processes = pass->processes;
    const Target *target = processes->target;
    for (bool has_grown = target->kind != TARGET_NONE; has_grown;) {
        has_grown = false;
        vec_each (each, &processes->all) {
            Process *process = *each;
            const Process *parent = process_table_find(processes, process->parent);
            if (process->is_in_family || process->is_ours)
                continue;
            process->is_in_family = (target->pid && process->pid == target->pid) ||
                                    vec_has(&target->pids, process->pid) ||
                                    (parent && parent->is_in_family);
            process->is_target |= process->is_in_family;
            has_grown |= process->is_in_family;
        }
    }
    vec_each (process, &processes->all) {
        const Process *parent = process_table_find(processes, (*process)->parent);
        (*process)->is_dependency |= parent && parent->is_dependency && !(*process)->is_target &&
                                     equal(parent->comm, (*process)->comm);
    }
    if (target->groups.count)
        directory_list(processes->directory, &pass->scratch);
    vec_each (process, &processes->all)
        if ((*process)->is_present && !(*process)->is_ours)
            (*process)->is_target |= is_in_target_group(pass, *process);
}

static void count_machine(ProcessScan *pass) {
    ProcessTable *processes = pass->processes;
    ProcStat stat = parse_proc_stat(&pass->scratch, counter_file(&processes->files, "/proc/stat"));
    processes->forks += advance(pass, &processes->last_forks, stat.forks);
    CpuTimes times = cpu_times_sum(stat.cpus.items, stat.cpus.count);
    double idle_ticks = times.ticks[CPU_IDLE] + times.ticks[CPU_IOWAIT];
    processes->idle +=
        advance(pass, &processes->last_idle, idle_ticks / (double)sysconf(_SC_CLK_TCK));
    DiskStats disks =
        parse_diskstats(&pass->scratch, counter_file(&processes->files, "/proc/diskstats"));
    double requests = 0;
    vec_each (disk, &disks)
        requests += disk->fields[DISK_READS] + disk->fields[DISK_WRITES];
    processes->requests += advance(pass, &processes->last_requests, requests);
}

// While one of our threads runs, at most one more of the others' is kept waiting.
static double own_share_of_waits(const ProcessTable *processes) {
    double own = 0, waits = 0;
    vec_each (each, &processes->all) {
        const double *done = (*each)->done;
        own += (*each)->is_ours ? done[WORK_USER] + done[WORK_SYSTEM] : 0;
        waits += (*each)->is_ours ? 0 : done[WORK_WAITING];
    }
    return own < waits ? own / waits : 1;
}

void process_table_scan(ProcessTable *processes, bool counts) {
    uint64_t now = clock_now();
    ProcessScan pass = {processes, .seconds = counts ? (double)(now - processes->scanned_at) /
                                                           NANOSECONDS_PER_SECOND
                                                     : 0};
    if (!processes->scanned_at) {
        prctl(PR_GET_NAME, processes->own_name);
        processes->cgroup_roots = cgroup_roots(processes->arena);
        processes->directory = directory_open(processes->arena, NULL);
    }
    processes->scanned_at = now;
    processes->seconds += pass.seconds;
    vec_each (process, &processes->all)
        (*process)->is_present = false;
    count_machine(&pass);
    Pids pids = procfs_processes(&pass.scratch);
    vec_each (pid, &pids)
        count_process(&pass, *pid);
    mark_targets(&pass);
    processes->own_share_of_waits = own_share_of_waits(processes);
    arena_free(&pass.scratch);
}

double process_rate(const ProcessTable *processes, const Process *process, Work work) {
    return processes->seconds > 0 ? process->done[work] / processes->seconds : 0;
}

double process_cpu(const ProcessTable *processes, const Process *process) {
    return process_rate(processes, process, WORK_USER) +
           process_rate(processes, process, WORK_SYSTEM);
}

bool process_is_in_cgroup(const Process *process, const char *path) {
    return cgroup_contains(path, process->cgroups);
}

const char *process_cgroup(Arena *arena, const Process *process) {
    const char *path = cgroup_path_in(arena, process->cgroups, NULL);
    return strlen(path) > 1 ? path : NULL;
}

bool processes_are_alike(const Process *left, const Process *right) {
    return left->parent == right->parent && equal(left->comm, right->comm) &&
           equal(left->cgroups, right->cgroups);
}
