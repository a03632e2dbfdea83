#include "cli/why/census.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/clock.h"
#include "runtime/counters/cpu.h"
#include "runtime/counters/disks.h"

// One census.
typedef struct {
    Census *census;
    Arena scratch;
    double seconds; // since the last, or 0 if they do not count
} Pass;

Numbers numbers_in(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *path = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return list_tasks(arena, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

Subject *census_find(const Census *census, int pid) {
    return table_find(&census->by_pid, &pid, sizeof pid);
}

Subject *census_add(Census *census, int pid, const char *comm) {
    Subject *subject = arena_new(census->arena, Subject);
    *subject = (Subject){.pid = pid, .comm = comm, .cgroups = ""};
    *table_slot(census->arena, &census->by_pid, &subject->pid, sizeof pid) = subject;
    vec_push(census->arena, &census->subjects, subject);
    return subject;
}

static double advance(const Pass *pass, double *last, double now) {
    double increase = pass->seconds > 0 && now > *last ? now - *last : 0;
    *last = isnan(now) ? *last : now;
    return increase;
}

static void count_thread(Pass *pass, Subject *subject, int tid) {
    Census *census = pass->census;
    TaskSchedule schedule = parse_task_schedule(
        counter_file(&census->files, "/proc/%d/task/%d/schedstat", subject->pid, tid));
    double running = schedule.running / NANOSECONDS_PER_SECOND;
    double waiting = schedule.queued / NANOSECONDS_PER_SECOND;
    // Not every kernel is built with that file.
    if (isnan(running)) {
        TaskStat stat =
            parse_task_stat(&pass->scratch, counter_file(&census->files, "/proc/%d/task/%d/stat",
                                                         subject->pid, tid));
        running = stat.user + stat.system;
    }
    Thread *thread = table_find(&subject->threads, &tid, sizeof tid);
    if (!thread) {
        thread = arena_new(census->arena, Thread);
        thread->tid = tid;
        *table_slot(census->arena, &subject->threads, &thread->tid, sizeof tid) = thread;
    }
    waiting = advance(pass, &thread->last_waiting, waiting);
    subject->done[WORK_WAITING] += waiting;
    thread->waiting += waiting;
    thread->running += advance(pass, &thread->last_running, running);
    thread->seconds += pass->seconds;
    if (thread->running > (subject->hottest ? subject->hottest->running : 0))
        subject->hottest = thread;
}

static void count_work(const Pass *pass, Subject *subject, Work work, double now) {
    subject->done[work] += advance(pass, &subject->last[work], now);
}

static const char *kept(Census *census, const char *old, const char *text) {
    return equal(old, text) ? old : arena_strdup(census->arena, text);
}

static void count_user_process(Pass *pass, Subject *subject) {
    static const char *const labels[WORK_COUNT] = {
        [WORK_READS] = "syscr",          [WORK_WRITES] = "syscw",
        [WORK_BYTES_READ] = "rchar",     [WORK_BYTES_WRITTEN] = "wchar",
        [WORK_DISK_READ] = "read_bytes", [WORK_DISK_WRITTEN] = "write_bytes"};
    Census *census = pass->census;
    const char *text = counter_file(&census->files, "/proc/%d/io", subject->pid);
    for (Work work = WORK_READS; work < WORK_COUNT; work++)
        count_work(pass, subject, work, labelled_number(text, labels[work]));
    if (subject->is_zombie)
        return;
    text = counter_file(&census->files, "/proc/%d/cgroup", subject->pid);
    if (text)
        subject->cgroups = kept(census, subject->cgroups,
                                cgroup_memberships(&pass->scratch, &census->cgroup_roots, text));
    // Unlike the namespace's own link, anyone may look at this.
    struct stat status;
    if (stat(arena_printf(&pass->scratch, "/proc/%d/net/snmp", subject->pid), &status) == 0)
        subject->network = status.st_ino;
}

static void count_process(Pass *pass, int pid) {
    Census *census = pass->census;
    TaskStat stat =
        parse_task_stat(&pass->scratch, counter_file(&census->files, "/proc/%d/stat", pid));
    if (!stat.name || isnan(stat.parent))
        return;
    Subject *subject = census_find(census, pid);
    if (!subject || (subject->born > 0 && subject->born != stat.start))
        subject = census_add(census, pid, "");
    subject->comm = kept(census, subject->comm, stat.name);
    subject->born = stat.start;
    subject->parent = (int)stat.parent;
    subject->is_kernel = stat.is_kernel;
    subject->is_ours =
        pid == getpid() || (subject->parent == getpid() && pid != census->target->pid);
    subject->is_present = true;
    subject->is_zombie = stat.state == 'Z' && stat.threads <= 1;
    subject->nice = stat.nice;
    subject->thread_count = fmax(subject->thread_count, stat.threads);
    subject->rss = fmax(subject->rss, stat.resident);
    count_work(pass, subject, WORK_USER, stat.user);
    count_work(pass, subject, WORK_SYSTEM, stat.system);
    count_work(pass, subject, WORK_OF_CHILDREN, stat.children);
    count_work(pass, subject, WORK_OF_CHILDREN_SYSTEM, stat.children_system);
    count_work(pass, subject, WORK_MAJOR_FAULTS, stat.major_faults);
    if (!subject->is_kernel)
        count_user_process(pass, subject);
    // Most of a machine's processes are the kernel's, and idle.
    if (subject->is_kernel && stat.system == 0)
        return;
    if (stat.threads <= 1) {
        count_thread(pass, subject, pid);
        return;
    }
    Numbers tids = numbers_in(&pass->scratch, "/proc/%d/task", pid);
    vec_each (tid, &tids)
        count_thread(pass, subject, *tid);
}

// A process stays the target's when its parent has gone.
static void mark_targets(Census *census) {
    const Target *target = census->target;
    for (bool has_grown = target->kind != TARGET_NONE; has_grown;) {
        has_grown = false;
        vec_each (each, &census->subjects) {
            Subject *subject = *each;
            const Subject *parent = census_find(census, subject->parent);
            if (subject->is_target || subject->is_ours)
                continue;
            subject->is_target = target->kind == TARGET_CGROUP
                                     ? subject_is_in_cgroup(subject, target->cgroup_path)
                                     : subject->pid == target->pid || (parent && parent->is_target);
            has_grown |= subject->is_target;
        }
    }
}

static void count_machine(Pass *pass) {
    Census *census = pass->census;
    ProcStat stat = parse_proc_stat(&pass->scratch, counter_file(&census->files, "/proc/stat"));
    census->forks += advance(pass, &census->last_forks, stat.forks);
    DiskStats disks =
        parse_diskstats(&pass->scratch, counter_file(&census->files, "/proc/diskstats"));
    double requests = 0;
    vec_each (disk, &disks)
        requests += disk->fields[DISK_READS] + disk->fields[DISK_WRITES];
    census->requests += advance(pass, &census->last_requests, requests);
}

// While one of our threads runs, at most one more of the others' is kept waiting.
static double own_share_of_waits(const Census *census) {
    double own = 0, waits = 0;
    vec_each (each, &census->subjects) {
        const double *done = (*each)->done;
        own += (*each)->is_ours ? done[WORK_USER] + done[WORK_SYSTEM] : 0;
        waits += (*each)->is_ours ? 0 : done[WORK_WAITING];
    }
    return own < waits ? own / waits : 1;
}

void census_take(Census *census, bool counts) {
    uint64_t now = clock_now();
    Pass pass = {census,
                 .seconds = counts ? (double)(now - census->taken_at) / NANOSECONDS_PER_SECOND : 0};
    if (!census->taken_at)
        census->cgroup_roots = cgroup_roots(census->arena);
    census->taken_at = now;
    census->seconds += pass.seconds;
    vec_each (subject, &census->subjects)
        (*subject)->is_present = false;
    count_machine(&pass);
    Numbers pids = numbers_in(&pass.scratch, "/proc");
    vec_each (pid, &pids)
        count_process(&pass, *pid);
    mark_targets(census);
    census->own_share_of_waits = own_share_of_waits(census);
    arena_free(&pass.scratch);
}

double subject_rate(const Census *census, const Subject *subject, Work work) {
    return census->seconds > 0 ? subject->done[work] / census->seconds : 0;
}

double subject_cpu(const Census *census, const Subject *subject) {
    return subject_rate(census, subject, WORK_USER) + subject_rate(census, subject, WORK_SYSTEM);
}

// A line is "ID:CONTROLLERS:PATH".
static const char *path_on(const char *line) {
    const char *colon = strchr(line, ':');
    colon = colon ? strchr(colon + 1, ':') : NULL;
    return colon ? colon + 1 : "";
}

bool subject_is_in_cgroup(const Subject *subject, const char *path) {
    size_t length = equal(path, "/") ? 0 : strlen(path);
    for (const char *line = subject->cgroups; line && *line; line = next_line(line))
        if (!strncmp(path_on(line), path, length) && strchr("/\n", path_on(line)[length]))
            return true;
    return false;
}

const char *subject_cgroup(Arena *arena, const Subject *subject) {
    const char *path = after_label(subject->cgroups, "0:");
    path = path ? strchr(path, '/') : NULL;
    return path && strcspn(path, "\n") > 1 ? arena_strndup(arena, path, strcspn(path, "\n")) : NULL;
}

bool subjects_are_alike(const Subject *left, const Subject *right) {
    return left->parent == right->parent && equal(left->comm, right->comm) &&
           equal(left->cgroups, right->cgroups);
}
