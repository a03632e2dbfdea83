#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/proc/cpu.h"
#include "host/proc/network.h"
#include "runtime/use/resource.h"

#define GROUP_TASKS "tasks in "
// As the kernel writes it for open files.
#define NO_LIMIT 0x1p63

enum { REFUSALS, USED, LIMIT, PID, UNSEEN, FIGURE_COUNT };

static const FigureKind kinds[FIGURE_COUNT] = {FIGURE_COUNTER_32, FIGURE_GAUGE, FIGURE_GAUGE,
                                               FIGURE_GAUGE, FIGURE_GAUGE};

// A process with fewer descriptors is near no limit but one that it chose, as sandboxes do. And
// listing more than the most would cost more than the rest of a sample.
enum { MIN_DESCRIPTORS = 8, MAX_DESCRIPTORS_LISTED = 100000 };

static Instance *observe(Watch *watch, const char *name, double used, double limit,
                         double refusals) {
    return watch_observe(watch, name, (double[FIGURE_COUNT]){refusals, used, limit, NAN, NAN});
}

static double number_at(CounterFiles *files, const char *path) {
    return nth_number(counter_file(files, "%s", path), 0);
}

// Since Linux 6.2 the folder's size is the count, and anyone may see it.
static double count_descriptors(CounterFiles *files, int proc, const char *pid, bool has_sizes,
                                size_t *listed) {
    char path[NAME_MAX + sizeof "/fd"];
    stpcpy(stpcpy(path, pid), "/fd");
    struct stat status;
    if (has_sizes && !files->saved)
        return fstatat(proc, path, &status, 0) == 0 ? (double)status.st_size : 0;
    int fd = openat(proc, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fdopendir(fd);
    if (!folder) {
        close(fd);
        return NAN;
    }
    double count = 0;
    for (const struct dirent *entry; *listed < MAX_DESCRIPTORS_LISTED && (entry = readdir(folder));
         ++*listed)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return *listed < MAX_DESCRIPTORS_LISTED ? count : NAN;
}

// Of the process that is nearest to its limit.
static void read_descriptors(Watch *watch) {
    CounterFiles *files = &watch->sampler->files;
    const Instance *known = watch_find(watch, "descriptors");
    if (known && watch->sampler->repeats_survey) {
        double figures[FIGURE_COUNT];
        memcpy(figures, known->latest, sizeof figures);
        watch_observe(watch, "descriptors", figures);
        return;
    }
    int fd = counter_folder(files, "/proc");
    DIR *proc = fdopendir(fd);
    if (!proc) {
        close(fd);
        return;
    }
    struct stat own;
    bool has_sizes = fstatat(fd, "self/fd", &own, 0) == 0 && own.st_size > 0;
    double worst[FIGURE_COUNT] = {NAN, NAN, NAN, NAN, 0};
    size_t listed = 0;
    bool kept_open = files->keeps_open;
    files->keeps_open = false;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        if (!isdigit((unsigned char)entry->d_name[0]))
            continue;
        double count = count_descriptors(files, fd, entry->d_name, has_sizes, &listed);
        worst[UNSEEN] += isnan(count);
        if (!(count >= MIN_DESCRIPTORS || (count > 0 && isnan(worst[USED]))))
            continue;
        double limit = labelled_number(counter_file(files, "/proc/%s/limits", entry->d_name),
                                       "Max open files");
        // One that has more than its limit lowered it on purpose.
        if (limit >= MIN_DESCRIPTORS && count <= limit &&
            !(count / limit <= worst[USED] / worst[LIMIT])) {
            worst[USED] = count;
            worst[LIMIT] = limit;
            worst[PID] = nth_number(entry->d_name, 0);
        }
    }
    files->keeps_open = kept_open;
    closedir(proc);
    watch_observe(watch, "descriptors", worst);
}

static void read_conntrack(Watch *watch) {
    CounterFiles *files = &watch->sampler->files;
    double used = number_at(files, "/proc/sys/net/netfilter/nf_conntrack_count");
    if (isnan(used))
        return;
    double limit = number_at(files, "/proc/sys/net/netfilter/nf_conntrack_max");
    limit = limit == 0 ? NO_LIMIT : limit;
    // `drop` also counts packets that lost a race to make the same entry, as `insert_failed` does.
    const char *stat = counter_file(files, "/proc/net/stat/nf_conntrack");
    observe(watch, "conntrack", used, limit,
            fmod(parse_per_cpu_counter(stat, "drop") + parse_per_cpu_counter(stat, "early_drop"),
                 0x1p32));
}

