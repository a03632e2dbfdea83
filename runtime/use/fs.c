#include <string.h>
#include <sys/sysmacros.h>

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
static double read_ext4_figure(Sampler *sampler, const Mount *mount, const char *figure) {
    if (!starts_with(mount->type, "ext"))
        return NAN;
    const char *event = counter_file(&sampler->files, "/sys/dev/block/%u:%u/uevent",
                                     major(mount->device), minor(mount->device));
    const char *name = event ? strstr(event, "DEVNAME=") : NULL;
    if (!name)
        return NAN;
    name += strlen("DEVNAME=");
    name = scan_word(&sampler->scratch, &name);
    return nth_number(counter_file(&sampler->files, "/sys/fs/ext4/%s/%s", name, figure), 0);
}

// Newer kernels say so among the options. Older ones only make it read-only, as an owner may have
// done; but an error from before this boot cannot be the reason.
static bool has_stopped(Sampler *sampler, const Mount *mount, double errors) {
    if (is_listed(mount->options, "emergency_ro") || is_listed(mount->options, "shutdown"))
        return true;
    if (!is_listed(mount->options, "ro") || !(errors > 0))
        return false;
    double booted = labelled_number(counter_file(&sampler->files, "/proc/stat"), "btime");
    return read_ext4_figure(sampler, mount, "last_error_time") >= booted;
}

static void read_file_systems(Watch *watch) {
    Sampler *sampler = watch->sampler;
    MountStates states =
        mount_survey(&sampler->mounts, &sampler->scratch, &sampler->files, sampler->is_at_edge);
    vec_each (state, &states) {
        const Space *space = &state->space;
        double errors = read_ext4_figure(sampler, state->mount, "errors_count");
        double figures[FIGURE_COUNT] = {
            [ERRORS] = errors,
            // An old answer is no answer.
            [SIZE] = reaches(state->silent_for, THRESHOLD_SILENCE) ? NAN : space->size,
            [USED] = space->used,
            [AVAILABLE] = space->available,
            [INODES] = space->inodes,
            [FREE_INODES] = space->free_inodes,
            [READ_ONLY] = is_listed(state->mount->options, "ro"),
            [STOPPED] = has_stopped(sampler, state->mount, errors),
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
           !reaches(figures[AVAILABLE], THRESHOLD_FS_CRUMBS);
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
