// A cgroup's id is the inode number of its folder, and is never used again.
#include "host/proc/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/table.h"
#include "host/kernel/machine.h"
#include "host/proc/scan.h"

#define UNIFIED "unified"
#define UNIFIED_PREFIX UNIFIED ":"

const char *cgroup_path_below(const char *path, const char *folder) {
    size_t length = equal(folder, "/") ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return equal(path + length, "/") ? "" : path + length;
}

static const char *path_in_hierarchy(Arena *arena, const Mount *mount, const char *below) {
    return arena_printf(arena, "%s%s", equal(mount->root, "/") && *below ? "" : mount->root, below);
}

const Mount *cgroup_unified_mount(Mounts mounts) {
    const Mount *best = NULL;
    vec_each (mount, &mounts)
        if (equal(mount->type, "cgroup2") && (!best || strlen(mount->root) < strlen(best->root)))
            best = mount;
    return best;
}

bool cgroup_file_lists(const char *folder, const char *file, const char *word) {
    CounterFiles files = {0};
    bool is_found = false;
    for (const char *at = counter_file(&files, "%s/%s", folder, file); at && *at && !is_found;) {
        size_t length = strcspn(at, " \n");
        is_found = length == strlen(word) && starts_with(at, word);
        at += length + strspn(at + length, " \n");
    }
    counter_files_close(&files);
    return is_found;
}

// Takes the descriptor. Most groups have none below them, which their link count tells for much
// less than a listing costs.
static void list_below(Arena *arena, int fd, const char *path, CgroupEntries *groups) {
    DIR *folder = fdopendir(fd);
    if (!folder) {
        close(fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (entry->d_type != DT_DIR || equal(entry->d_name, ".") || equal(entry->d_name, "..") ||
            fstatat(fd, entry->d_name, &status, 0) != 0)
            continue;
        const char *child = arena_printf(arena, "%s/%s", path, entry->d_name);
        vec_push(arena, groups, (CgroupEntry){child, status.st_ino});
        if (status.st_nlink != 2)
            list_below(arena, openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), child,
                       groups);
    }
    closedir(folder);
}

CgroupEntries cgroup_list(Arena *arena, CounterFiles *files, const Mount *mount) {
    CgroupEntries groups = {0};
    struct stat status;
    int fd = counter_folder(files, "%s", mount->path);
    vec_push(arena, &groups,
             (CgroupEntry){mount->root, fstat(fd, &status) == 0 ? status.st_ino : 0});
    list_below(arena, fd, equal(mount->root, "/") ? "" : mount->root, &groups);
    return groups;
}

// ---- By path

typedef struct {
    const Mount *mount;
    const char *path; // from the root of the hierarchy
    uint64_t id;
} Group;

static bool find_folder(Arena *arena, Mounts mounts, const char *folder, Group *group) {
    char *real = realpath(folder, NULL);
    struct stat status;
    *group = (Group){0};
    if (real && stat(real, &status) == 0 && S_ISDIR(status.st_mode)) {
        vec_each (mount, &mounts) {
            const char *below = cgroup_path_below(real, mount->path);
            if (below && mount->device == status.st_dev &&
                (equal(mount->type, "cgroup") || equal(mount->type, "cgroup2")))
                *group = (Group){mount, path_in_hierarchy(arena, mount, below), status.st_ino};
        }
    }
    free(real);
    return group->mount != NULL;
}

static bool find_in_unified(Arena *arena, Mounts mounts, const char *path, Group *group) {
    const Mount *unified = cgroup_unified_mount(mounts);
    const char *absolute = *path == '/' ? path : arena_printf(arena, "/%s", path);
    const char *below = unified ? cgroup_path_below(absolute, unified->root) : NULL;
    return below &&
           find_folder(arena, mounts, arena_printf(arena, "%s%s", unified->path, below), group);
}

static const char *controller_of(Arena *arena, const Mount *mount) {
    static const char *const controllers[] = {
        "cpu",     "cpuacct",  "cpuset",     "memory",  "blkio", "pids", "devices", "freezer",
        "net_cls", "net_prio", "perf_event", "hugetlb", "rdma",  "misc", "dmem"};
    for (char *rest = arena_strdup(arena, mount->options); rest;) {
        const char *option = strsep(&rest, ",");
        for (size_t i = 0; i < COUNT_OF(controllers); i++)
            if (equal(option, controllers[i]))
                return equal(option, "blkio") ? "io" : controllers[i];
    }
    return NULL;
}