static void read_group_tasks(Watch *watch, const CgroupReader *reader, bool is_due) {
    const char *name =
        arena_printf(&watch->sampler->scratch, GROUP_TASKS "%s", reader->group->path);
    const Instance *known = watch_find(watch, name);
    bool could_rest = known && !is_due;
    double limit = could_rest ? known->latest[LIMIT]
                              : nth_number(cgroup_file(reader, CONTROLLER_PIDS, "pids.max"), 0);
    double used = could_rest ? known->latest[USED] : NAN;
    double refusals = could_rest ? known->latest[REFUSALS] : NAN;
    // Until it is due, a group with room to spare is left alone. A first sample is only where the
    // counter starts from.
    if (!isnan(limit) && (is_due || (known && !(used < limit / 2))))
        used = nth_number(cgroup_file(reader, CONTROLLER_PIDS, "pids.current"), 0);
    if (!isnan(limit) && !(could_rest && used < limit / 2))
        refusals = labelled_number(cgroup_file(reader, CONTROLLER_PIDS, "pids.events"), "max");
    observe(watch, name, used, limit, refusals)->is_part = isnan(limit);
}

static void read_limits(Watch *watch) {
    Sampler *sampler = watch->sampler;
    CounterFiles *files = &sampler->files;
    read_descriptors(watch);
    const char *text = counter_file(files, "/proc/sys/fs/file-nr");
    observe(watch, "files", nth_number(text, 0), nth_number(text, 2), NAN);
    double max_tasks = fmin(number_at(files, "/proc/sys/kernel/pid_max"),
                            number_at(files, "/proc/sys/kernel/threads-max"));
    observe(watch, "tasks", parse_loadavg(counter_file(files, "/proc/loadavg")).tasks, max_tasks,
            NAN);
    read_conntrack(watch);
    const CgroupTree *tree = sampler_cgroups(sampler);
    for (size_t i = 0; i < tree->groups.count; i++) {
        CgroupReader reader = {files, tree, tree->groups.items[i]};
        read_group_tasks(watch, &reader, cgroup_is_due(tree, i, sampler->now));
    }
}

static Measures measure(const Instance *instance, const Stretch *stretch) {
    double share = at_most_all(instance->latest[USED] / instance->latest[LIMIT]);
    return (Measures){share, isnan(share) ? NAN : (double)reaches(share, THRESHOLD_FULL),
                      count_of(stretch, REFUSALS)};
}

static const char *name_process(Judgement *judgement, double pid) {
    const char *comm = counter_file(&judgement->watch->sampler->files, "/proc/%.0f/comm", pid);
    judgement_note(judgement, "pid", UNIT_NONE, pid);
    judgement->target_flags = arena_printf(judgement->arena, "-p %.0f", pid);
    return comm ? arena_printf(judgement->arena, " in PID %.0f (%.*s)", pid,
                               (int)(strlen(comm) - ends_with(comm, "\n")), comm)
                : arena_printf(judgement->arena, " in PID %.0f", pid);
}

static void judge_refusals(Judgement *judgement, Lead lead) {
    const UseRow *row = &judgement->row;
    bool had_room = !reaches(row->utilization.peak, THRESHOLD_BUSY);
    if (had_room && lead == LEAD_CONNTRACK) {
        judgement_say(judgement, "%.0f dropped in races, and not for want of room", row->errors);
        return;
    }
    judgement_find(judgement, VERDICT_ERRORS, had_room ? LEAD_TASKS_REFUSED : lead);
    judgement_say(judgement, "refusals: %.0f", row->errors);
    // Linux 6.1 counts a refusal in the group that forked, and 6.12 in every group from the one
    // that is full to the top.
    if (had_room)
        judgement_say(judgement, "it was full only for a moment, or a group above or below it is");
}

static void judge(Judgement *judgement) {
    const char *name = judgement->instance->name;
    const double *latest = judgement->instance->latest;
    const UseRow *row = &judgement->row;
    const char *used = judgement_note(judgement, "used", UNIT_NONE, latest[USED]);
    const char *limit = judgement_note(judgement, "limit", UNIT_NONE, latest[LIMIT]);
    if (isnan(row->utilization.mean))
        judgement_say(judgement, "cannot be read");
    else if (latest[LIMIT] >= NO_LIMIT)
        judgement_say(judgement, "%s, with no limit", used);
    else
        judgement_say(judgement, "%s of %s%s", used, limit,
                      isnan(latest[PID]) ? "" : name_process(judgement, latest[PID]));
    if (latest[UNSEEN] > 0)
        judgement_say(judgement, "processes not seen: %.0f", latest[UNSEEN]);
    Lead lead = equal(name, "conntrack")     ? LEAD_CONNTRACK
                : starts_with(name, "tasks") ? LEAD_TASKS
                                             : LEAD_DESCRIPTORS;
    if (row->saturation.mean > 0)
        judgement_find(judgement, VERDICT_SATURATED, lead);
    if (row->errors > 0)
        judge_refusals(judgement, lead);
    if (judgement->lead != LEAD_NONE && starts_with(name, GROUP_TASKS))
        judgement->target_flags =
            cgroup_flags(judgement->arena, sampler_cgroups(judgement->watch->sampler),
                         CONTROLLER_PIDS, name + strlen(GROUP_TASKS));
}

const ResourceRecord limits_record = {
    kinds,          FIGURE_COUNT, NANOSECONDS_PER_SECOND, THRESHOLD_BUSY,
    THRESHOLD_FULL, read_limits,  .measure = measure,     judge};
