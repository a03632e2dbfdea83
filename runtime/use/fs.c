#include <string.h>
#include <sys/sysmacros.h>

#include "host/proc/task.h"
#include "runtime/use/mount_survey.h"
#include "runtime/use/resource.h"

enum {
    ERRORS,
    SIZE,
    USED,
    AVAILABLE,
    INODES,
    FREE_INODES,
    READ_ONLY,
    STOPPED,
    SILENCE,
    REFUSAL,
    FIGURE_COUNT
};

static const FigureKind kinds[FIGURE_COUNT] = {[SIZE] = FIGURE_GAUGE, FIGURE_GAUGE, FIGURE_GAUGE,
                                               FIGURE_GAUGE,          FIGURE_GAUGE, FIGURE_GAUGE,
                                               FIGURE_GAUGE,          FIGURE_GAUGE, FIGURE_GAUGE};

// Only ext4 records errors, under the kernel's name for the device, which the mount need not use.
static const char *ext4_file(Sampler *sampler, const Mount *mount, const char *top,
                             const char *file) {
    if (!starts_with(mount->type, "ext"))
        return NULL;
    const char *event = counter_file(&sampler->files, "/sys/dev/block/%u:%u/uevent",
                                     major(mount->device), minor(mount->device));
    const char *name = event ? strstr(event, "DEVNAME=") : NULL;
    if (!name)
        return NULL;
    name += strlen("DEVNAME=");
    name = scan_word(&sampler->scratch, &name);
    return counter_file(&sampler->files, "/%s/fs/ext4/%s/%s", top, name, file);
}

static double ext4_figure(Sampler *sampler, const Mount *mount, const char *file) {
    return nth_number(ext4_file(sampler, mount, "sys", file), 0);
}

// In seconds since boot. Nothing records it, but the journal's thread starts with the mount.
static double mounted_at(Sampler *sampler, const Mount *mount) {
    double thread = ext4_figure(sampler, mount, "journal_task");
    const char *stat = thread > 0 ? counter_file(&sampler->files, "/proc/%.0f/stat", thread) : NULL;
    return stat ? parse_task_stat(&sampler->scratch, stat).start : NAN;
}

// Errors stay on the disk until it is checked. Each of the two dates is cut to the second, so an
// error that may have come just before `uptime` is left out.
static bool has_error_since(Sampler *sampler, const Mount *mount, double uptime) {
    double booted = labelled_number(counter_file(&sampler->files, "/proc/stat"), "btime");
    return ext4_figure(sampler, mount, "last_error_time") >= booted + uptime + 1;
}

// Whatever the policy, a journal that has failed ends all writing: one function finds that out, and
// its caller may then record the refusal. mountinfo leaves out a policy that is the superblock's.
static bool is_last_error_fatal(Sampler *sampler, const Mount *mount) {
    enum { EXT4_ERR_EROFS = 8 };
    if (ext4_figure(sampler, mount, "last_error_errcode") == EXT4_ERR_EROFS)
        return true;
    const char *function = ext4_file(sampler, mount, "sys", "last_error_func");
    if (function && starts_with(function, "ext4_journal_check_start"))
        return true;
    const char *options = ext4_file(sampler, mount, "proc", "options");
    return options && strstr(options, "\nerrors=remount-ro\n");
}

// Some kernels say so among the options, some make it read-only, and some shut it down.
// Debian's 6.1 does none of those: it stays "rw", and only its errors tell.
static bool has_stopped(Sampler *sampler, const Mount *mount, double errors) {
    if (is_listed(mount->options, "emergency_ro") || is_listed(mount->options, "shutdown"))
        return true;
    if (!(errors > 0))
        return false;
    double mounted = mounted_at(sampler, mount);
    if (is_listed(mount->options, "ro"))
        return has_error_since(sampler, mount, or_zero(mounted));
    return has_error_since(sampler, mount, mounted) && is_last_error_fatal(sampler, mount);
}