const char *cgroup_find(Arena *arena, const char *path, Target *target) {
    Mounts mounts = mounts_read(arena);
    Group group;
    if (!*path)
        return "the cgroup's path is empty";
    if (!find_folder(arena, mounts, path, &group) &&
        !find_in_unified(arena, mounts, path, &group)) {
        const Mount *unified = cgroup_unified_mount(mounts);
        if (!unified)
            return arena_printf(arena, "%s is not a folder of a mounted cgroup hierarchy", path);
        return arena_printf(arena, "there is no cgroup %s: give its folder, or its path below %s",
                            path, unified->path);
    }
    const char *controller = NULL;
    if (equal(group.mount->type, "cgroup")) {
        controller = controller_of(arena, group.mount);
        if (!controller)
            return arena_printf(arena,
                                "%s is in a version 1 hierarchy with no controller: name the group "
                                "in another hierarchy",
                                path);
    }
    target->kind = TARGET_CGROUP;
    target->description = controller ? arena_printf(arena, "%s cgroup %s", controller, group.path)
                                     : arena_printf(arena, "cgroup %s", group.path);
    target->cgroup_id = group.id;
    target->cgroup_path = group.path;
    target->cgroup_folder = arena_printf(arena, "%s%s", group.mount->path,
                                         cgroup_path_below(group.path, group.mount->root));
    target->cgroup_controller = controller;
    return NULL;
}

// ---- By process

// A line of /proc/PID/cgroup: "4:cpu,cpuacct:/path", or "0::/path" for the unified hierarchy.
typedef struct {
    const char *hierarchy, *controllers, *path;
} Membership;

typedef VEC(Membership) Memberships;

static Memberships parse_memberships(Arena *arena, const char *text) {
    Memberships all = {0};
    for (char *rest = arena_strdup(arena, text ? text : ""), *line; (line = strsep(&rest, "\n"));) {
        const char *hierarchy = strsep(&line, ":"), *controllers = strsep(&line, ":");
        if (line)
            vec_push(arena, &all, (Membership){hierarchy, controllers, line});
    }
    return all;
}

const char *cgroup_path_in(Arena *arena, const char *memberships, const char *controller) {
    Memberships all = parse_memberships(arena, memberships);
    vec_each (each, &all)
        if (controller ? is_listed(each->controllers, controller) : !*each->controllers)
            return each->path;
    return "";
}

bool cgroup_contains(const char *path, const char *memberships) {
    Arena scratch = {0};
    Memberships all = parse_memberships(&scratch, memberships);
    bool is_inside = false;
    vec_each (each, &all)
        is_inside |= cgroup_path_below(each->path, path) != NULL;
    arena_free(&scratch);
    return is_inside;
}

// The kernel tells only how deep the root is. It is the group there below which useq finds itself.
static const char *find_root(Arena *arena, const Mount *mount, const char *own_path) {
    Text pattern = {0};
    text_add(&pattern, mount->path);
    text_repeat(&pattern, "/*", mount->outer_levels);
    glob_t groups = {0};
    const char *root = NULL;
    if (glob(text_finish(&pattern, arena), GLOB_ONLYDIR | GLOB_NOSORT, NULL, &groups) == 0)
        for (size_t i = 0; !root && i < groups.gl_pathc; i++)
            if (cgroup_file_lists(arena_printf(arena, "%s%s", groups.gl_pathv[i], own_path),
                                  "cgroup.procs", arena_printf(arena, "%d", getpid())))
                root = arena_strdup(arena, groups.gl_pathv[i] + strlen(mount->path));
    globfree(&groups);
    return root;
}

static bool is_mount_of(Arena *arena, const Mount *mount, const char *controllers) {
    if (!*controllers)
        return equal(mount->type, "cgroup2");
    return equal(mount->type, "cgroup") &&
           is_listed(mount->options, arena_strndup(arena, controllers, strcspn(controllers, ",")));
}

