#include "runtime/use/mount_survey.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "host/kernel/clock.h"
#include "host/proc/scan.h"
#include "runtime/use/mount_asker.h"

#define FRESH_FOR (500 * MILLISECOND)
enum { TIMEOUT_MILLISECONDS = 50 };

// Those with no space of their own, and images, which are always full. Asking autofs would mount.
#define CANNOT_FILL                                                                                \
    " autofs binfmt_misc bpf cgroup cgroup2 configfs cramfs debugfs devpts devtmpfs efivarfs "     \
    "erofs "                                                                                       \
    "fusectl fuse.lxcfs fuse.snapfuse fuse.squashfuse hugetlbfs iso9660 mqueue nfsd nsfs proc "    \
    "pstore ramfs rootfs rpc_pipefs securityfs selinuxfs squashfs sysfs tracefs udf "
// Those that answer from memory. Any other may wait for a server.
#define ALWAYS_ANSWER " btrfs ext2 ext3 ext4 f2fs tmpfs xfs "

typedef struct {
    MountSpace space; // the last answer
    uint64_t asked_at;
    bool is_open;
} MountQuestion;

typedef struct {
    MountAsker *asker; // null for a free place
    MountQuestion **questions;
    size_t count;
} Round;

struct MountSurvey {
    Arena arena;
    Table questions; // by path
    VEC(Round) rounds;
};

static bool is_among(const char *type, const char *types) {
    for (const char *at = *type ? strstr(types, type) : NULL; at; at = strstr(at + 1, type))
        if (at > types && at[-1] == ' ' && at[strlen(type)] == ' ')
            return true;
    return false;
}

// The mount on top at each path, and of those the first for each file system.
static Mounts choose_mounts(Arena *arena, const Mounts *all) {
    Table on_top = {0}, by_device = {0};
    vec_each (mount, all)
        table_set(arena, &on_top, mount->path, mount);
    vec_each (mount, all) {
        if (table_get(&on_top, mount->path) != mount || is_among(mount->type, CANNOT_FILL))
            continue;
        Mount **best =
            (Mount **)table_slot(arena, &by_device, &mount->device, sizeof mount->device);
        if (!*best || strlen(mount->path) < strlen((*best)->path))
            *best = mount;
    }
    Mounts chosen = {0};
    vec_each (mount, all)
        if (table_find(&by_device, &mount->device, sizeof mount->device) == mount)
            vec_push(arena, &chosen, *mount);
    return chosen;
}

// The way to a mount leads through those above it. If the root hangs, useq is not running.
static bool can_hang(Arena *arena, const Table *risky_paths, const Mount *mount) {
    if (table_get(risky_paths, mount->path))
        return true;
    char *path = arena_strdup(arena, mount->path);
    for (char *slash = strrchr(path, '/'); slash && slash > path; slash = strrchr(path, '/')) {
        *slash = '\0';
        if (table_get(risky_paths, path))
            return true;
    }
    return false;
}

static void collect(MountSurvey *survey) {
    vec_each (round, &survey->rounds) {
        size_t open = 0;
        for (size_t i = 0; round->asker && i < round->count; i++) {
            const MountSpace *answer = mount_asker_answer(round->asker, i);
            if (answer && round->questions[i]) {
                round->questions[i]->space = *answer;
                round->questions[i]->is_open = false;
                round->questions[i] = NULL;
            }
            open += !answer;
        }
        if (round->asker && !open) {
            mount_asker_close(round->asker);
            free((void *)round->questions);
            *round = (Round){0};
        }
    }
}

static MountQuestion *question_for(MountSurvey *survey, const char *path) {
    MountQuestion *question = table_get(&survey->questions, path);
    if (!question) {
        question = arena_new(&survey->arena, MountQuestion);
        question->space = unknown_space(0);
        table_set(&survey->arena, &survey->questions, arena_strdup(&survey->arena, path), question);
    }
    return question;
}