static void read_file_systems(Watch *watch) {
    Sampler *sampler = watch->sampler;
    MountStates states =
        mount_survey(&sampler->mounts, &sampler->scratch, &sampler->files, sampler->is_at_edge);
    vec_each (state, &states) {
        const MountSpace *space = &state->space;
        double errors = ext4_figure(sampler, state->mount, "errors_count");
        double figures[FIGURE_COUNT] = {
            [ERRORS] = errors,
            // An old answer is no answer.
            [SIZE] = reaches(state->silent_for, THRESHOLD_SILENCE) ? NAN : space->size,
            [USED] = space->used,
            [AVAILABLE] = space->available,
            [INODES] = space->inodes,
            [FREE_INODES] = space->free_inodes,
            [READ_ONLY] = is_listed(state->mount->options, "ro"),
            [STOPPED] = space->is_shut_down || has_stopped(sampler, state->mount, errors),
            [SILENCE] = state->silent_for,
            [REFUSAL] = space->error};
        watch_observe(watch, state->mount->path, figures);
    }
}

// As df has it: root's reserve is neither used nor available.
static double space_share(const double *figures) {
    return figures[USED] / (figures[USED] + figures[AVAILABLE]);
}

// Some file systems have no fixed number of inodes, and some make up a number of free ones.
static double inode_share(const double *figures) {
    return figures[INODES] > 0 && figures[FREE_INODES] <= figures[INODES]
               ? 1 - figures[FREE_INODES] / figures[INODES]
               : NAN;
}

static bool is_out_of_space(const double *figures) {
    return reaches(space_share(figures), THRESHOLD_FULL) &&
           !reaches(figures[AVAILABLE], THRESHOLD_FS_SPACE_LEFT);
}

// How full it is now matters, and not how full it was on average.
static Measures measure(const Instance *instance, const Stretch *stretch) {
    const double *latest = instance->latest;
    if (isnan(latest[SIZE]))
        return (Measures){NAN, NAN, count_of(stretch, ERRORS)};
    return (Measures){fmax(space_share(latest), inode_share(latest)),
                      !latest[READ_ONLY] && (is_out_of_space(latest) || inode_share(latest) >= 1),
                      count_of(stretch, ERRORS)};
}

static void judge_space(Judgement *judgement) {
    const double *latest = judgement->instance->latest;
    const char *size = judgement_note(judgement, "size", UNIT_SIZE, latest[SIZE]);
    const char *available = judgement_note(judgement, "available", UNIT_SIZE, latest[AVAILABLE]);
    const char *inodes = judgement_note(judgement, "inodes", UNIT_SHARE, inode_share(latest));
    judgement_note(judgement, "space", UNIT_SHARE, space_share(latest));
    judgement_say(judgement, "%s of %s left", available, size);
    if (inode_share(latest) > space_share(latest))
        judgement_say(judgement, "%s of inodes used", inodes);
    if (latest[READ_ONLY]) {
        judgement->row.verdict = VERDICT_OK;
        judgement_say(judgement, "read-only");
    } else if (judgement->row.saturation.mean > 0) {
        judgement_find(judgement, VERDICT_SATURATED, LEAD_FS_FULL);
        judgement_say(judgement, "out of %s", is_out_of_space(latest) ? "space" : "inodes");
    }
}

static void judge(Judgement *judgement) {
    const double *latest = judgement->instance->latest;
    if (!isnan(latest[SIZE])) {
        judge_space(judgement);
    } else if (latest[SILENCE] > 0) {
        judgement_say(judgement, "no answer in %s",
                      judgement_note(judgement, "silence", UNIT_DURATION, latest[SILENCE]));
        if (reaches(latest[SILENCE], THRESHOLD_SILENCE)) {
            judgement_find(judgement, VERDICT_UNKNOWN, LEAD_FS_SILENT);
            judgement_say(judgement, "the mount seems hung");
        }
    } else {
        judgement_say(judgement, "cannot be asked: %s", strerror((int)latest[REFUSAL]));
    }
    if (latest[STOPPED] > 0) {
        judgement_find(judgement, VERDICT_ERRORS, LEAD_FS_STOPPED);
        judgement_say(judgement, "it refuses every write");
    }
    if (judgement->row.errors > 0) {
        judgement_find(judgement, VERDICT_ERRORS, LEAD_FS_ERRORS);
        judgement_say(judgement, "new errors: %.0f", judgement->row.errors);
    } else if (latest[ERRORS] > 0) {
        judgement_say(judgement, "errors since its last check: %s",
                      judgement_note(judgement, "past_errors", UNIT_NONE, latest[ERRORS]));
    }
}

const ResourceRecord fs_record = {
    kinds,          FIGURE_COUNT,      NANOSECONDS_PER_SECOND, THRESHOLD_BUSY,
    THRESHOLD_FULL, read_file_systems, .measure = measure,     judge};
