// A cgroup's id is the inode number of its folder, and is never used again.
#include "host/proc/cgroup.h"

#include <dirent.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/table.h"
#include "base/text.h"
#include "host/kernel/machine.h"
#include "host/kernel/mounts.h"

#define UNIFIED "unified"
#define UNIFIED_PREFIX UNIFIED ":"

// What follows `folder` in `path`: "" or "/a/b". Null when the path is elsewhere.
static const char *path_below(const char *path, const char *folder) {
    if (equal(folder, "/"))
        return equal(path, "/") ? "" : path;
    if (!starts_with(path, folder))
        return NULL;
    const char *rest = path + strlen(folder);
    return *rest == '\0' || *rest == '/' ? rest : NULL;
}

static const char *path_in_hierarchy(Arena *arena, const char *prefix, const Mount *mount,
                                     const char *below) {
    return arena_printf(arena, "%s%s%s", prefix,
                        equal(mount->root, "/") && *below ? "" : mount->root, below);
}

// The mount that shows the most of the unified hierarchy, or null.
static const Mount *unified_mount(Mounts mounts) {
    const Mount *best = NULL;
    vec_each (mount, &mounts)
        if (equal(mount->type, "cgroup2") && (!best || strlen(mount->root) < strlen(best->root)))
            best = mount;
    return best;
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
            const char *below = path_below(real, mount->path);
            if (below && mount->device == status.st_dev &&
                (equal(mount->type, "cgroup") || equal(mount->type, "cgroup2")))
                *group = (Group){mount, path_in_hierarchy(arena, "", mount, below), status.st_ino};
        }
    }
    free(real);
    return group->mount != NULL;
}

static bool find_in_unified(Arena *arena, Mounts mounts, const char *path, Group *group) {
    const Mount *unified = unified_mount(mounts);
    const char *absolute = *path == '/' ? path : arena_printf(arena, "/%s", path);
    const char *below = unified ? path_below(absolute, unified->root) : NULL;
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
        const Mount *unified = unified_mount(mounts);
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
    target->cgroup_controller = controller;
    return NULL;
}

// ---- From inside a cgroup namespace

enum { LARGEST_LIST = 16 << 20 };

static bool holds_this_process(Arena *arena, const char *folder) {
    Text pids = {0};
    text_add_char(&pids, '\n');
    text_read_file(&pids, arena_printf(arena, "%s/cgroup.procs", folder), LARGEST_LIST);
    return strstr(text_finish(&pids, arena), arena_printf(arena, "\n%d\n", getpid())) != NULL;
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
            if (holds_this_process(arena,
                                   arena_printf(arena, "%s%s", groups.gl_pathv[i], own_path)))
                root = arena_strdup(arena, groups.gl_pathv[i] + strlen(mount->path));
    globfree(&groups);
    return root;
}

// A line is "4:cpu,cpuacct:/path", or "0::/path" for the unified hierarchy.
static bool is_mount_of(Arena *arena, const Mount *mount, const char *line) {
    const char *list = line + strcspn(line, ":") + 1;
    if (*list == ':')
        return equal(mount->type, "cgroup2");
    return equal(mount->type, "cgroup") &&
           strstr(arena_printf(arena, ",%s,", mount->options),
                  arena_printf(arena, ",%.*s,", (int)strcspn(list, ":,"), list));
}

CgroupRoots cgroup_roots(Arena *arena) {
    CgroupRoots roots = {0};
    if (!machine_in_cgroup_namespace())
        return roots;
    Mounts mounts = mounts_read(arena);
    Text own = {0};
    text_read_file(&own, "/proc/self/cgroup", LARGEST_LIST);
    for (char *rest = text_finish(&own, arena), *line; (line = strsep(&rest, "\n"));) {
        const char *path = strstr(line, ":/"), *root = NULL;
        vec_each (mount, &mounts)
            if (path && !root && mount->outer_levels && is_mount_of(arena, mount, line))
                root = find_root(arena, mount, path + 1);
        if (root)
            vec_push(arena, &roots,
                     (CgroupRoot){arena_strndup(arena, line, (size_t)(path + 1 - line)), root});
    }
    return roots;
}

static void add_membership(Text *text, const CgroupRoot *root, const char *path) {
    size_t kept = strlen(root->path);
    for (; kept && (equal(path, "/..") || starts_with(path, "/../")); path += strlen("/.."))
        kept = (size_t)((const char *)memrchr(root->path, '/', kept) - root->path);
    path = equal(path, "/") ? "" : path;
    text_printf(text, "%s%.*s%s\n", root->prefix, (int)kept, root->path,
                kept || *path ? path : "/");
}

const char *cgroup_memberships(Arena *arena, const CgroupRoots *roots, const char *text) {
    if (!text || !roots->count)
        return text;
    Text moved = {0};
    for (char *rest = arena_strdup(arena, text), *line; (line = strsep(&rest, "\n")) && *line;) {
        const CgroupRoot *found = NULL;
        vec_each (root, roots)
            found = starts_with(line, root->prefix) ? root : found;
        if (found)
            add_membership(&moved, found, line + strlen(found->prefix));
        else
            text_printf(&moved, "%s\n", line);
    }
    return text_finish(&moved, arena);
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

static void note_groups(CgroupNames *names, Text *folder, uint64_t id) {
    const char *known = table_find(&names->paths, &id, sizeof id);
    if (!known || !*known) {
        const char *below = folder->bytes + strlen(names->unified->path);
        remember(names, id, path_in_hierarchy(names->arena, UNIFIED_PREFIX, names->unified, below));
    }
    DIR *listing = opendir(folder->bytes);
    if (!listing)
        return;
    size_t length = folder->length;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_type != DT_DIR || equal(entry->d_name, ".") || equal(entry->d_name, ".."))
            continue;
        folder->length = length;
        text_printf(folder, "/%s", entry->d_name);
        note_groups(names, folder, entry->d_ino);
    }
    closedir(listing);
}

void cgroup_names_refresh(CgroupNames *names) {
    if (!names->has_read_mounts) {
        names->has_read_mounts = true;
        Mounts mounts = mounts_read(names->arena);
        names->unified = unified_mount(mounts);
    }
    struct stat status;
    if (!names->unified || stat(names->unified->path, &status) != 0)
        return;
    Text folder = {0};
    text_add(&folder, names->unified->path);
    note_groups(names, &folder, status.st_ino);
    text_free(&folder);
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