static void ask(MountSurvey *survey, const Mounts *mounts, bool is_wanted_now) {
    Round round = {mount_asker_start(mounts->items, mounts->count), .count = mounts->count};
    if (!round.asker) {
        int error = errno;
        vec_each (mount, mounts)
            question_for(survey, mount->path)->space = unknown_space(error);
        return;
    }
    round.questions = (MountQuestion **)must_realloc(NULL, mounts->count * sizeof(MountQuestion *));
    for (size_t i = 0; i < mounts->count; i++) {
        round.questions[i] = question_for(survey, mounts->items[i].path);
        round.questions[i]->is_open = true;
        round.questions[i]->asked_at = clock_now();
    }
    size_t place = 0;
    while (place < survey->rounds.count && survey->rounds.items[place].asker)
        place++;
    if (place == survey->rounds.count)
        vec_push(&survey->arena, &survey->rounds, round);
    survey->rounds.items[place] = round;
    if (is_wanted_now)
        mount_asker_wait(round.asker, TIMEOUT_MILLISECONDS);
}

static void ask_remote(MountSurvey *survey, Arena *arena, const Mounts *remote,
                       bool is_wanted_now) {
    collect(survey);
    Mounts stale = {0};
    vec_each (mount, remote) {
        const MountQuestion *question = question_for(survey, mount->path);
        if (!question->is_open &&
            (!question->asked_at || clock_now() - question->asked_at >= FRESH_FOR))
            vec_push(arena, &stale, *mount);
    }
    if (stale.count)
        ask(survey, &stale, is_wanted_now);
    collect(survey);
}

static MountState saved_state(CounterFiles *files, const Mount *mount) {
    const char *at = after_label(counter_file(files, "/statvfs"), mount->path);
    MountSpace space = unknown_space(at ? 0 : ENOENT);
    double *fields[] = {&space.size, &space.used, &space.available, &space.inodes,
                        &space.free_inodes};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i] = scan_number(&at);
    return (MountState){mount, space, isnan(space.size) ? (double)files->sample * 1e9 : 0};
}

MountStates mount_survey(MountSurvey **survey, Arena *arena, CounterFiles *files,
                         bool is_wanted_now) {
    if (!*survey) {
        *survey = must_realloc(NULL, sizeof **survey);
        **survey = (MountSurvey){0};
    }
    const char *mountinfo = counter_file(files, "/proc/self/mountinfo");
    Mounts all = mounts_parse(arena, mountinfo ? mountinfo : "");
    Mounts chosen = choose_mounts(arena, &all), remote = {0};
    Table risky_paths = {0};
    vec_each (mount, &all)
        if (!is_among(mount->type, ALWAYS_ANSWER) && !is_among(mount->type, CANNOT_FILL))
            table_set(arena, &risky_paths, mount->path, mount);
    vec_each (mount, &chosen)
        if (!files->saved && can_hang(arena, &risky_paths, mount))
            vec_push(arena, &remote, *mount);
    ask_remote(*survey, arena, &remote, is_wanted_now);

    MountStates states = {0};
    vec_each (mount, &chosen) {
        MountState state = {.mount = mount};
        if (files->saved) {
            state = saved_state(files, mount);
        } else if (can_hang(arena, &risky_paths, mount)) {
            const MountQuestion *question = question_for(*survey, mount->path);
            state.space = question->space;
            state.silent_for = question->is_open ? (double)(clock_now() - question->asked_at) : 0;
        } else {
            state.space = mount_space(mount);
        }
        if (state.space.error != ENOENT && state.space.size != 0)
            vec_push(arena, &states, state);
    }
    return states;
}

void mount_survey_close(MountSurvey *survey) {
    if (!survey)
        return;
    vec_each (round, &survey->rounds) {
        if (round->asker)
            mount_asker_close(round->asker);
        free((void *)round->questions);
    }
    arena_free(&survey->arena);
    free(survey);
}
