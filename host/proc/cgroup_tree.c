#include "host/proc/cgroup_tree.h"

#include <string.h>
#include <unistd.h>

#include "base/table.h"
#include "host/kernel/clock.h"
#include "host/proc/cgroup.h"
#include "host/proc/scan.h"

enum { LARGEST_SMALL_TREE = 200, SECONDS_BETWEEN_QUIET_READS = 10 };

static const char *const controller_names[CONTROLLER_COUNT] = {"cpu", "cpuacct", "cpuset", "memory",
                                                               "pids"};

typedef struct {
    Arena *arena;
    CounterFiles *files;
    CgroupTree *tree;
    Table by_path;
} Builder;

// A controller that a version 1 hierarchy holds is missing from the unified one.
static const Mount *find_mount(const Mounts *mounts, Controller controller) {
    const Mount *best[2] = {0};
    vec_each (mount, mounts) {
        bool is_v1 =
            equal(mount->type, "cgroup") && is_listed(mount->options, controller_names[controller]);
        if ((is_v1 || equal(mount->type, "cgroup2")) &&
            (!best[is_v1] || strlen(mount->root) <= strlen(best[is_v1]->root)))
            best[is_v1] = mount;
    }
    return best[true] ? best[true] : best[false];
}

// Null for a group that the mount does not show. The path of one that is outside useq's cgroup
// namespace climbs out of it with "..".
static const char *below_mount(const Mount *mount, const char *path) {
    const char *rest = cgroup_path_below(path, mount->root);
    return rest && !cgroup_path_below(rest, "/..") ? rest : NULL;
}

static Cgroup *add_group(Builder *builder, const char *path, unsigned controllers) {
    Cgroup *group = table_get(&builder->by_path, path);
    if (!group) {
        group = arena_new(builder->arena, Cgroup);
        group->path = arena_strdup(builder->arena, path);
        table_set(builder->arena, &builder->by_path, group->path, group);
        vec_push(builder->arena, &builder->tree->groups, group);
    }
    group->controllers |= controllers;
    return group;
}

static void follow(Builder *builder, Controller controller, const char *leaf) {
    const Mount *mount = builder->tree->mounts[controller];
    char *path = arena_strdup(builder->arena, leaf);
    for (bool is_leaf = true; *path == '/' && below_mount(mount, path); is_leaf = false) {
        int fd = counter_folder(builder->files, "%s%s", mount->path, below_mount(mount, path));
        if (fd >= 0) {
            close(fd);
            Cgroup *group = add_group(builder, path, 1U << controller);
            group->is_ancestor = !is_leaf && (group->is_ancestor || !group->is_followed);
            group->is_followed = true;
        }
        if (equal(path, "/"))
            return;
        char *slash = strrchr(path, '/');
        slash[slash == path] = '\0';
    }
}

static void follow_process(Builder *builder, const CgroupRoots *roots, int pid) {
    const char *memberships = cgroup_memberships(builder->arena, builder->files, roots, pid);
    for (Controller controller = 0; controller < CONTROLLER_COUNT; controller++) {
        const char *v1_name =
            cgroup_tree_is_v1(builder->tree, controller) ? controller_names[controller] : NULL;
        if (builder->tree->mounts[controller])
            follow(builder, controller, cgroup_path_in(builder->arena, memberships, v1_name));
    }
}

static Builder start_tree(Arena *arena, CounterFiles *files, Pids pids, Strings paths) {
    Builder builder = {arena, files, .tree = arena_new(arena, CgroupTree)};
    const char *text = counter_file(files, "/proc/self/mountinfo");
    Mounts mounts = mounts_parse(arena, text ? text : "");
    CgroupRoots roots = files->saved ? (CgroupRoots){0} : cgroup_roots(arena);
    for (Controller controller = 0; controller < CONTROLLER_COUNT; controller++) {
        builder.tree->mounts[controller] = find_mount(&mounts, controller);
        vec_each (path, &paths)
            if (builder.tree->mounts[controller])
                follow(&builder, controller, *path);
    }
    vec_each (pid, &pids)
        follow_process(&builder, &roots, *pid);
    return builder;
}

static void walk_hierarchy(Builder *builder, Controller first) {
    const Mount *const *mounts = builder->tree->mounts, *mount = mounts[first];
    unsigned controllers = 0;
    for (Controller other = 0; other < CONTROLLER_COUNT; other++)
        controllers |= (unsigned)(mounts[other] == mount) << other;
    if (!mount || controllers & ((1U << first) - 1) || controllers == 1U << CONTROLLER_CPUSET)
        return;
    CgroupEntries groups = cgroup_list(builder->arena, builder->files, mount);
    vec_each (group, &groups)
        add_group(builder, group->path, controllers);
}

static Builder start_own_tree(Arena *arena, CounterFiles *files) {
    return start_tree(arena, files, (Pids){&(int){0}, 1, 1}, (Strings){0});
}

CgroupTree *cgroup_tree_read(Arena *arena, CounterFiles *files) {
    Builder builder = start_own_tree(arena, files);
    for (Controller each = 0; each < CONTROLLER_COUNT; each++)
        walk_hierarchy(&builder, each);
    return builder.tree;
}

CgroupTree *cgroup_tree_read_some(Arena *arena, CounterFiles *files, Pids pids, Strings paths) {
    return start_tree(arena, files, pids, paths).tree;
}

CgroupTree *cgroup_tree_read_own(Arena *arena, CounterFiles *files) {
    return start_own_tree(arena, files).tree;
}

bool cgroup_tree_is_v1(const CgroupTree *tree, Controller controller) {
    return tree->mounts[controller] && equal(tree->mounts[controller]->type, "cgroup");
}

bool cgroup_tree_is_large(const CgroupTree *tree) {
    return tree->counts_as_large || tree->groups.count > LARGEST_SMALL_TREE;
}

bool cgroup_is_due(const CgroupTree *tree, size_t index, uint64_t now) {
    return !cgroup_tree_is_large(tree) || tree->groups.items[index]->is_followed ||
           (now / NANOSECONDS_PER_SECOND + index) % SECONDS_BETWEEN_QUIET_READS == 0;
}

const char *cgroup_flags(Arena *arena, const CgroupTree *tree, Controller controller,
                         const char *path) {
    const Mount *mount = tree->mounts[controller];
    const char *below = mount ? below_mount(mount, path) : NULL;
    return below ? arena_printf(arena, "--cgroup %s",
                                shell_quote(arena, arena_printf(arena, "%s%s", mount->path, below)))
                 : NULL;
}

const char *cgroup_file(const CgroupReader *reader, Controller controller, const char *name) {
    const Mount *mount = reader->tree->mounts[controller];
    if (!(reader->group->controllers & 1U << controller))
        return NULL;
    return counter_short_file(reader->files, "%s%s/%s", mount->path,
                              below_mount(mount, reader->group->path), name);
}
