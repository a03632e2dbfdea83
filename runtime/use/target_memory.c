// The target's own row of `memory`: what it holds, against the limits that apply to it.
#include <unistd.h>

#include "host/proc/memory.h"
#include "host/proc/processes.h"
#include "runtime/use/resource.h"

enum {
    STALLED,
    OOM_KILLS,
    RESIDENT,
    SWAPPED,
    PROCESSES,
    GROUP_USED,
    GROUP_LIMIT,
    TOTAL,
    MAPPED, // by the process that is nearest a limit of its own, as that limit counts it
    MAPPED_LIMIT,
    FIGURE_COUNT
};

static const FigureKind kinds[FIGURE_COUNT] = {[RESIDENT] = FIGURE_GAUGE,
                                               FIGURE_GAUGE,
                                               FIGURE_GAUGE,
                                               FIGURE_GAUGE,
                                               FIGURE_GAUGE,
                                               FIGURE_GAUGE,
                                               FIGURE_GAUGE,
                                               FIGURE_GAUGE};

static double bytes_in(const char *text, const char *label) {
    return labelled_number(text, label) * 1024;
}

static void note_limit(double *figures, double mapped, double limit) {
    if (limit > 0 && !(mapped / limit <= figures[MAPPED] / figures[MAPPED_LIMIT])) {
        figures[MAPPED] = mapped;
        figures[MAPPED_LIMIT] = limit;
    }
}

// A page counts in each process that maps it. A server's workers map the same files, so only the
// largest share of those counts, and the other kinds cannot come to more than the machine has.
static void read_processes(Sampler *sampler, double *figures) {
    Pids family = sampler_target_processes(sampler);
    double anonymous = 0, files = 0, shared = 0;
    figures[PROCESSES] = figures[SWAPPED] = 0;
    vec_each (pid, &family) {
        const char *status = counter_file(&sampler->files, "/proc/%d/status", *pid);
        double size = bytes_in(status, "VmSize"), data = bytes_in(status, "VmData");
        if (isnan(size) || *pid == getpid())
            continue;
        figures[PROCESSES]++;
        figures[SWAPPED] += bytes_in(status, "VmSwap");
        anonymous += bytes_in(status, "RssAnon");
        files = fmax(files, bytes_in(status, "RssFile"));
        shared += bytes_in(status, "RssShmem");
        const char *limits = counter_file(&sampler->files, "/proc/%d/limits", *pid);
        note_limit(figures, size, labelled_number(limits, "Max address space"));
        note_limit(figures, data, labelled_number(limits, "Max data size"));
    }
    if (figures[PROCESSES] > 1) {
        const char *machine = counter_file(&sampler->files, "/proc/meminfo");
        anonymous = fmin(anonymous, bytes_in(machine, "AnonPages"));
        shared = fmin(shared, bytes_in(machine, "Shmem"));
    }
    figures[RESIDENT] = figures[PROCESSES] > 0 ? anonymous + files + shared : NAN;
}

static void read_target(Watch *watch) {
    Sampler *sampler = watch->sampler;
    TargetGroups groups = cgroups_of_target(sampler);
    double figures[FIGURE_COUNT] = {
        [STALLED] = groups.stalled,
        [OOM_KILLS] = groups.oom_kills,
        [RESIDENT] = groups.resident,
        [SWAPPED] = NAN,
        [PROCESSES] = NAN,
        [GROUP_USED] = groups.used,
        [GROUP_LIMIT] = groups.limit,
        [TOTAL] = parse_meminfo(counter_file(&sampler->files, "/proc/meminfo")).total,
        [MAPPED] = NAN,
        [MAPPED_LIMIT] = NAN};
    if (sampler->target.kind != TARGET_CGROUP)
        read_processes(sampler, figures);
    // A target that has ended keeps its last figures.
    if (figures[PROCESSES] != 0 || !watch->instances.count)
        watch_observe(watch, "target", figures);
}

static Measures measure(const Instance *instance, const Stretch *stretch) {
    const double *latest = instance->latest;
    double of_limits = fmax(mean_of(stretch, GROUP_USED) / latest[GROUP_LIMIT],
                            mean_of(stretch, MAPPED) / latest[MAPPED_LIMIT]);
    return (Measures){fmax(mean_of(stretch, RESIDENT) / latest[TOTAL], of_limits),
                      at_most_all(mean_of(stretch, STALLED)), count_of(stretch, OOM_KILLS)};
}

static void judge(Judgement *judgement) {
    const double *latest = judgement->instance->latest;
    const char *resident = judgement_note(judgement, "resident", UNIT_SIZE, latest[RESIDENT]);
    const char *swapped = judgement_note(judgement, "swapped", UNIT_SIZE, latest[SWAPPED]);
    const char *mapped = judgement_note(judgement, "mapped", UNIT_SIZE, latest[MAPPED]);
    const char *most = judgement_note(judgement, "mapped_limit", UNIT_SIZE, latest[MAPPED_LIMIT]);
    judgement_note(judgement, "memory_limit", UNIT_SIZE, latest[GROUP_LIMIT]);
    judgement_note(judgement, "processes", UNIT_NONE, latest[PROCESSES]);
    if (isnan(latest[RESIDENT]))
        judgement_say(judgement, "its memory cannot be read");
    else if (latest[PROCESSES] > 1)
        judgement_say(judgement, "%s resident in %.0f processes", resident, latest[PROCESSES]);
    else
        judgement_say(judgement, "%s resident", resident);
    if (latest[SWAPPED] > 0)
        judgement_say(judgement, "%s swapped out", swapped);
    if (!isnan(latest[MAPPED_LIMIT]))
        judgement_say(judgement, "a process has mapped %s, of the %s that its ulimit allows",
                      mapped, most);
    else if (isnan(latest[GROUP_LIMIT]) && judgement->watch->sampler->target.kind != TARGET_SET)
        judgement_say(judgement, "no limit but the machine's");
    cgroups_judge_target_memory(judgement);
}

const ResourceRecord target_memory_record = {kinds,
                                             FIGURE_COUNT,
                                             NANOSECONDS_PER_SECOND,
                                             THRESHOLD_BUSY,
                                             THRESHOLD_STALLED,
                                             read_target,
                                             .measure = measure,
                                             judge};
