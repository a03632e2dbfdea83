#include "runtime/use/cgroup_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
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
    const char *root = equal(mount->root, "/") ? "" : mount->root;
    const char *rest = starts_with(path, root) ? path + strlen(root) : NULL;
    if (!rest || (*rest && *rest != '/') || equal(rest, "/..") || starts_with(rest, "/../"))
        return NULL;
    return equal(rest, "/") ? "" : rest;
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

// From the lines of /proc/PID/cgroup, which are "4:cpu,cpuacct:/path" and "0::/path".
static const char *membership(Builder *builder, const char *text, Controller controller) {
    bool is_v1 = cgroup_tree_is_v1(builder->tree, controller);
    for (const char *line = text; line; line = next_line(line)) {
        const char *list = line + strcspn(line, ":\n");
        const char *path = *list == ':' ? list + 1 + strcspn(list + 1, ":\n") : list;
        if (*path == ':' &&
            (is_v1 ? is_listed(list + 1, controller_names[controller]) : path == list + 1))
            return arena_strndup(builder->arena, path + 1, strcspn(path + 1, "\n"));
    }
    return "";
}

static Builder start_tree(Arena *arena, CounterFiles *files, const Target *target) {
    Builder builder = {arena, files, .tree = arena_new(arena, CgroupTree)};
    const char *text = counter_file(files, "/proc/self/mountinfo");
    Mounts mounts = mounts_parse(arena, text ? text : "");
    text = target->pid ? counter_file(files, "/proc/%d/cgroup", target->pid)
                       : counter_file(files, "/proc/self/cgroup");
    CgroupRoots roots = files->saved ? (CgroupRoots){0} : cgroup_roots(arena);
    text = arena_strdup(arena, text ? cgroup_memberships(arena, &roots, text) : "");
    for (Controller controller = 0; controller < CONTROLLER_COUNT; controller++) {
        builder.tree->mounts[controller] = find_mount(&mounts, controller);
        if (builder.tree->mounts[controller])
            follow(&builder, controller,
                   target->cgroup_path ? target->cgroup_path
                                       : membership(&builder, text, controller));
    }
    return builder;
}

// Takes the descriptor. Most groups have none below them, which their link count tells for much
// less than a listing costs.
static void walk(Builder *builder, int fd, Text *path, unsigned controllers) {
    DIR *folder = fdopendir(fd);
    if (!folder) {
        close(fd);
        return;
    }
    size_t length = path->length;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (entry->d_type != DT_DIR || equal(entry->d_name, ".") || equal(entry->d_name, "..") ||
            fstatat(fd, entry->d_name, &status, 0) != 0)
            continue;
        path->length = length;
        text_printf(path, "/%s", entry->d_name);
        add_group(builder, path->bytes, controllers);
        if (status.st_nlink != 2)
            walk(builder, openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path,
                 controllers);
    }
    closedir(folder);
}

static void walk_hierarchy(Builder *builder, Controller first) {
    const Mount *const *mounts = builder->tree->mounts, *mount = mounts[first];
    unsigned controllers = 0;
    for (Controller other = 0; other < CONTROLLER_COUNT; other++)
        controllers |= (unsigned)(mounts[other] == mount) << other;
    if (!mount || controllers & ((1U << first) - 1) || controllers == 1U << CONTROLLER_CPUSET)
        return;
    add_group(builder, mount->root, controllers);
    Text path = {0};
    text_add(&path, equal(mount->root, "/") ? "" : mount->root);
    walk(builder, counter_folder(builder->files, "%s", mount->path), &path, controllers);
    text_free(&path);
}

CgroupTree *cgroup_tree_read(Arena *arena, CounterFiles *files, const Target *target) {
    Builder builder = start_tree(arena, files, target);
    for (Controller each = 0; target->kind == TARGET_NONE && each < CONTROLLER_COUNT; each++)
        walk_hierarchy(&builder, each);
    return builder.tree;
}

CgroupTree *cgroup_tree_read_own(Arena *arena, CounterFiles *files) {
    return start_tree(arena, files, &(Target){0}).tree;
}

bool cgroup_tree_is_v1(const CgroupTree *tree, Controller controller) {
    return tree->mounts[controller] && equal(tree->mounts[controller]->type, "cgroup");
}

bool cgroup_tree_is_large(const CgroupTree *tree) {
    return tree->groups.count > LARGEST_SMALL_TREE;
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