CgroupRoots cgroup_roots(Arena *arena) {
    CgroupRoots roots = {0};
    if (!machine_in_cgroup_namespace())
        return roots;
    Mounts mounts = mounts_read(arena);
    CounterFiles files = {0};
    Memberships own = parse_memberships(arena, counter_file(&files, "/proc/self/cgroup"));
    counter_files_close(&files);
    vec_each (each, &own) {
        const char *root = NULL;
        vec_each (mount, &mounts)
            if (!root && mount->outer_levels && is_mount_of(arena, mount, each->controllers))
                root = find_root(arena, mount, each->path);
        if (root)
            vec_push(arena, &roots, (CgroupRoot){each->hierarchy, root});
    }
    return roots;
}

static const char *path_from_root(Arena *arena, const char *root, const char *path) {
    size_t kept = strlen(root);
    for (; kept && cgroup_path_below(path, "/.."); path += strlen("/.."))
        kept = (size_t)((const char *)memrchr(root, '/', kept) - root);
    path = equal(path, "/") ? "" : path;
    return arena_printf(arena, "%.*s%s", (int)kept, root, kept || *path ? path : "/");
}

const char *cgroup_memberships(Arena *arena, CounterFiles *files, const CgroupRoots *roots,
                               int pid) {
    Memberships all = parse_memberships(arena, pid ? counter_file(files, "/proc/%d/cgroup", pid)
                                                   : counter_file(files, "/proc/self/cgroup"));
    Text text = {0};
    vec_each (each, &all) {
        vec_each (root, roots)
            if (equal(root->hierarchy, each->hierarchy))
                each->path = path_from_root(arena, root->path, each->path);
        text_printf(&text, "%s:%s:%s\n", each->hierarchy, each->controllers, each->path);
    }
    return text_finish(&text, arena);
}

// ---- By id

struct CgroupNames {
    Arena *arena;
    bool has_read_mounts;
    const Mount *unified;
    Table paths; // id to "unified:/a/b", or to "" for a group that was gone when it was wanted
};

CgroupNames *cgroup_names_open(Arena *arena) {
    CgroupNames *names = arena_new(arena, CgroupNames);
    names->arena = arena;
    return names;
}

void cgroup_names_close(CgroupNames *names) {
    if (names)
        *names = (CgroupNames){.arena = names->arena};
}

static void remember(CgroupNames *names, uint64_t id, const char *path) {
    const void *key = arena_copy(names->arena, &id, sizeof id);
    *table_slot(names->arena, &names->paths, key, sizeof id) = (void *)path;
}

void cgroup_names_refresh(CgroupNames *names) {
    if (!names->has_read_mounts) {
        names->has_read_mounts = true;
        Mounts mounts = mounts_read(names->arena);
        names->unified = cgroup_unified_mount(mounts);
    }
    if (!names->unified)
        return;
    Arena scratch = {0};
    CounterFiles files = {0};
    CgroupEntries groups = cgroup_list(&scratch, &files, names->unified);
    vec_each (group, &groups) {
        const char *known = table_find(&names->paths, &group->id, sizeof group->id);
        if (group->id && (!known || !*known))
            remember(names, group->id,
                     arena_printf(names->arena, UNIFIED_PREFIX "%s", group->path));
    }
    counter_files_close(&files);
    arena_free(&scratch);
}

static const char *prefixed_path(CgroupNames *names, uint64_t id) {
    if (!table_find(&names->paths, &id, sizeof id)) {
        remember(names, id, ""); // so that a group that has gone costs one search
        cgroup_names_refresh(names);
    }
    return table_find(&names->paths, &id, sizeof id);
}

const char *cgroup_name(CgroupNames *names, uint64_t id) {
    const char *path = prefixed_path(names, id);
    return *path ? path + strlen(UNIFIED_PREFIX) : NULL;
}

const char *cgroup_paths(CgroupNames *names, uint64_t id, const char *filter) {
    // However often it is mounted, there is one hierarchy of version 2.
    return !filter || !*filter || wildcard_match(filter, UNIFIED) ? prefixed_path(names, id) : "";
}
